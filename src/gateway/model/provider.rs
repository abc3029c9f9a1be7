//! A provider, and how a request is addressed to it.

use std::fmt;

use anyhow::{Context, Result, ensure};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};
use rustls_platform_verifier::ConfigVerifierExt;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::account::Vendor;
use super::wire::{Dialect, Wire};
use crate::http;
use crate::values::Profile;

/// A shorter key is a local server's placeholder, and may well be a word of an honest reply.
const MIN_SECRET_BYTES: usize = 16;
/// The values of `anthropic-beta` that pass, without their dates. Each only shapes what the model
/// reads or writes.
const BETAS: [&str; 14] = [
    "advanced-tool-use",
    "claude-code",
    "context-1m",
    "effort",
    "fine-grained-tool-streaming",
    "inline-tools",
    "interleaved-thinking",
    "mid-conversation-output-config",
    "mid-conversation-system-clear-at",
    "mid-conversation-tool-changes",
    "per-turn-control",
    "structured-outputs",
    "thinking-display-updates",
    "thinking-token-count",
];

#[derive(Clone)]
pub struct Provider {
    profile: Profile,
    base: Url,
    key: Option<SecretString>,
    /// Loaded once, since reading the host's certificates takes milliseconds.
    tls: Option<rustls::ClientConfig>,
}

impl Provider {
    pub(super) fn new(profile: Profile, base: Url, key: Option<String>) -> Result<Self> {
        ensure!(
            matches!(base.scheme(), "http" | "https")
                && base.username().is_empty()
                && base.password().is_none(),
            "--model-url must start with http:// or https:// and hold no credentials"
        );
        ensure!(
            key.as_ref().is_none_or(|key| key.bytes().all(|byte| byte.is_ascii_graphic())),
            "the model provider's key holds a space or a character outside ASCII; copy it again"
        );
        let mut provider = Self { profile, base, key: key.map(SecretString::from), tls: None };
        // This also installs the cryptography that the next step needs.
        provider.builder().build().context("cannot set up a client for the model provider")?;
        if provider.base.scheme() == "https" {
            let tls = rustls::ClientConfig::with_platform_verifier();
            provider.tls =
                Some(tls.context("cannot load the host's CA certificates; install them")?);
        }
        Ok(provider)
    }

    pub fn profile(&self) -> Profile {
        self.profile
    }

    /// A client with a pool of its own.
    pub(super) fn client(&self) -> reqwest::Client {
        self.builder().build().expect("the same client was built with the provider")
    }

    fn builder(&self) -> reqwest::ClientBuilder {
        match &self.tls {
            Some(tls) => http::client().tls_backend_preconfigured(tls.clone()),
            // `HTTP_PROXY` would get to read code that was meant for a local server.
            None => http::client().tls_certs_only([]).no_proxy(),
        }
    }

    /// Every header is written here. Of the container's, only the known betas have a say.
    pub(super) fn request(
        &self,
        client: &reqwest::Client,
        wire: Wire,
        asked: &HeaderMap,
    ) -> reqwest::RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{}", self.base.path().trim_end_matches('/'), wire.path()));
        let mut request = client.post(url).header(CONTENT_TYPE, "application/json");
        let copilot = Vendor::of_url(&self.base) == Some(Vendor::Copilot);
        if copilot {
            request = request.header("copilot-integration-id", "copilot-developer-cli");
        }
        if wire == Wire::Messages {
            request = request.header("anthropic-version", "2023-06-01");
            if let Some(betas) = betas(asked) {
                request = request.header("anthropic-beta", betas);
            }
        }
        let Some(key) = self.key.as_ref().map(ExposeSecret::expose_secret) else { return request };
        let (name, value) = match wire {
            Wire::Messages if !copilot => ("x-api-key", key.to_owned()),
            _ => (AUTHORIZATION.as_str(), format!("Bearer {key}")),
        };
        let mut value = HeaderValue::try_from(value).expect("the key is printable ASCII");
        value.set_sensitive(true);
        request.header(name, value)
    }

    pub(super) fn dialect(&self) -> Dialect {
        let openai = Vendor::of_url(&self.base) == Some(Vendor::OpenAi)
            || self.base.domain().is_some_and(|host| host.ends_with(".azure.com"));
        if openai { Dialect::OpenAi } else { Dialect::Compatible }
    }

    /// For a server that echoes what it was sent.
    pub(super) fn redact(&self, text: String) -> String {
        match self.key.as_ref().map(ExposeSecret::expose_secret) {
            Some(key) if key.len() >= MIN_SECRET_BYTES && text.contains(key) => {
                text.replace(key, "[key]")
            }
            _ => text,
        }
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} at {}", self.profile, self.base.origin().ascii_serialization())
    }
}

fn betas(asked: &HeaderMap) -> Option<String> {
    let lists = asked.get_all("anthropic-beta").iter().filter_map(|list| list.to_str().ok());
    let known = |beta: &&str| {
        BETAS.contains(&beta.trim_end_matches(|c: char| c == '-' || c.is_ascii_digit()))
    };
    let betas: Vec<_> =
        lists.flat_map(|list| list.split(',')).map(str::trim).filter(known).collect();
    (!betas.is_empty()).then(|| betas.join(","))
}
