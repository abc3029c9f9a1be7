//! The model proxy: it holds the key, and keeps the provider from becoming a way out.
//!
//! It guarantees that a provider receives only what `allowlist` permits, within the [`Rules`], and
//! that a container sees neither the key nor what the provider reports about the account. All that
//! the proxy learns from a request lives in one router, so it cannot reach another call's enclave.
//! It relies on the provider to do only what its documents say.

mod account;
mod allowlist;
mod ask;
mod choice;
mod exchange;
mod key_check;
mod provider;
mod rejection;
mod reply;
mod request;
mod retry;
mod shape;
#[cfg(test)]
pub mod tests;
mod wire;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use tokio::sync::Semaphore;

pub use ask::Question;
pub use provider::Provider;
pub use request::{filter, searches};
#[cfg(any(test, fuzzing))]
pub use wire::Dialect;
pub use wire::Wire;

use crate::event::Recorder;
use choice::WireChoice;
use exchange::Exchange;
use rejection::Next;
use request::Refusal;
use retry::Pause;

/// Together with the limit on a body's size, this bounds the memory that a container can make the
/// proxy use.
const MAX_PENDING_REQUESTS: usize = 8;
/// Refusals are not counted as requests, so a container with a limit could otherwise fill the log with them.
const MAX_LOGGED_REFUSALS: u64 = 64;

/// What one router enforces. The default sets no model and no limit.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Replaces the model that a request names.
    pub model: Option<String>,
    /// Requests sent to the provider, retries and rejected ones included.
    pub max_requests: Option<u64>,
    /// Output tokens per request.
    pub max_tokens: Option<u64>,
}

/// What the providers of one router share.
struct Proxy {
    rules: Rules,
    recorder: Recorder,
    pending: Semaphore,
    sent: AtomicU64,
    refused: AtomicU64,
}

/// One provider, and what this router has learnt about it.
struct Upstream {
    proxy: Arc<Proxy>,
    provider: Provider,
    client: reqwest::Client,
    choice: WireChoice,
    pause: Pause,
}

/// Serves the routes of `providers`, at most one to a profile. Counters and connections belong to
/// the router, and end with it. Each request is recorded when it ends or is dropped.
pub fn router(providers: Vec<Provider>, rules: Rules, recorder: Recorder) -> Router {
    let proxy = Arc::new(Proxy::new(rules, recorder));
    let mut router = Router::new();
    for provider in providers {
        let (wires, model) = (Wire::of(provider.profile()), proxy.rules.model.as_deref());
        let upstream = Arc::new(Upstream::new(proxy.clone(), provider));
        for &wire in wires {
            let upstream = upstream.clone();
            let serve = async move |request| upstream.serve(wire, request).await;
            router = router.route(wire.route(), post(serve));
        }
        if model.is_some() && wires.len() > 1 {
            let current = async move || upstream.choice.current().route();
            router = router.route("/model-route", get(current));
        }
    }
    router
}

impl Upstream {
    fn new(proxy: Arc<Proxy>, provider: Provider) -> Self {
        let choice = WireChoice::new(provider.likely_wire(proxy.rules.model.as_deref()));
        Self { proxy, client: provider.client(), choice, pause: Pause::default(), provider }
    }

    async fn serve(&self, wire: Wire, request: Request) -> Response {
        let _slot = self.proxy.pending.acquire().await;
        self.forward(wire, request).await.unwrap_or_else(|why| self.proxy.refuse(wire, &why))
    }

    async fn forward(&self, wire: Wire, request: Request) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let body = self.filtered(wire, body).await?;
        let mut tries = 0;
        loop {
            self.proxy.count_request()?;
            self.pause.wait().await;
            let request = self.provider.request(&self.client, wire, &head.headers);
            let exchange = Exchange::begin(wire, self.proxy.recorder.clone());
            let (response, next) = exchange.relay(request.body(body.clone()), &self.provider).await;
            tries += 1;
            match next {
                Next::KeepWire => self.choice.confirm(wire),
                Next::SwitchWire => self.choice.switch_from(wire),
                Next::Wait(time) => {
                    self.pause.extend(time);
                    if tries < retry::MAX_TRIES {
                        continue;
                    }
                }
                Next::Nothing => {}
            }
            return Ok(response);
        }
    }

    async fn filtered(&self, wire: Wire, body: Body) -> Result<Bytes, Refusal> {
        let body = to_bytes(body, request::MAX_BYTES).await.map_err(|_| Refusal::TooLarge)?;
        filter(&body, wire, self.provider.dialect(), &self.proxy.rules).map(Bytes::from)
    }
}

impl Proxy {
    fn new(rules: Rules, recorder: Recorder) -> Self {
        let pending = Semaphore::new(MAX_PENDING_REQUESTS);
        Self { rules, recorder, pending, sent: 0.into(), refused: 0.into() }
    }

    fn count_request(&self) -> Result<(), Refusal> {
        let limit = self.rules.max_requests.unwrap_or(u64::MAX);
        let one_more = |sent| (sent < limit).then(|| sent + 1);
        self.sent.fetch_update(Relaxed, Relaxed, one_more).map(drop).map_err(Refusal::Spent)
    }

    /// The status is always 400, since agents keep retrying a 403 or a 429.
    fn refuse(&self, wire: Wire, refusal: &Refusal) -> Response {
        let message = format!("refused: {refusal}");
        let is_limited = self.rules.max_requests.is_some();
        if !is_limited || self.refused.fetch_add(1, Relaxed) < MAX_LOGGED_REFUSALS {
            Exchange::begin(wire, self.recorder.clone()).set_outcome(&message);
        }
        wire.error(StatusCode::BAD_REQUEST, &format!("Pinhole {message}"))
    }
}
