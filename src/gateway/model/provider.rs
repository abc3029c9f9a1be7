//! A provider, and how a request is addressed to it.
//!
//! The key goes only to the base URL that `account` chose for it, and is never printed. No header
//! or part of a URL comes from a container, but for the known values of `anthropic-beta`. This
//! relies on the host's CA certificates to identify the provider.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};
use reqwest::Method;
use rustls_platform_verifier::ConfigVerifierExt;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::account::Vendor;
use super::key_check::LastCheck;
use super::wire::{Dialect, Wire};
use crate::http;
use crate::values::Profile;

/// A shorter key is not taken out of replies: it is a local server's placeholder, such as `none`,
/// which an honest reply may well contain.
const MIN_SECRET_BYTES: usize = 16;
/// The values of `anthropic-beta` that pass, without their dates. Each only shapes what the model
/// reads or writes.
const BETAS: [&str; 19] = [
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
    "model-context-window-exceeded",
    "output-128k",
    "per-turn-control",
    "structured-outputs",
    "task-budgets",
    "thinking-binding-controls",
    "thinking-display-titles",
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
    pub(super) last_check: Arc<LastCheck>,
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
        let key = key.map(SecretString::from);
        let mut provider = Self { profile, base, key, tls: None, last_check: Arc::default() };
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

    pub fn is_on(&self, host: &str) -> bool {
        self.base.host_str().is_some_and(|own| own.eq_ignore_ascii_case(host))
    }

    /// The name of `model` here. Copilot writes `claude-haiku-4.5`, and Anthropic `claude-haiku-4-5`.
    pub fn spell(&self, model: &str) -> String {
        let is_digit = |text: &str| matches!(text.as_bytes(), [b'0'..=b'9']);
        let parts = Vec::from_iter(model.split(['-', '.']));
        match (Vendor::of_url(&self.base), &parts[..]) {
            (Some(Vendor::Anthropic), ["claude", ..]) => parts.join("-"),
            (Some(Vendor::Copilot), ["claude", name, major, minor]) if is_digit(minor) => {
                format!("claude-{name}-{major}.{minor}")
            }
            _ => model.to_owned(),
        }
    }

    pub(super) fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// The variable that holds an enclave's key for this provider.
    pub(super) fn key_variable(&self) -> &'static str {
        Vendor::of_url(&self.base).unwrap_or(Vendor::of_profile(self.profile)).variable()
    }

    /// A client with connections of its own.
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

    /// A request for a model. `asked` holds the container's headers.
    pub(super) fn request(
        &self,
        client: &reqwest::Client,
        wire: Wire,
        asked: &HeaderMap,
    ) -> reqwest::RequestBuilder {
        let request = self.authorized(client, Method::POST, wire.path());
        let request = request.header(CONTENT_TYPE, "application/json");
        match betas(asked) {
            Some(betas) if wire == Wire::Messages => request.header("anthropic-beta", betas),
            _ => request,
        }
    }

    /// A request that needs the key and runs no model.
    pub(super) fn list_models(&self, client: &reqwest::Client) -> reqwest::RequestBuilder {
        let has_version = self.profile == Profile::OpenAi || self.is_copilot();
        // OpenRouter shows its list to anyone, and has a route that describes the key.
        let name = if self.base.domain() == Some("openrouter.ai") { "key" } else { "models" };
        let path = if has_version { format!("/{name}") } else { format!("/v1/{name}") };
        self.authorized(client, Method::GET, &path)
    }

    fn authorized(
        &self,
        client: &reqwest::Client,
        method: Method,
        path: &str,
    ) -> reqwest::RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        let mut request = client.request(method, url);
        if self.is_copilot() {
            request = request.header("copilot-integration-id", "copilot-developer-cli");
        }
        if self.profile == Profile::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        let Some(key) = self.key.as_ref().map(ExposeSecret::expose_secret) else { return request };
        let (name, value) = match self.profile {
            Profile::Anthropic if !self.is_copilot() => ("x-api-key", key.to_owned()),
            _ => (AUTHORIZATION.as_str(), format!("{} {key}", scheme(&self.base, key))),
        };
        let mut value = HeaderValue::try_from(value).expect("the key is printable ASCII");
        value.set_sensitive(true);
        request.header(name, value)
    }

    fn is_copilot(&self) -> bool {
        Vendor::of_url(&self.base) == Some(Vendor::Copilot)
    }

    /// The wire format to try first. Other servers' Responses is newer and less complete than their
    /// Chat Completions, if they have it at all.
    pub fn likely_wire(&self, model: Option<&str>) -> Wire {
        let hosts_openai = self.dialect() == Dialect::OpenAi || self.is_copilot();
        match (self.profile, Vendor::of_url(&self.base)) {
            (Profile::Anthropic, _) => Wire::Messages,
            (_, Some(Vendor::OpenAi)) => Wire::Responses,
            _ if hosts_openai && model.is_some_and(|name| name.starts_with("gpt-")) => {
                Wire::Responses
            }
            _ => Wire::Chat,
        }
    }

    pub(super) fn dialect(&self) -> Dialect {
        let openai = Vendor::of_url(&self.base) == Some(Vendor::OpenAi)
            || self.base.domain().is_some_and(|host| host.ends_with(".azure.com"));
        if openai { Dialect::OpenAi } else { Dialect::Compatible }
    }

    /// Takes the key out of a reply, in case the server echoes what it was sent.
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
        write!(f, "{:?} at {}", self.profile, self.origin())
    }
}

/// The word before the key in `Authorization`. Copilot's Business and Enterprise hosts take
/// `Bearer` only with a fine-grained personal access token. Its other hosts, `*.ghe.com` too,
/// always take it.
fn scheme(base: &Url, key: &str) -> &'static str {
    let hosts = ["api.business.githubcopilot.com", "api.enterprise.githubcopilot.com"];
    let wants_token = base.domain().is_some_and(|host| hosts.contains(&host));
    if wants_token && !key.starts_with("github_pat_") { "token" } else { "Bearer" }
}

/// The container's values of `anthropic-beta` that are in [`BETAS`].
fn betas(asked: &HeaderMap) -> Option<String> {
    let lists = asked.get_all("anthropic-beta").iter().filter_map(|list| list.to_str().ok());
    let known = |beta: &&str| {
        BETAS.contains(&beta.trim_end_matches(|c: char| c == '-' || c.is_ascii_digit()))
    };
    let betas: Vec<_> =
        lists.flat_map(|list| list.split(',')).map(str::trim).filter(known).collect();
    (!betas.is_empty()).then(|| betas.join(","))
}
