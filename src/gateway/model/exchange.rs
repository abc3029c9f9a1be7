//! One request's trip to the provider and back, and its line in the log.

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

use super::wire::Wire;
use super::{Provider, reply};
use crate::event::{Event, Recorder};

/// Of a whole reply, or of one line of a stream.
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

    pub fn conclude(&mut self, outcome: &str) {
        outcome.clone_into(&mut self.outcome);
    }

    /// Sends the request. No header of the provider's is passed back.
    pub async fn relay(mut self, request: reqwest::RequestBuilder, provider: Provider) -> Response {
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => {
                let response = self.fail(StatusCode::BAD_GATEWAY, "the provider cannot be reached");
                let error = anyhow::Error::new(error.without_url());
                self.outcome += &format!(": {}", error.root_cause());
                return response;
            }
        };
        self.status = Some(response.status());
        self.conclude(UNFINISHED);
        let media_type = response.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
        if !response.status().is_success() {
            self.rejection(response, &provider).await
        } else if media_type.is_some_and(|name| name.starts_with(EVENT_STREAM.as_bytes())) {
            self.stream(response, provider)
        } else {
            match read(response)
                .await
                .and_then(|reply| reply.is_object().then_some(reply).ok_or(GARBAGE))
            {
                Ok(mut reply) => {
                    self.conclude(if reports_error(&reply) { FAILED } else { OK });
                    reply::scrub(self.wire, &mut reply);
                    let reply = provider.redact(reply.to_string());
                    ([(CONTENT_TYPE, "application/json")], reply).into_response()
                }
                Err(problem) => self.fail(StatusCode::BAD_GATEWAY, problem),
            }
        }
    }

    /// Only a complaint about the request itself is quoted. The others tell of the key or the account.
    async fn rejection(mut self, response: reqwest::Response, provider: &Provider) -> Response {
        let status = response.status();
        let (passed, problem) = match status.as_u16() {
            400 | 404 | 413 | 422 => (status, "the provider rejected the request"),
            408 | 409 | 429 | 500.. => (status, "the provider is busy or failing"),
            401..=403 => (StatusCode::BAD_REQUEST, "the provider refused the key; check it"),
            _ => (StatusCode::BAD_REQUEST, "this is no provider's reply; check --model-url"),
        };
        let problem = format!("HTTP {}: {problem}", status.as_u16());
        let plain = self.fail(passed, &problem);
        if !matches!(status.as_u16(), 400 | 404 | 413 | 422) {
            return plain;
        }
        let mut reply = read(response).await.unwrap_or_default();
        // Gemini puts its error in a list, and Mistral under `detail`.
        if let Some(first) = reply.get_mut(0) {
            reply = first.take();
        }
        reply::scrub(self.wire, &mut reply);
        let error = reply.get("error").or(reply.get("detail")).unwrap_or(&reply);
        let text = |text: &Value| Some(provider.redact(text.as_str()?.to_owned()));
        match text(&error["message"]).or_else(|| text(error)) {
            Some(message) => {
                self.wire.coded_error(status, &message, text(&error["code"]).as_deref())
            }
            None => plain,
        }
    }

    /// Passes each line on as it arrives. A fault ends the connection, as the provider's would.
    fn stream(self, response: reqwest::Response, provider: Provider) -> Response {
        let bytes = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
        let lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(MAX_REPLY_BYTES));
        let body =
            stream::try_unfold((self, lines, provider), async |(mut this, mut lines, provider)| {
                let line = match lines.next().await {
                    Some(Ok(line)) => this.line(&line),
                    Some(Err(LinesCodecError::MaxLineLengthExceeded)) => Err(TOO_LONG),
                    Some(Err(LinesCodecError::Io(error)))
                        if error.kind() == io::ErrorKind::InvalidData =>
                    {
                        Err(GARBAGE)
                    }
                    None | Some(Err(_)) if this.outcome != UNFINISHED => return Ok(None),
                    None | Some(Err(_)) => Err(BROKEN_OFF),
                };
                let line = line.inspect_err(|problem| this.conclude(problem))?;
                Ok::<_, &str>(Some((Bytes::from(provider.redact(line)), (this, lines, provider))))
            });
        ([(CONTENT_TYPE, EVENT_STREAM)], Body::from_stream(body)).into_response()
    }

    fn line(&mut self, line: &str) -> Result<String, &'static str> {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        match (field, value.trim()) {
            _ if line.is_empty() => Ok("\n".into()),
            ("event", name) => Ok(format!("event: {name}\n")),
            ("data", "[DONE]") => {
                if self.outcome == UNFINISHED {
                    self.conclude(OK);
                }
                Ok("data: [DONE]\n".into())
            }
            // These keep a connection alive, and need say nothing.
            ("" | "id" | "retry", _) | ("data", "") => Ok(":\n".into()),
            ("data", data) => {
                let mut event: Value = serde_json::from_str(data).map_err(|_| GARBAGE)?;
                if reports_error(&event) {
                    self.conclude(FAILED);
                } else if self.wire.is_last(&event) {
                    self.conclude(OK);
                }
                reply::scrub(self.wire, &mut event);
                Ok(format!("data: {event}\n"))
            }
            _ => Err(GARBAGE),
        }
    }

    fn fail(&mut self, status: StatusCode, problem: &str) -> Response {
        self.conclude(problem);
        self.wire.error(status, problem)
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

async fn read(response: reqwest::Response) -> Result<Value, &'static str> {
    let body = Limited::new(reqwest::Body::from(response), MAX_REPLY_BYTES).collect().await;
    let body = body.map_err(|e| if e.is::<LengthLimitError>() { TOO_LONG } else { BROKEN_OFF })?;
    serde_json::from_slice(&body.to_bytes()).map_err(|_| GARBAGE)
}

fn reports_error(reply: &Value) -> bool {
    !reply["error"].is_null() || reply["type"] == "error" || reply["type"] == "response.failed"
}
