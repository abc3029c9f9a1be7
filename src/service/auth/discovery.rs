//! Fetching an issuer's keys, as OpenID Connect Discovery lays down.
//!
//! Guarantees that keys come from the address in the issuer's own document, over TLS unless the
//! issuer is on this machine, without redirects, and in bounded memory.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use url::Url;

use super::keys::Keys;
use super::shown;
use crate::http::is_loopback;

const MAX_DOCUMENT_BYTES: usize = 256 << 10;

pub struct Discovery {
    /// As the workflow writes it, which is how tokens and the document must write it too.
    issuer: String,
    document: Url,
    http: reqwest::Client,
}

impl Discovery {
    pub fn new(issuer: &str) -> Result<Self> {
        let base = issuer.trim_end_matches('/');
        let document = Url::parse(&format!("{base}/.well-known/openid-configuration"))?;
        let http = crate::http::client().pool_max_idle_per_host(0);
        let http = if is_loopback(&document) { http.no_proxy() } else { http };
        Ok(Self { issuer: issuer.to_owned(), document, http: http.build()? })
    }

    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    pub async fn keys(&self) -> Result<Keys> {
        let document = self.get(&self.document).await.context("its discovery document")?;
        let named = &document["issuer"];
        ensure!(*named == self.issuer, "its discovery document names the issuer {}", shown(named));
        let address = document["jwks_uri"].as_str().and_then(|address| Url::parse(address).ok());
        let address = address.context("its discovery document has no `jwks_uri`")?;
        Keys::read(&self.get(&address).await.context("its `jwks_uri`")?)
    }

    async fn get(&self, url: &Url) -> Result<Value> {
        ensure!(
            url.scheme() == "https" || (is_loopback(url) && is_loopback(&self.document)),
            "it must start with https://, unless it and the issuer are on loopback"
        );
        let request = self.http.get(url.clone()).header("accept", "application/json");
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status() == 200, "the answer was {}", response.status());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            ensure!(
                body.len() <= MAX_DOCUMENT_BYTES,
                "it is over {} KiB",
                MAX_DOCUMENT_BYTES >> 10
            );
        }
        serde_json::from_slice(&body).context("it is not JSON")
    }
}
