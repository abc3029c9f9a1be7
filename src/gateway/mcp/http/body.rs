//! Receiving a request's body, within limits of size and time.
//!
//! Guarantees that a slow or endless body holds its connection for a bounded time, and that one
//! caller has only a few large bodies in memory. Relies on `account` to count those.

use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use super::account::{MAX_LARGE_BODIES, OpenRequest};
use crate::disclosure::MAX_REQUEST_BYTES;
use crate::gateway::mcp::message::{self, SMALL_BYTES};

/// For a small body, and for the first [`SMALL_BYTES`] of a large one.
const SMALL_TIMEOUT: Duration = Duration::from_secs(10);
const LARGE_TIMEOUT: Duration = Duration::from_secs(60);

pub enum Refusal {
    TooLarge,
    TooManyLarge,
    TooSlow(Duration),
    Broken,
}

pub async fn read(mut body: Body, open: &mut OpenRequest) -> Result<Vec<u8>, Refusal> {
    if body.size_hint().lower() > MAX_REQUEST_BYTES as u64 {
        return Err(Refusal::TooLarge);
    }
    let (start, mut allowed) = (Instant::now(), SMALL_TIMEOUT);
    let mut bytes = Vec::new();
    loop {
        let frame = timeout_at(start + allowed, body.frame()).await;
        let Some(frame) = frame.map_err(|_| Refusal::TooSlow(allowed))? else { return Ok(bytes) };
        let data = frame.map_err(|_| Refusal::Broken)?.into_data().unwrap_or_default();
        let length = bytes.len() + data.len();
        if length > MAX_REQUEST_BYTES {
            return Err(Refusal::TooLarge);
        }
        if bytes.len() <= SMALL_BYTES && length > SMALL_BYTES {
            let waited = timeout_at(start + allowed, open.allow_large_body()).await;
            waited.map_err(|_| Refusal::TooManyLarge)?;
            allowed = LARGE_TIMEOUT;
        }
        bytes.extend_from_slice(&data);
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, error) = match self {
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, message::too_large()),
            Self::TooManyLarge => {
                return super::busy(&format!(
                    "a caller may have {MAX_LARGE_BODIES} requests of more than {} KiB open",
                    SMALL_BYTES >> 10
                ));
            }
            Self::TooSlow(allowed) => {
                let problem = format!("the body did not arrive within {} s", allowed.as_secs());
                (StatusCode::REQUEST_TIMEOUT, message::refusal(&problem))
            }
            Self::Broken => (StatusCode::BAD_REQUEST, message::refusal("the body is incomplete")),
        };
        (status, Json(error)).into_response()
    }
}
