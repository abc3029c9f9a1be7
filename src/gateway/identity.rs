//! The identity token of a GitHub Actions job: a short-lived JWT that says which workflow is running.
//!
//! Guarantees that no error quotes a token, or the address that issues them. Relies on the runner
//! to have set the two variables below.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use crate::http;

/// Whoever knows these two can get the job's identity token for any audience.
pub const URL_VARIABLE: &str = "ACTIONS_ID_TOKEN_REQUEST_URL";
pub const TOKEN_VARIABLE: &str = "ACTIONS_ID_TOKEN_REQUEST_TOKEN";
/// A token with less than this left is replaced. GitHub's tokens are valid for five minutes.
const RENEW_BEFORE_SECONDS: i64 = 60;
const TIMEOUT: Duration = Duration::from_secs(10);
/// The pauses before further attempts, when GitHub is unreachable or busy.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

/// The job's tokens for one audience.
pub struct Identity {
    pub audience: String,
    client: reqwest::Client,
    url: Url,
    request_token: SecretString,
    current: Mutex<Option<String>>,
}

impl Identity {
    /// Fails outside a job that may have an identity token.
    pub fn of_this_job(audience: &str) -> Result<Self> {
        let variable = |name| {
            std::env::var(name).ok().filter(|value| !value.is_empty()).with_context(|| {
                format!(
                    "{name} is not set; an Actions job has it with `permissions: id-token: write`"
                )
            })
        };
        let mut url = Url::parse(&variable(URL_VARIABLE)?)
            .with_context(|| format!("{URL_VARIABLE} is not a URL"))?;
        url.query_pairs_mut().append_pair("audience", audience);
        Ok(Self {
            audience: audience.into(),
            client: http::client_for(&url).timeout(TIMEOUT).build()?,
            url,
            request_token: variable(TOKEN_VARIABLE)?.into(),
            current: Mutex::default(),
        })
    }

    /// A token that is good for a request made now.
    pub async fn token(&self) -> Result<String> {
        let mut current = self.current.lock().await;
        if let Some(token) = current.as_ref().filter(|token| is_fresh(token)) {
            return Ok(token.clone());
        }
        let token = self.fetch().await.context("GitHub Actions gave no identity token")?;
        Ok(current.insert(token).clone())
    }

    async fn fetch(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Issued {
            value: String,
        }
        let mut pauses = PAUSES.into_iter();
        let response = loop {
            let request = self.client.get(self.url.clone());
            let sent = request.bearer_auth(self.request_token.expose_secret()).send().await;
            let status = sent.as_ref().ok().map(reqwest::Response::status);
            let is_temporary =
                status.is_none_or(|status| status.is_server_error() || status == 429);
            match pauses.next().filter(|_| is_temporary) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => break sent.map_err(reqwest::Error::without_url)?,
            }
        };
        ensure!(response.status().is_success(), "it answered {}", response.status());
        let token = response.json().await.ok().map(|Issued { value }| value);
        token.filter(|token| expiry(token).is_some()).context("its answer holds no JWT")
    }
}

fn is_fresh(token: &str) -> bool {
    expiry(token).is_some_and(|expiry| expiry > Timestamp::now().as_second() + RENEW_BEFORE_SECONDS)
}

/// When a JWT expires. Its signature is not checked here, since that is the receiver's job.
fn expiry(token: &str) -> Option<i64> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_i64()
}
