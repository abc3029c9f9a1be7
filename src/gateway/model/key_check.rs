//! Asks a provider whether it accepts the key, before a call is charged. This costs no tokens.
//!
//! The caller sees the verdict for free, so no enclave may have a say in it. Hence a rate limit or
//! an empty balance, which an enclave can bring about, is no rejection, and the replies to an
//! enclave's own requests never change or renew the verdict. This relies on the provider to word
//! those complaints as providers do today.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use axum::http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, Limited};

use super::Provider;
use super::wire::Wire;
use crate::gateway;
use crate::parallel::lock;

/// How long a verdict stands. A caller can ask for free, and must not be able to flood the
/// provider. A key that is revoked under a long-lived server is noticed after this time.
pub const TRUST_FOR: Duration = Duration::from_secs(300);
/// Shorter, so that a key which is enabled again soon works.
pub const DISTRUST_FOR: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ERROR_BYTES: usize = 64 << 10;

/// Copilot, Gemini and xAI answer a bad key with 400, and one of these.
const BAD_KEY_WORDS: [&str; 4] = ["api key", "api_key", "authorization", "personal access token"];
/// Some providers answer 401 or 403 when the account has spent too much.
const SPENDING_WORDS: [&str; 6] = ["balance", "billing", "credit", "limit", "quota", "spend"];

/// The last verdict, which the clones of a provider share.
#[derive(Default)]
pub struct LastCheck(Mutex<Option<CheckResult>>);

#[derive(Clone, Copy)]
struct CheckResult {
    until: Instant,
    rejection: Option<StatusCode>,
}

/// What one reply says about the key.
enum KeyStatus {
    Rejected(StatusCode),
    NoSuchRoute,
    /// It was accepted, or the provider is busy, failing or out of reach.
    NotRejected,
}

impl Provider {
    /// Fails only if the provider definitely rejects the key. It blocks, for seconds at most.
    pub fn check_key(&self) -> Result<()> {
        self.check_key_at(Instant::now())
    }

    pub(super) fn check_key_at(&self, now: Instant) -> Result<()> {
        // Held throughout, so that calls which come together share one check.
        let mut last = lock(&self.last_check.0);
        let result = match *last {
            Some(result) if now < result.until => result,
            _ => {
                let runtime = gateway::runtime()?;
                let rejection = runtime.block_on(self.rejection());
                // Dropping it would wait for a name lookup that has timed out.
                runtime.shutdown_background();
                let lasts = if rejection.is_some() { DISTRUST_FOR } else { TRUST_FOR };
                *last.insert(CheckResult { until: now + lasts, rejection })
            }
        };
        let Some(status) = result.rejection.map(|status| status.as_u16()) else { return Ok(()) };
        let (origin, variable) = (self.origin(), self.key_variable());
        if self.has_key() {
            bail!("the model provider {origin} rejects the key (HTTP {status}); check {variable}")
        }
        bail!("the model provider {origin} needs a key (HTTP {status}); set {variable}")
    }

    /// A key may be barred from the list of models and still be good for a model. So a rejection
    /// there is confirmed on the models' own routes, by a request too empty to run one.
    async fn rejection(&self) -> Option<StatusCode> {
        let client = self.client();
        let KeyStatus::Rejected(_) = key_status(self.list_models(&client)).await else {
            return None;
        };
        let mut rejection = None;
        for &wire in Wire::of(self.profile()) {
            match key_status(self.request(&client, wire, &HeaderMap::new()).body("{}")).await {
                KeyStatus::Rejected(status) => rejection = Some(status),
                KeyStatus::NoSuchRoute => {}
                KeyStatus::NotRejected => return None,
            }
        }
        rejection
    }
}

async fn key_status(request: reqwest::RequestBuilder) -> KeyStatus {
    let Ok(response) = request.timeout(TIMEOUT).send().await else { return KeyStatus::NotRejected };
    let status = response.status();
    let body = Limited::new(reqwest::Body::from(response), MAX_ERROR_BYTES).collect().await;
    let body = body.map(|body| body.to_bytes()).unwrap_or_default();
    let text = String::from_utf8_lossy(&body).to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match status.as_u16() {
        404 | 405 | 501 => KeyStatus::NoSuchRoute,
        _ if has(&SPENDING_WORDS) => KeyStatus::NotRejected,
        401 | 403 => KeyStatus::Rejected(status),
        400 if has(&BAD_KEY_WORDS) => KeyStatus::Rejected(status),
        _ => KeyStatus::NotRejected,
    }
}
