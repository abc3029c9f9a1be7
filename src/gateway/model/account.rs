//! Chooses a provider from the environment.
//!
//! A vendor's key goes only to that vendor's hosts, or to the operator's `--model-url` when the
//! profile makes it clear which key is meant. The Copilot token goes only to Copilot's hosts. This
//! relies on the operator to name only a server that may see the key and the repositories.

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use super::Provider;
use crate::values::Profile;

const PRIMARY_KEY: &str = "PINHOLE_PRIMARY_API_KEY";

/// Looks up a variable of the environment.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Who issues a key.
#[derive(Clone, Copy, PartialEq)]
pub enum Vendor {
    OpenAi,
    Anthropic,
    Copilot,
}

impl Provider {
    /// The provider of agent enclaves. Only a server at `model_url` may do without a key.
    pub fn for_enclaves(profile: Profile, model_url: Option<&Url>) -> Result<Self> {
        Self::shared(profile, model_url, &variable)?.with_context(|| {
            format!(
                "agent enclaves need a model: set {} or COPILOT_GITHUB_TOKEN, or name a local \
                 server with --model-url",
                Vendor::of_profile(profile).variable()
            )
        })
    }

    /// The primary agent's provider for `profile`, if it has one. Both profiles may be asked for
    /// with the same `model_url`.
    pub fn for_primary(profile: Profile, model_url: Option<&Url>) -> Result<Option<Self>> {
        Self::primary(profile, model_url, &variable)
    }

    /// The provider of the vendors' own variables, which enclaves use. So does a primary agent that
    /// has no key of its own.
    pub(super) fn shared(
        profile: Profile,
        url: Option<&Url>,
        env: Variables,
    ) -> Result<Option<Self>> {
        let own = Vendor::of_profile(profile);
        let vendor = match url {
            Some(url) => Vendor::of_url(url).unwrap_or(own),
            None if env(own.variable()).is_some() => own,
            None => Vendor::Copilot,
        };
        let key = env(vendor.variable());
        if key.is_none() {
            let Some(url) = url else { return Ok(None) };
            ensure!(Vendor::of_url(url).is_none(), "this --model-url needs {}", vendor.variable());
        }
        Self::new(profile, url.cloned().map_or_else(|| vendor.url(env), Ok)?, key).map(Some)
    }

    pub(super) fn primary(
        profile: Profile,
        url: Option<&Url>,
        env: Variables,
    ) -> Result<Option<Self>> {
        let versioned = url.is_some_and(|url| url.path().trim_end_matches('/').ends_with("/v1"));
        let key = env(PRIMARY_KEY);
        let vendor = match url {
            Some(url) => Vendor::of_url(url).or(versioned.then_some(Vendor::OpenAi)),
            None => key.as_deref().map(Vendor::of_key),
        };
        // With a key of its own, the primary agent never falls back on the enclaves' account.
        if vendor.is_some_and(|v| v != Vendor::Copilot && v != Vendor::of_profile(profile)) {
            return Ok(None);
        }
        let has = |vendor: Vendor| env(vendor.variable()).is_some();
        match (key, url) {
            (Some(key), Some(url)) => Self::new(profile, url.clone(), Some(key)).map(Some),
            (Some(key), None) => {
                Self::new(profile, Vendor::of_key(&key).url(env)?, Some(key)).map(Some)
            }
            (None, Some(_))
                if vendor.is_none() && has(Vendor::OpenAi) && has(Vendor::Anthropic) =>
            {
                bail!(
                    "either OPENAI_API_KEY or ANTHROPIC_API_KEY could be meant for --model-url; \
                 unset the other, or set {PRIMARY_KEY}"
                )
            }
            (None, _) => Self::shared(profile, url, env),
        }
    }
}

impl Vendor {
    pub fn of_profile(profile: Profile) -> Self {
        match profile {
            Profile::OpenAi => Self::OpenAi,
            Profile::Anthropic => Self::Anthropic,
        }
    }

    pub fn of_url(url: &Url) -> Option<Self> {
        match url.domain()? {
            "api.anthropic.com" => Some(Self::Anthropic),
            host if host == "api.openai.com" || host.ends_with(".api.openai.com") => {
                Some(Self::OpenAi)
            }
            host if host.ends_with(".githubcopilot.com") => Some(Self::Copilot),
            host if host.starts_with("copilot-api.") && host.ends_with(".ghe.com") => {
                Some(Self::Copilot)
            }
            _ => None,
        }
    }

    fn of_key(key: &str) -> Self {
        if key.starts_with("sk-ant-") {
            Self::Anthropic
        } else if ["github_pat_", "gho_", "ghp_", "ghs_", "ghu_"].iter().any(|p| key.starts_with(p))
        {
            Self::Copilot
        } else {
            Self::OpenAi
        }
    }

    pub fn variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Copilot => "COPILOT_GITHUB_TOKEN",
        }
    }

    fn url(self, env: Variables) -> Result<Url> {
        let github = env("GITHUB_SERVER_URL").and_then(|url| Url::parse(&url).ok());
        let url = match (self, github.as_ref().and_then(Url::domain)) {
            (Self::OpenAi, _) => "https://api.openai.com/v1",
            (Self::Anthropic, _) => "https://api.anthropic.com",
            (_, None | Some("github.com")) => "https://api.githubcopilot.com",
            (_, Some(host)) if host.ends_with(".ghe.com") => &format!("https://copilot-api.{host}"),
            _ => "https://api.enterprise.githubcopilot.com",
        };
        Ok(url.parse()?)
    }
}

/// An empty variable counts as unset, since that is how Actions passes a secret that is missing.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
