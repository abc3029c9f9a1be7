//! The settings of `safe-outputs` that hold for the text of every kind of output.

use super::mentions::Mentions;
use super::messages::Messages;
use super::reading::texts;
use crate::github::Server;
use crate::workflow::yaml::{self, Map, Node};
use crate::workflow::{Network, Settings, Unserved};

/// With their subdomains. gh-aw lets any text link to these.
const GITHUB: [&str; 5] =
    ["github.com", "github.io", "github.dev", "githubusercontent.com", "githubassets.com"];

#[derive(Default)]
pub struct Style {
    pub messages: Messages,
    pub mentions: Mentions,
    /// `allowed-github-references`. `None` allows all.
    references: Option<Vec<String>>,
    /// `allowed-domains`.
    domains: Network,
    links_to_github: bool,
    /// Whether a URL in code is judged like any other.
    pub judges_code: bool,
}

impl Style {
    pub fn read(all: Map, settings: &Settings, unserved: &mut Unserved) -> yaml::Result<Self> {
        // One that could not be evaluated has closed every output already.
        let get = |key| all.get(key).filter(|node| node.unevaluated().is_none());
        let messages = get("messages").map(Node::map).transpose()?;
        let domains = get("allowed-domains").map(|node| {
            Network::of_entries("safe-outputs.allowed-domains", node.items(), settings, unserved)
        });
        let domains = domains.transpose()?;
        let policies = [("allowed-only", true), ("allowed-or-code-region", false)];
        let judges_code = get("urls").map(|node| node.choice(&policies)).transpose()?;
        Ok(Self {
            messages: Messages::read(messages, settings)?,
            mentions: Mentions::read(all, settings)?,
            references: get("allowed-github-references").map(texts).transpose()?,
            links_to_github: settings.has_defaults || domains.is_some(),
            domains: domains.unwrap_or_default(),
            judges_code: judges_code.unwrap_or(settings.has_defaults),
        })
    }

    /// Whether a link may lead to this host even if `network` does not allow it.
    pub fn allows(&self, host: &str) -> bool {
        self.domains.allows(host) || (self.links_to_github && is_github(host))
    }

    /// Whether a text may refer to an issue of `repo`. `own` is the one that the workflow runs for.
    pub fn may_refer(&self, repo: &str, own: &str) -> bool {
        let names =
            |name: &String| if name == "repo" { own } else { name }.eq_ignore_ascii_case(repo);
        self.references.as_ref().is_none_or(|allowed| allowed.iter().any(names))
    }
}

/// Whether the host is GitHub's, or that of the server which the operator named.
pub fn is_github(host: &str) -> bool {
    let site = url::Url::parse(Server::new(None).site()).ok();
    let host = host.to_ascii_lowercase();
    let covers = |domain: &&str| {
        host.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
    };
    GITHUB.iter().any(covers) || site.is_some_and(|site| site.host_str() == Some(&host))
}
