//! The one port that the primary agent can reach. It serves both the gateway's own routes and the
//! proxy for allowed domains.
//!
//! Guarantees that each request goes to one of those two. Relies on the container having no other
//! route to the network.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use super::accept;
use super::egress::Egress;
use crate::bundle::GATEWAY;

/// The descriptors of one tunnel: two sockets, and both ends of a pipe for each direction.
const TUNNEL_DESCRIPTORS: u64 = 6;

/// A request that names another host is for the proxy. The rest go to `router`.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    egress: Arc<Egress>,
) -> Result<Infallible> {
    accept::bounded(listener, TUNNEL_DESCRIPTORS, |stream, place| {
        let place = Arc::new(place);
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
