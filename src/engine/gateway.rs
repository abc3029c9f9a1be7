//! The engine's client for the one port that it can reach, which leads to the model proxy and the
//! GitHub tools.

use anyhow::{Context, Result};
use reqwest::StatusCode;

use crate::http;
use crate::values::{Profile, Wire};

pub struct Gateway {
    pub url: String,
    pub client: reqwest::Client,
}

impl Gateway {
    pub fn new(url: String) -> Result<Self> {
        // An enclave has no certificates to load.
        Ok(Self { url, client: http::client().tls_certs_only([]).no_proxy().build()? })
    }

    /// Where the GitHub tools are, if this call has any.
    pub async fn mcp_url(&self) -> Result<Option<String>> {
        let is_served = self.get("/mcp").await?.status() != StatusCode::NOT_FOUND;
        Ok(is_served.then(|| format!("{}/mcp", self.url)))
    }

    /// Runs `attempt` in the wire format that the proxy names. If that fails and the proxy now
    /// names another, the provider has turned the first one down, so `attempt` runs once more.
    pub async fn in_accepted_wire<T>(
        &self,
        profile: Profile,
        mut attempt: impl AsyncFnMut(Wire) -> Result<T>,
    ) -> Result<T> {
        let first = self.wire(profile).await?;
        let error = match attempt(first).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let Some(second) = self.wire(profile).await.ok().filter(|&wire| wire != first) else {
            return Err(error);
        };
        super::step("switching", &format!("to {}, since {error:#}", second.route()));
        attempt(second).await
    }

    /// Another broker's proxy may not answer the question, and then gets Chat Completions.
    async fn wire(&self, profile: Profile) -> Result<Wire> {
        if profile == Profile::Anthropic {
            return Ok(Wire::Messages);
        }
        let route = self.get("/model-route").await?.text().await?;
        Ok(if route == Wire::Responses.route() { Wire::Responses } else { Wire::Chat })
    }

    async fn get(&self, path: &str) -> Result<reqwest::Response> {
        let request = self.client.get(format!("{}{path}", self.url));
        request.send().await.context("cannot reach the gateway")
    }
}
