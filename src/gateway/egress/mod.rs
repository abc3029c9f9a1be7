//! The HTTP(S) proxy for `network.allowed`.
//!
//! Guarantees that the primary agent connects only to an allowed name, and only at a permitted
//! address. Relies on this proxy being the agent's only way out. It does not look inside TLS.

mod address;
mod tunnel;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::body::Body;
use axum::http::header::{CONNECTION, HOST, PROXY_AUTHORIZATION, UPGRADE};
use axum::http::{Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use indexmap::IndexSet;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

pub use address::Exception;

use crate::event::{Event, Recorder};
use crate::workflow::Network;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How many different denials the operator is shown. The private log has all of them.
const MAX_SHOWN: usize = 50;

pub struct Egress {
    network: Network,
    exceptions: Vec<Exception>,
    recorder: Recorder,
    /// Whether denials are shown only after the run, because the agent is using the terminal.
    deferred: bool,
    denials: Mutex<IndexSet<String>>,
}

enum Failure {
    /// Holds the change that would allow the connection.
    Denied(String),
    Unreachable(std::io::Error),
}

impl Egress {
    pub fn new(
        network: Network,
        exceptions: Vec<Exception>,
        recorder: Recorder,
        deferred: bool,
    ) -> Self {
        Self { network, exceptions, recorder, deferred, denials: Mutex::default() }
    }

    /// Answers a CONNECT, or a request for an absolute URL. `held` is dropped when its tunnel closes.
    pub async fn serve(&self, request: Request<Incoming>, held: impl Send + 'static) -> Response {
        let (uri, tunnelled) = (request.uri(), request.method() == Method::CONNECT);
        let port = uri.port_u16().or((!tunnelled).then_some(80));
        let Some((host, port)) =
            uri.host().zip(port).filter(|_| tunnelled || uri.scheme_str() == Some("http"))
        else {
            return (StatusCode::BAD_REQUEST, "use CONNECT host:port, or an http:// URL\n")
                .into_response();
        };
        let host: String = host.chars().take(256).collect();
        let connected = self.connect(&host, port).await;
        let (verdict, note) = match &connected {
            Ok(stream) => {
                ("allowed", stream.peer_addr().map(|peer| peer.to_string()).unwrap_or_default())
            }
            Err(Failure::Denied(fix)) => ("denied", fix.clone()),
            Err(Failure::Unreachable(error)) => ("unreachable", error.to_string()),
        };
        self.recorder.record(Event::Network {
            host: host.clone(),
            port,
            verdict: verdict.into(),
            note,
        });
        let served = match connected {
            Ok(server) if tunnelled => {
                tokio::spawn(async move { (open_tunnel(request, server).await, held) });
                Ok(Response::default())
            }
            Ok(server) => forward(request, server).await,
            Err(Failure::Unreachable(error)) => Err(error.into()),
            Err(Failure::Denied(fix)) => {
                self.show(format!("denied {host}:{port}; {fix}"));
                return (StatusCode::FORBIDDEN, format!("Pinhole does not allow {host}:{port}\n"))
                    .into_response();
            }
        };
        served
            .unwrap_or_else(|error| (StatusCode::BAD_GATEWAY, format!("{error}\n")).into_response())
    }

    /// A name is resolved only if it is allowed, and only once: the address checked is the one used.
    async fn connect(&self, host: &str, port: u16) -> Result<TcpStream, Failure> {
        if !self.network.allows(host) {
            let host = host.trim_matches(['[', ']']);
            return Err(Failure::Denied(format!(
                "to allow it, add `- {host}` under network.allowed, and see that network.blocked does not cover it"
            )));
        }
        let found = lookup_host((host.trim_matches(['[', ']']), port))
            .await
            .map_err(Failure::Unreachable)?;
        let (permitted, others): (Vec<_>, Vec<_>) =
            found.partition(|&target| address::is_permitted(target, &self.exceptions));
        if let ([], [other, ..]) = (&permitted[..], &others[..]) {
            return Err(Failure::Denied(format!(
                "that is not port 80 or 443 of a public address; to allow it, pass --allow-address {other}"
            )));
        }
        let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect(&permitted[..])).await;
        let server =
            connected.map_err(std::io::Error::from).flatten().map_err(Failure::Unreachable)?;
        server.set_nodelay(true).map(|()| server).map_err(Failure::Unreachable)
    }

    fn show(&self, denial: String) {
        let mut denials = self.denials.lock().unwrap_or_else(PoisonError::into_inner);
        if denials.len() < MAX_SHOWN && denials.insert(denial.clone()) && !self.deferred {
            tracing::warn!("{denial}");
        }
    }

    pub fn show_deferred(&self) {
        let denials = self.denials.lock().unwrap_or_else(PoisonError::into_inner);
        denials.iter().filter(|_| self.deferred).for_each(|denial| tracing::warn!("{denial}"));
    }
}

async fn open_tunnel(request: Request<Incoming>, mut server: TcpStream) -> Result<()> {
    let upgraded = hyper::upgrade::on(request).await?.downcast::<TokioIo<TcpStream>>();
    let client = upgraded.ok().context("the gateway's connections are TCP")?;
    server.write_all(&client.read_buf).await?;
    Ok(tunnel::join(client.io.inner(), &server).await?)
}

async fn forward(mut request: Request<Incoming>, server: TcpStream) -> Result<Response> {
    let uri = request.uri().clone();
    // A server with several sites must be asked for the one that was checked.
    let authority = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    request.headers_mut().insert(HOST, authority.unwrap_or_default().parse()?);
    for hop in [CONNECTION, UPGRADE, PROXY_AUTHORIZATION, "proxy-connection".parse()?] {
        request.headers_mut().remove(hop);
    }
    *request.uri_mut() = uri.path_and_query().map_or("/", |path| path.as_str()).parse()?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(server)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.map(Body::new))
}
