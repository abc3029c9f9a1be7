//! `--admin`: health and metrics, for the owner alone. It asks for no token.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

use super::metrics::Metrics;
use crate::gateway::accept;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Default)]
pub struct Admin {
    pub metrics: Arc<Metrics>,
    is_ready: AtomicBool,
}

impl Admin {
    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Ordering::SeqCst);
    }

    /// Serves in the background until the process ends.
    pub async fn listen(self: &Arc<Self>, address: &str) -> Result<()> {
        let listener = accept::listen(address).await?;
        tracing::info!("health and metrics are at {}", listener.local_addr()?);
        let router = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(Arc::clone(self));
        tokio::spawn(accept::serve(listener, router, None, Default::default()));
        Ok(())
    }
}

async fn readiness(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    match admin.is_ready.load(Ordering::SeqCst) {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "starting or stopping\n"),
    }
}

async fn metrics(State(admin): State<Arc<Admin>>) -> Result<impl IntoResponse, StatusCode> {
    let text = admin.metrics.text().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}
