//! One request and its response. Nothing here retries, waits or follows a redirect.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Host, Url};

use super::request::{Cursor, Request};
use super::server::site;
use super::{Server, Token};
use crate::values::RepoName;

pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for a page of a hundred comments, each as long as GitHub allows.
const MAX_RESPONSE_BYTES: usize = 32 << 20;

/// Keeps no connection open, so its clones may be used from different runtimes.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    api: Url,
    token: Option<SecretString>,
    /// How many more requests it may send.
    left: Arc<AtomicU64>,
}

pub struct Page<T> {
    pub value: T,
    pub next: Option<Cursor>,
    /// Set if this request was the last that the rate limit allows for now.
    pub pause: Option<Duration>,
}

/// No message of ours quotes the request, which an enclave may have written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a path or ref may have no `.`, `..` or empty part, and no `\\` or control character")]
    Path,
    /// With the repository's ID, if GitHub gave it.
    #[error("it was renamed or transferred, and no redirect is followed; use its present name")]
    Moved(Option<u64>),
    #[error("GitHub's rate limit is reached; try again later")]
    Limited(Duration),
    #[error("this call's requests to GitHub are spent")]
    Spent,
    #[error("GitHub answered {status}: {message}")]
    Status { status: StatusCode, message: String },
    #[error("no answer from GitHub: {0}")]
    Unreachable(String),
    #[error("GitHub's answer is too large, or not as documented; check --github-url")]
    Garbled,
}

impl Client {
    /// A client for the API at `api_url`, or else for that of the [`Server`] in the environment.
    pub fn new(api_url: Option<&Url>, token: Token) -> anyhow::Result<Self> {
        let api = Server::new(api_url).api()?;
        let token = token.find(&site(&api));
        Self::with_token(api, token)
    }

    /// A client that sees the names and IDs of the repositories of `owner`.
    pub fn for_listing(server: &Server, owner: &str) -> anyhow::Result<Self> {
        Self::with_token(server.api()?, Token::for_listing(server, owner)?)
    }

    pub fn with_token(api: Url, token: Option<SecretString>) -> anyhow::Result<Self> {
        ensure!(
            token.iter().all(|token| token.expose_secret().bytes().all(|b| b.is_ascii_graphic())),
            "the GitHub token holds a space or a character outside ASCII; copy it again"
        );
        let mut http = crate::http::client().pool_max_idle_per_host(0).timeout(TIMEOUT);
        if matches!(api.host(), Some(Host::Ipv4(address)) if address.is_loopback()) {
            http = http.no_proxy();
        }
        Ok(Self {
            http: http.build().context("cannot set up TLS")?,
            api,
            token,
            left: Arc::new(u64::MAX.into()),
        })
    }

    pub fn at_most(self, requests: u64) -> Self {
        Self { left: Arc::new(requests.into()), ..self }
    }

    pub fn token(&self) -> Option<&SecretString> {
        self.token.as_ref()
    }

    pub fn git_url(&self, repo: &RepoName) -> String {
        format!("{}{repo}.git", site(&self.api))
    }

    pub async fn send<T: DeserializeOwned>(&self, request: &Request) -> Result<Page<T>, Error> {
        let response = successful(self.start(request).await?).await?;
        let (status, pause) = (response.status(), pause(response.headers()));
        let next = header(response.headers(), "link").and_then(Cursor::next);
        let body = body(response).await?;
        if request.is_graphql() {
            Error::check_graphql(pause, &body)?;
        }
        let body = if status == StatusCode::NO_CONTENT { b"null" } else { &body[..] };
        Ok(Page { value: serde_json::from_slice(body).map_err(|_| Error::Garbled)?, next, pause })
    }

    /// Sends the request, and leaves the response unread.
    pub(super) async fn start(&self, request: &Request) -> Result<Response, Error> {
        let spend = |left: u64| left.checked_sub(1);
        self.left
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
            .map_err(|_| Error::Spent)?;
        let mut builder = self
            .http
            .request(request.method.clone(), request.url(&self.api).ok_or(Error::Path)?)
            .header("accept", request.accept)
            .header("x-github-api-version", "2022-11-28");
        if let Some(token) = &self.token {
            builder = builder.bearer_auth(token.expose_secret());
        }
        if let Some(body) = &request.body {
            builder = builder.json(body);
        }
        Ok(builder.send().await?)
    }
}

impl Error {
    fn from_response(
        status: StatusCode,
        pause: Option<Duration>,
        needs: Option<String>,
        body: &[u8],
    ) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let first = &body["errors"][0];
        let needs = Value::from(
            needs.filter(|_| status == 403).map(|needs| format!("the token needs {needs}")),
        );
        let messages = [
            &body["message"],
            &first["field"],
            first.get("message").unwrap_or(&first["code"]),
            &needs,
        ];
        let message = messages.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(": ");
        let limited = pause.is_some() || message.contains("rate limit");
        if status.is_redirection() {
            let url = body["url"].as_str().and_then(|url| url.rsplit_once("/repositories/"));
            Self::Moved(url.and_then(|(_, id)| id.parse().ok()))
        } else if status == 429 || (status == 403 && limited) {
            // GitHub asks for a minute when it names no time.
            Self::Limited(pause.unwrap_or(Duration::from_secs(60)))
        } else {
            let message = message.chars().filter(|c| !c.is_control()).take(300).collect();
            Self::Status { status, message }
        }
    }

    /// GraphQL answers 200 even to a request that failed, and says so in the body.
    fn check_graphql(pause: Option<Duration>, body: &[u8]) -> Result<(), Self> {
        let answer: Value = serde_json::from_slice(body).map_err(|_| Self::Garbled)?;
        let Some(error) = answer["errors"].get(0) else { return Ok(()) };
        let status = match error["type"].as_str() {
            Some("RATE_LIMITED") => StatusCode::TOO_MANY_REQUESTS,
            Some("NOT_FOUND") => StatusCode::NOT_FOUND,
            Some("FORBIDDEN") => StatusCode::FORBIDDEN,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Err(Self::from_response(status, pause, None, body))
    }

    /// Whether GitHub or the network failed, as opposed to GitHub refusing the request. After such
    /// a fault, a write may or may not have been carried out.
    pub fn is_fault(&self) -> bool {
        match self {
            Self::Status { status, .. } => status.is_server_error(),
            Self::Unreachable(_) | Self::Garbled => true,
            Self::Path | Self::Moved(_) | Self::Limited(_) | Self::Spent => false,
        }
    }

    /// Whether a repository is hidden, behind single sign-on, or blocked for legal reasons.
    pub(super) fn is_out_of_sight(&self) -> bool {
        matches!(self, Self::Status { status, .. } if [404, 403, 451].contains(&status.as_u16()))
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Status { status: StatusCode::NOT_FOUND, .. })
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(anyhow::Error::new(error.without_url()).root_cause().to_string())
    }
}

/// The response, unless it reports an error.
pub(super) async fn successful(response: Response) -> Result<Response, Error> {
    let (status, pause) = (response.status(), pause(response.headers()));
    if status.is_success() {
        return Ok(response);
    }
    let needs = header(response.headers(), "x-accepted-github-permissions").map(str::to_owned);
    Err(Error::from_response(status, pause, needs, &body(response).await?))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// How long the rate-limit headers say to wait before the next request.
fn pause(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<u64>().ok();
    let now = jiff::Timestamp::now().as_second().unsigned_abs();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let until_reset = reset.map(|reset| reset.saturating_sub(now).saturating_add(1));
    number("retry-after").max(until_reset).map(Duration::from_secs)
}

async fn body(mut response: Response) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
            return Err(Error::Garbled);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
