//! Asking another Pinhole, over MCP.
//!
//! Guarantees that a request which may have arrived is repeated only to a service, since only a
//! service answers a repeated request from its kept reply instead of charging for it again.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Response, StatusCode};
use rmcp::model::{ErrorCode, JsonObject};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sse_stream::SseStream;
use url::Url;

use super::identity::Identity;
use super::mcp::http::KEEPS_REPLIES;
use crate::disclosure::Reply;
use crate::http;

/// Progress comes every two seconds, so a connection that is silent for this long is lost.
const SILENCE: Duration = Duration::from_secs(30);
/// How long the server may stay busy or out of reach: enough for a restart.
const PATIENCE: Duration = Duration::from_secs(120);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub enum Credential {
    Token(SecretString),
    Actions(Box<Identity>),
}

pub struct Remote {
    client: reqwest::Client,
    url: Url,
    credential: Credential,
}

pub struct Outcome {
    pub reply: Value,
    /// Why the request was refused, if the server says.
    pub explanation: Option<String>,
}

/// Why there is no response to a message.
enum Failure {
    /// The server does not know this caller.
    Unauthorized,
    /// The message did not arrive.
    Unreachable(anyhow::Error),
    /// The message arrived, and was turned away unread.
    Busy(anyhow::Error),
    /// The message may have arrived.
    Lost(anyhow::Error),
    /// Trying again would not help.
    Final(anyhow::Error),
}

impl Remote {
    pub fn new(url: Url, credential: Credential) -> Result<Self> {
        Ok(Self { client: http::client_for(&url).read_timeout(SILENCE).build()?, url, credential })
    }

    /// Calls one of the enclave tools, and waits for as long as the server reports progress.
    pub async fn call(&self, tool: &str, arguments: JsonObject) -> Result<Outcome> {
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": 1}});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let mut attempts = Attempts { last_heard: None, may_have_arrived: false };
        let mut pause = FIRST_PAUSE;
        loop {
            let problem = match self.attempt(&call, &mut attempts).await {
                Ok(response) => return outcome(response),
                Err(Failure::Unauthorized) => bail!(self.credential.why_refused()),
                Err(Failure::Final(problem)) => return Err(problem),
                // More likely a wrong address than a restart.
                Err(Failure::Unreachable(problem)) if attempts.last_heard.is_none() => {
                    return Err(problem);
                }
                Err(Failure::Unreachable(problem) | Failure::Busy(problem)) => problem,
                Err(Failure::Lost(problem)) => {
                    attempts.may_have_arrived = true;
                    problem
                }
            };
            if attempts.last_heard.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Err(problem.context(format!("gave up after {} s", PATIENCE.as_secs())));
            }
            if pause == FIRST_PAUSE {
                tracing::info!("{problem:#}; asking again");
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn attempt(&self, call: &Value, attempts: &mut Attempts) -> Result<Value, Failure> {
        if attempts.may_have_arrived {
            let pong = self.post(&json!({"jsonrpc": "2.0", "id": 0, "method": "ping"})).await?;
            if !pong.headers().contains_key(KEEPS_REPLIES) {
                return Err(Failure::Final(anyhow!(
                    "the connection was lost, and this server is not a service: it keeps no \
                     replies, so asking again could be charged again"
                )));
            }
        }
        let mut events = SseStream::from_bytes_stream(self.post(call).await?.bytes_stream());
        while let Some(Ok(event)) = events.next().await {
            match serde_json::from_str::<Value>(&event.data.unwrap_or_default()) {
                Ok(message) if message["id"] == call["id"] => return Ok(message),
                _ => attempts.last_heard = Some(Instant::now()),
            }
        }
        Err(Failure::Lost(anyhow!("the connection was lost before the reply")))
    }

    /// Pinhole keeps no sessions, so a message needs no handshake before it.
    async fn post(&self, message: &Value) -> Result<Response, Failure> {
        let token = match &self.credential {
            Credential::Token(token) => token.expose_secret().to_owned(),
            Credential::Actions(identity) => identity.token().await.map_err(Failure::Final)?,
        };
        let request = self.client.post(self.url.clone()).bearer_auth(token).json(message);
        let sent = request.header(ACCEPT, "application/json, text/event-stream").send().await;
        let response = sent.map_err(|error| match error.without_url() {
            error if error.is_connect() || error.is_builder() => {
                let error = anyhow!(error);
                // This is what rustls makes of a response in plain HTTP.
                let is_plain = format!("{error:#}").contains("InvalidContentType");
                Failure::Unreachable(if is_plain {
                    anyhow!("cannot connect: it does not speak TLS; is its address http://?")
                } else {
                    error.context("cannot connect")
                })
            }
            error => Failure::Lost(anyhow!(error).context("the connection was lost")),
        })?;
        let (status, kind) = (response.status(), response.headers().get(CONTENT_TYPE));
        if status.is_success()
            && kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
        {
            return Ok(response);
        }
        let body: Value = response.json().await.unwrap_or_default();
        let problem = match body["error"]["message"].as_str() {
            Some(message) => anyhow!("the server answered {status}: {message}"),
            None if status.is_server_error() => anyhow!("the server answered {status}"),
            None => anyhow!("the server answered {status}; is that Pinhole's /mcp address?"),
        };
        Err(match status {
            StatusCode::UNAUTHORIZED => Failure::Unauthorized,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => Failure::Busy(problem),
            // What a proxy in front of the server says when it has lost its own connection.
            _ if (502..=504).contains(&status.as_u16()) => Failure::Lost(problem),
            _ => Failure::Final(problem),
        })
    }
}

/// What the attempts at one call have shown so far.
struct Attempts {
    /// The latest progress, or else the first failure.
    last_heard: Option<Instant>,
    may_have_arrived: bool,
}

impl Credential {
    fn why_refused(&self) -> String {
        match self {
            Self::Token(_) => "the server does not accept the token in PINHOLE_TOKEN".into(),
            Self::Actions(identity) => format!(
                "the server does not accept this job's identity token for the audience {}; its \
                 owner must list the job as a caller, and --audience names another audience",
                identity.audience
            ),
        }
    }
}

fn outcome(mut response: Value) -> Result<Outcome> {
    if let Some(problem) = response["error"]["message"].as_str() {
        // A caller is offered only the tools for what it was granted.
        if response["error"]["code"] == ErrorCode::INVALID_PARAMS.0 {
            let explanation = format!("this caller may not ask in that way: {problem}");
            return Ok(Outcome { reply: Reply::Error.to_json(), explanation: Some(explanation) });
        }
        bail!("the server answered: {problem}");
    }
    let explanation = response["result"]["content"][1]["text"].as_str().map(str::to_owned);
    let reply = response.pointer_mut("/result/structuredContent").map(Value::take);
    let reply = reply.filter(|reply| reply["status"] == "ok" || reply["status"] == "error");
    Ok(Outcome { reply: reply.context("the server's result is not a reply")?, explanation })
}
