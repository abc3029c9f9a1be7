//! Accepting connections, within limits.
//!
//! Guarantees that clients cannot use up the process's file descriptors: a client that could would
//! see each descriptor that an ending enclave frees, and so learn when it ended. Relies on the rest
//! of the process needing no more than `RESERVED` of them.

mod places;
#[cfg(test)]
mod tests;
mod tls;

use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::places::Places;
pub use self::places::{Kept, Place};
pub use self::tls::Tls;
use crate::disclosure::MAX_REQUEST_BYTES;

/// Descriptors that are set aside for the broker's databases, staging and enclaves.
const RESERVED: u64 = 256;
/// What one connection to [`serve`] can come to hold: its socket, and the signal that stops its call.
const DESCRIPTORS_PER_CONNECTION: u64 = 2;
const MAX_CONNECTIONS: u64 = 8192;
/// The limit of [`bounded`], which serves a single agent.
const MAX_AGENT_CONNECTIONS: u64 = 1024;
/// The request line and all headers together.
const MAX_HEAD_BYTES: usize = 32 << 10;
/// For the TLS handshake, and again for the request line and headers.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client may take none of a response before it counts as gone.
const SEND_TIMEOUT_MS: u32 = 60_000;
/// How long a client may go on sending after its response.
const LINGER: Duration = Duration::from_secs(2);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub async fn listen(address: &str) -> Result<TcpListener> {
    let is_host_and_port = address.rsplit_once(':').is_some_and(|(host, port)| {
        !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
    });
    anyhow::ensure!(
        is_host_and_port,
        "cannot listen on {address}: write a host and a port, as in 127.0.0.1:8080"
    );
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// Binds `address`, and tells the operator the URL that clients need.
pub async fn listen_for_mcp(address: &str, has_tls: bool) -> Result<TcpListener> {
    let listener = listen(address).await?;
    let local = listener.local_addr()?;
    if !has_tls && !local.ip().is_loopback() {
        tracing::warn!("this is plain HTTP, so put TLS in front of it, or give --tls-cert");
    }
    tracing::info!("serving {}://{local}/mcp", if has_tls { "https" } else { "http" });
    Ok(listener)
}

/// Hands each connection to `serve`, while descriptors last; further connections wait their turn.
/// `each` is how many descriptors one connection can come to hold.
pub async fn bounded(
    listeners: &[TcpListener],
    each: u64,
    serve: impl Fn(TcpStream, OwnedSemaphorePermit),
) -> Result<Infallible> {
    let places = Arc::new(Semaphore::new(capacity(each, MAX_AGENT_CONNECTIONS)?));
    loop {
        let place = Arc::clone(&places).acquire_owned().await?;
        let any = listeners.iter().map(|listener| Box::pin(next(listener)));
        let ((stream, _), ..) = futures::future::select_all(any).await;
        serve(stream, place);
    }
}

/// Serves HTTP, or HTTPS with `tls`. Each connection carries one request, so none sits idle.
///
/// A request has its connection's [`Place`] among its extensions. Until the handler calls
/// [`Place::keep`], the connection may be closed to make room for another.
///
/// After `shutdown` it accepts no more, and returns when the open responses have been sent.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    tls: Option<Tls>,
    shutdown: CancellationToken,
) -> Result<()> {
    raise_descriptor_limit()?;
    let places = Places::new(capacity(DESCRIPTORS_PER_CONNECTION, MAX_CONNECTIONS)?);
    let connections = TaskTracker::new();
    let accepting = async {
        loop {
            let (stream, peer) = next(&listener).await;
            let _ = setsockopt(&stream, sockopt::TcpUserTimeout, &SEND_TIMEOUT_MS);
            let place = places.take(peer.ip()).await;
            let evicted = place.evicted();
            let serving = connection(stream, router.clone(), tls.clone(), place);
            connections.spawn(evicted.run_until_cancelled_owned(serving));
        }
    };
    shutdown.run_until_cancelled(accepting).await;
    drop(listener);
    connections.close();
    // Requests that are just arriving get a moment. Idle strangers may not hold up the exit.
    let _ = timeout(LINGER, connections.wait()).await;
    places.evict_all_strangers();
    connections.wait().await;
    Ok(())
}

/// The next connection. When `accept` fails for lack of descriptors or memory, the connection stays
/// in the queue and the next attempt would fail at once, so this pauses between attempts.
async fn next(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut has_warned = false;
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let _ = stream.set_nodelay(true);
                return (stream, peer);
            }
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("cannot accept a connection, and will keep trying: {error}");
                }
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

async fn connection(stream: TcpStream, router: Router, tls: Option<Tls>, place: Arc<Place>) {
    let Some(tls) = tls else { return exchange(stream, router, place).await };
    if let Ok(Ok(stream)) = timeout(HEAD_TIMEOUT, tls.acceptor().accept(stream)).await {
        exchange(stream, router, place).await;
    }
}

/// Reads one request and sends its response.
async fn exchange(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    place: Arc<Place>,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(Arc::clone(&place));
        router.call(request)
    });
    let _ = http1::Builder::new()
        .keep_alive(false)
        .max_header_size(MAX_HEAD_BYTES)
        .max_buf_size(2 * MAX_HEAD_BYTES)
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .serve_connection(TokioIo::new(&mut stream), service)
        .await;
    // Closing a socket with unread input resets it, and a client that is still sending its body
    // would then see the reset instead of the refusal.
    let mut rest = stream.take(2 * MAX_REQUEST_BYTES as u64);
    let _ = timeout(LINGER, tokio::io::copy(&mut rest, &mut tokio::io::sink())).await;
}

/// How many connections fit within the limit on descriptors, if one can hold `each` of them.
fn capacity(each: u64, at_most: u64) -> Result<usize> {
    let spare = getrlimit(Resource::RLIMIT_NOFILE)?.0.saturating_sub(RESERVED);
    Ok((spare / each).clamp(1, at_most) as usize)
}

/// The usual soft limit of 1,024 is too low for a service with many callers.
fn raise_descriptor_limit() -> Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let wanted = RESERVED + DESCRIPTORS_PER_CONNECTION * MAX_CONNECTIONS;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, wanted.clamp(soft, hard), hard)?)
}
