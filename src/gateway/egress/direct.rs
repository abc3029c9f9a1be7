//! Connections from clients that ignore the proxy variables, which `names` has led to the gateway.
//!
//! The site that such a client wants is in its TLS greeting or its `Host` header. Guarantees that
//! this name passes the same checks as one that is given to the proxy.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::http::{Request, StatusCode, Uri};
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Egress, Purpose, tunnel};

/// The first byte of every TLS connection.
const HANDSHAKE: u8 = 22;
const MAX_GREETING_BYTES: usize = 1 << 16;
/// The TLS alert `access_denied`, which a client reports in those words.
const ACCESS_DENIED: [u8; 7] = [21, 3, 3, 0, 2, 2, 49];

/// `held` is dropped when the connection closes.
pub async fn serve(
    mut client: TcpStream,
    egress: Arc<Egress>,
    held: impl Send + Sync + 'static,
) -> Result<()> {
    let (port, mut first) = (client.local_addr()?.port(), [0]);
    client.peek(&mut first).await?;
    if first != [HANDSHAKE] {
        return serve_plain(client, port, &egress, Arc::new(held)).await;
    }
    let (name, greeting) = read_greeting(&mut client).await?;
    let Ok(mut server) = egress.open(&name, port, Purpose::Tunnel).await else {
        return Ok(client.write_all(&ACCESS_DENIED).await?);
    };
    server.stream.write_all(&greeting).await?;
    Ok(tunnel::join(&client, &server.stream).await?)
}

/// The name in a TLS client's greeting, and every byte that was read to find it.
async fn read_greeting(client: &mut TcpStream) -> Result<(String, Vec<u8>)> {
    let (mut acceptor, mut greeting) = (Acceptor::default(), Vec::with_capacity(4096));
    loop {
        let known = greeting.len();
        ensure!(known < MAX_GREETING_BYTES && client.read_buf(&mut greeting).await? > 0, "cut off");
        let mut fresh = &greeting[known..];
        while !fresh.is_empty() {
            ensure!(acceptor.read_tls(&mut fresh)? > 0, "too long");
            if let Some(accepted) = acceptor.accept().map_err(|(error, _)| error)? {
                let name = accepted.client_hello().server_name().context("no name")?.to_owned();
                return Ok((name, greeting));
            }
        }
    }
}

async fn serve_plain(
    client: TcpStream,
    port: u16,
    egress: &Egress,
    held: Arc<impl Send + Sync + 'static>,
) -> Result<()> {
    let service = service_fn(|mut request: Request<Incoming>| {
        let held = Arc::clone(&held);
        async move {
            let Some(url) = whole_url(&request, port) else {
                return Ok((StatusCode::BAD_REQUEST, "name the site in Host\n").into_response());
            };
            *request.uri_mut() = url;
            Ok::<_, Infallible>(egress.serve(request, held).await)
        }
    });
    Ok(http1::Builder::new().serve_connection(TokioIo::new(client), service).await?)
}

/// The URL that the client would have given to a proxy.
fn whole_url(request: &Request<Incoming>, port: u16) -> Option<Uri> {
    let site = Authority::try_from(request.headers().get(HOST)?.as_bytes()).ok()?;
    let port = if port == 80 { String::new() } else { format!(":{port}") };
    let url = Uri::builder().scheme("http").authority(format!("{}{port}", site.host()));
    url.path_and_query(request.uri().path_and_query()?.clone()).build().ok()
}
