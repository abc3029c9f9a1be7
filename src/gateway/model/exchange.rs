//! One request's trip to the provider and back, and its line in the log.
//!
//! No header of the provider's reaches the container, and no body does but through `reply::scrub`
//! and with the key taken out. The log gets no text from either side. This relies on `reply` and
//! `rejection` to choose what of a body may pass.

use std::io;
use std::time::Instant;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::Value;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use super::rejection::{Next, Rejection};
use super::wire::Wire;
use super::{Provider, reply};
use crate::event::{Event, Recorder};

/// The limit on a whole reply, or on one line of a stream.
const MAX_REPLY_BYTES: usize = 16 << 20;
const EVENT_STREAM: &str = "text/event-stream";

const OK: &str = "ok";
const SILENT: &str = "the provider had not answered when the request was given up";
const UNFINISHED: &str = "the provider had not finished when the request was given up";
const BROKEN_OFF: &str = "the provider broke off its reply";
const GARBAGE: &str = "the provider's reply is not in its wire format";
const TOO_LONG: &str = "the provider's reply is longer than 16 MiB";
const FAILED: &str = "the provider reported an error in its reply";

/// Recorded when dropped, so that a request that never ends has its line too. The line has no size
/// or count of tokens, which would measure an enclave's output.
pub struct Exchange {
    wire: Wire,
    recorder: Recorder,
    began: Instant,
    status: Option<StatusCode>,
    outcome: String,
}

impl Exchange {
    pub fn begin(wire: Wire, recorder: Recorder) -> Self {
        Self { wire, recorder, began: Instant::now(), status: None, outcome: SILENT.into() }
    }

    pub fn set_outcome(&mut self, outcome: &str) {
        outcome.clone_into(&mut self.outcome);
    }

    /// Sends the request, and returns the container's reply.
    pub async fn relay(
        mut self,
        request: reqwest::RequestBuilder,
        provider: &Provider,
    ) -> (Response, Next) {
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => {
                let response = self.fail("the provider cannot be reached");
                let error = anyhow::Error::new(error.without_url());
                self.outcome += &format!(": {}", error.root_cause());
                return (response, Next::Nothing);
            }
        };
        self.status = Some(response.status());
        self.set_outcome(UNFINISHED);
        let media_type = response.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
        if !response.status().is_success() {
            let rejection = Rejection::of(response, self.wire, provider).await;
            self.set_outcome(&rejection.outcome);
            if let Next::Wait(time) = rejection.next {
                self.outcome += &format!("; waiting {time:?}");
            }
            (rejection.response, rejection.next)
        } else if media_type.is_some_and(|name| name.starts_with(EVENT_STREAM.as_bytes())) {
            (self.stream(response, provider.clone()), Next::KeepWire)
        } else {
            (self.whole(response, provider).await, Next::KeepWire)
        }
    }

    async fn whole(mut self, response: reqwest::Response, provider: &Provider) -> Response {
        let mut reply = match read(response).await {
            Ok(reply) if reply.is_object() => reply,
            Ok(_) => return self.fail(GARBAGE),
            Err(problem) => return self.fail(problem),
        };
        self.set_outcome(if reports_error(&reply) { FAILED } else { OK });
        reply::scrub(self.wire, &mut reply);
        ([(CONTENT_TYPE, "application/json")], provider.redact(reply.to_string())).into_response()
    }

    /// Passes each line on as it arrives. The status is sent by then, so a fault can only
    /// be reported by breaking the connection.
    fn stream(self, response: reqwest::Response, provider: Provider) -> Response {
        let bytes = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
        let lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(MAX_REPLY_BYTES));
        let body =
            stream::try_unfold((self, lines, provider), async |(mut this, mut lines, provider)| {
                let line = match lines.next().await {
                    Some(Ok(line)) => this.clean_line(&line),
                    Some(Err(LinesCodecError::MaxLineLengthExceeded)) => Err(TOO_LONG),
                    Some(Err(LinesCodecError::Io(error)))
                        if error.kind() == io::ErrorKind::InvalidData =>
                    {
                        Err(GARBAGE)
                    }
                    None | Some(Err(_)) if this.outcome != UNFINISHED => return Ok(None),
                    None | Some(Err(_)) => Err(BROKEN_OFF),
                };
                let line = line.inspect_err(|problem| this.set_outcome(problem))?;
                Ok::<_, &str>(Some((Bytes::from(provider.redact(line)), (this, lines, provider))))
            });
        ([(CONTENT_TYPE, EVENT_STREAM)], Body::from_stream(body)).into_response()
    }

    fn clean_line(&mut self, line: &str) -> Result<String, &'static str> {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        match (field, value.trim()) {
            _ if line.is_empty() => Ok("\n".into()),
            ("event", name) => Ok(format!("event: {name}\n")),
            ("data", "[DONE]") => {
                if self.outcome == UNFINISHED {
                    self.set_outcome(OK);
                }
                Ok("data: [DONE]\n".into())
            }
            // Comments and these fields only keep a connection alive, so their text is left out.
            ("" | "id" | "retry", _) | ("data", "") => Ok(":\n".into()),
            ("data", data) => {
                let mut event: Value = serde_json::from_str(data).map_err(|_| GARBAGE)?;
                if reports_error(&event) {
                    self.set_outcome(FAILED);
                } else if self.wire.is_last(&event) {
                    self.set_outcome(OK);
                }
                reply::scrub(self.wire, &mut event);
                Ok(format!("data: {event}\n"))
            }
            _ => Err(GARBAGE),
        }
    }

    fn fail(&mut self, problem: &str) -> Response {
        self.set_outcome(problem);
        self.wire.error(StatusCode::BAD_GATEWAY, problem)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.recorder.record(Event::Model {
            route: self.wire.route().into(),
            status: self.status.map(|status| status.as_u16()),
            ms: self.began.elapsed().as_millis() as u64,
            outcome: std::mem::take(&mut self.outcome),
        });
    }
}

pub async fn read(response: reqwest::Response) -> Result<Value, &'static str> {
    let body = Limited::new(reqwest::Body::from(response), MAX_REPLY_BYTES).collect().await;
    let body = body.map_err(|e| if e.is::<LengthLimitError>() { TOO_LONG } else { BROKEN_OFF })?;
    serde_json::from_slice(&body.to_bytes()).map_err(|_| GARBAGE)
}

fn reports_error(reply: &Value) -> bool {
    !reply["error"].is_null() || reply["type"] == "error" || reply["type"] == "response.failed"
}
