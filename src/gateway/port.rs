//! The ports that the primary agent can reach. The main one serves both the gateway's own routes and
//! the proxy for allowed domains. The others are for clients that ignore the proxy variables.
//!
//! Guarantees that each request goes to those routes, or through the proxy's checks. Relies on the
//! container having no other route to the network.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, UdpSocket};

use super::accept;
use super::egress::{Egress, direct, names};
use crate::bundle::GATEWAY;

/// The descriptors of one tunnel: two sockets, and both ends of a pipe for each direction.
const TUNNEL_DESCRIPTORS: u64 = 6;

/// The sockets at the gateway's address. None may block.
pub struct Ports {
    pub names: std::net::UdpSocket,
    pub listeners: Vec<std::net::TcpListener>,
}

/// On the main port, a request that names another host is for the proxy. The rest go to `router`.
pub async fn serve(ports: Ports, router: Router, egress: Arc<Egress>) -> Result<Infallible> {
    tokio::spawn(names::serve(UdpSocket::from_std(ports.names)?, Arc::clone(&egress)));
    let listeners = ports.listeners.into_iter().map(TcpListener::from_std);
    let listeners = listeners.collect::<Result<Vec<_>, _>>()?;
    accept::bounded(&listeners, TUNNEL_DESCRIPTORS, |stream, place| {
        if stream.local_addr().is_ok_and(|address| address.port() != GATEWAY.port()) {
            tokio::spawn(direct::serve(stream, Arc::clone(&egress), place));
            return;
        }
        let (stream, place) = (TokioIo::new(stream), Arc::new(place));
        let (router, egress) = (TowerToHyperService::new(router.clone()), Arc::clone(&egress));
        let dispatch = service_fn(move |request: Request<Incoming>| {
            let (router, egress, place) = (router.clone(), Arc::clone(&egress), Arc::clone(&place));
            async move {
                match request.uri().authority() {
                    Some(other) if *other != GATEWAY.to_string() => {
                        Ok(egress.serve(request, place).await)
                    }
                    _ => router.call(request).await,
                }
            }
        });
        tokio::spawn(http1::Builder::new().serve_connection(stream, dispatch).with_upgrades());
    })
    .await
}
