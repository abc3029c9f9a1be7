//! Passes the agent's traffic on to a server that it is allowed to reach, and is connected to.

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use axum::http::header::{
    CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HOST, PROXY_AUTHORIZATION,
    TRANSFER_ENCODING, UPGRADE,
};
use axum::http::{Request, StatusCode};
use axum::response::Response;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::{Server, company, tunnel};

pub(super) async fn open_tunnel(request: Request<Incoming>, mut server: TcpStream) -> Result<()> {
    let upgraded = hyper::upgrade::on(request).await?.downcast::<TokioIo<TcpStream>>();
    let client = upgraded.ok().context("the gateway's connections are TCP")?;
    server.write_all(&client.read_buf).await?;
    Ok(tunnel::join(client.io.inner(), &server).await?)
}

pub(super) async fn forward(mut request: Request<Incoming>, server: Server) -> Result<Response> {
    let uri = request.uri().clone();
    // A server with several sites must be asked for the one that was checked.
    let port = uri.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
    let authority = format!("{}{port}", uri.host().unwrap_or_default());
    let path = uri.path_and_query();
    request.headers_mut().insert(HOST, authority.parse()?);
    for hop in [CONNECTION, UPGRADE, PROXY_AUTHORIZATION, "proxy-connection".parse()?] {
        request.headers_mut().remove(hop);
    }
    let mut target = path.map_or("/", |path| path.as_str()).to_owned();
    if let Some(proxy) = &server.proxy {
        // The answer to TRACE is the request itself, with the login in it.
        let is_trace = request.method().as_str().eq_ignore_ascii_case("TRACE");
        ensure!(!is_trace, "TRACE is not sent to this host's proxy");
        target = format!("http://{authority}{target}");
        request
            .headers_mut()
            .extend(proxy.login().map(|login| (PROXY_AUTHORIZATION, login.clone())));
    }
    *request.uri_mut() = target.parse()?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(server.stream)).await?;
    tokio::spawn(connection);
    let response = sender.send_request(request).await?;
    let wants_login = response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED;
    ensure!(!wants_login || server.proxy.is_none(), company::WANTS_LOGIN);
    // A proxy's own error page may quote the request, with the login in it. Squid's does.
    let kind = response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes());
    let is_page = kind.is_none_or(|kind| kind.starts_with(b"text/"));
    let has_login = server.proxy.is_some_and(|proxy| proxy.login().is_some());
    if has_login && is_page && response.status().as_u16() >= 400 {
        let (mut head, _) = response.into_parts();
        for of_page in [CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING] {
            head.headers.remove(of_page);
        }
        return Ok(Response::from_parts(head, Body::empty()));
    }
    Ok(response.map(Body::new))
}
