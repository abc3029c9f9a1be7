//! The host on which a workflow says that its model is, so that its text goes nowhere else.

use url::Url;

use crate::workflow::Unserved;
use crate::workflow::yaml::{Map, Result};

/// With these variables of `engine.env`, a workflow names its provider.
pub(super) const BASE_URLS: [&str; 4] = [
    "OPENAI_BASE_URL",
    "ANTHROPIC_BASE_URL",
    "COPILOT_PROVIDER_BASE_URL",
    "GITHUB_COPILOT_BASE_URL",
];

#[derive(Debug, PartialEq)]
pub enum Provider {
    Any,
    On(String),
    /// The workflow names a host that cannot be told, or two hosts. No model may be asked.
    Unknown,
}

impl Provider {
    pub fn read(root: Map, unserved: &mut Unserved) -> Result<Self> {
        let Some(engine) = root.get("engine").and_then(|node| node.map().ok()) else {
            return Ok(Self::Any);
        };
        let variables = engine.get("env").and_then(|node| node.map().ok());
        let mut named = Vec::from_iter(BASE_URLS.into_iter().filter_map(|name| {
            let url = variables?.get(name)?.word().ok().and_then(|url| Url::parse(&url).ok());
            Some((format!("env.{name}"), url.and_then(|url| url.host_str().map(str::to_owned))))
        }));
        if let Some(node) = engine.get("api-target") {
            let host = node.unevaluated().is_none().then(|| node.word()).transpose()?;
            named.push(("api-target".into(), host));
        }
        let mut provider = Self::Any;
        for (key, host) in named {
            let why = match (host, &provider) {
                (None, _) => "the provider that it names is unknown",
                (Some(host), Self::On(earlier)) if !host.eq_ignore_ascii_case(earlier) => {
                    "another key names another provider"
                }
                (Some(host), _) => {
                    provider = Self::On(host);
                    continue;
                }
            };
            unserved.close(&format!("engine.{key}"), &format!("{why}, which closes engine"));
            return Ok(Self::Unknown);
        }
        Ok(provider)
    }

    pub fn host(self) -> Option<String> {
        match self {
            Self::On(host) => Some(host),
            Self::Any | Self::Unknown => None,
        }
    }
}
