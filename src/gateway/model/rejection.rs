//! Reads a provider's error reply: what a container may be told of it, and what to do next.
//!
//! Only a complaint about the request itself is quoted to the container. Any other error could tell
//! of the key or the account. No text of the provider's goes to the log, since it may quote the
//! request. This relies on the provider to keep facts about the account out of such complaints.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use serde_json::Value;

use super::exchange::read;
use super::wire::Wire;
use super::{Provider, reply, retry};

/// No status or code says that a model needs the other wire format, but every known message to that
/// effect has one of these words. A false match costs one request.
const WRONG_WIRE_WORDS: [&str; 5] =
    ["responses", "chat/completions", "chatcompletion", "unsupported", "not support"];

/// What a reply means for the router's later requests.
pub enum Next {
    /// The provider accepted the request, so its wire format is right.
    KeepWire,
    /// The provider does not serve this model in this wire format.
    SwitchWire,
    /// The provider is busy for this long.
    Wait(Duration),
    Nothing,
}

pub struct Rejection {
    /// For the container.
    pub response: Response,
    /// For the log.
    pub outcome: String,
    pub next: Next,
}

impl Rejection {
    pub async fn of(response: reqwest::Response, wire: Wire, provider: &Provider) -> Self {
        let status = response.status();
        let wait = retry::wait_asked(response.headers(), Timestamp::now());
        let rejected = |passed, problem: &str, next| {
            let outcome = format!("HTTP {}: {problem}", status.as_u16());
            Self { response: wire.error(passed, &outcome), outcome, next }
        };
        // Agents retry after most statuses. This one makes them give up.
        let no_retry = StatusCode::BAD_REQUEST;
        match status.as_u16() {
            405 | 501 => rejected(no_retry, "the provider lacks this route", Next::SwitchWire),
            408 | 409 | 429 | 500.. if wait > Some(retry::LONGEST_WAIT) => {
                rejected(no_retry, "the provider is busy for too long to wait", Next::Nothing)
            }
            408 | 409 | 429 | 500.. => {
                let next = wait.map_or(Next::Nothing, Next::Wait);
                rejected(status, "the provider is busy or failing", next)
            }
            // A key may be restricted to one of the routes.
            401..=403 => {
                let next = ErrorBody::of(response, wire, provider).await.next();
                rejected(no_retry, "the provider refused the key; check it", next)
            }
            400 | 404 | 413 | 422 => {
                let body = ErrorBody::of(response, wire, provider).await;
                let next = if status == 404 { Next::SwitchWire } else { body.next() };
                let mut rejection = rejected(status, "the provider rejected the request", next);
                if let Some(message) = &body.message {
                    rejection.response = wire.coded_error(status, message, body.code.as_deref());
                }
                rejection
            }
            _ => {
                rejected(no_retry, "this is no provider's reply; check --model-url", Next::Nothing)
            }
        }
    }
}

/// The body of an error, without the key.
struct ErrorBody {
    message: Option<String>,
    code: Option<String>,
}

impl ErrorBody {
    async fn of(response: reqwest::Response, wire: Wire, provider: &Provider) -> Self {
        let mut reply = read(response).await.unwrap_or_default();
        // Gemini puts its error in a list, and Mistral under `detail`.
        if let Some(first) = reply.get_mut(0) {
            reply = first.take();
        }
        reply::scrub(wire, &mut reply);
        let error = reply.get("error").or(reply.get("detail")).unwrap_or(&reply);
        let text = |text: &Value| Some(provider.redact(text.as_str()?.to_owned()));
        Self {
            message: text(&error["message"]).or_else(|| text(error)),
            code: text(&error["code"]),
        }
    }

    fn next(&self) -> Next {
        let mut texts = self.message.iter().chain(&self.code).map(|text| text.to_lowercase());
        let is_wrong = texts.any(|text| WRONG_WIRE_WORDS.iter().any(|word| text.contains(word)));
        if is_wrong { Next::SwitchWire } else { Next::Nothing }
    }
}
