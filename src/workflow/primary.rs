//! The keys that say what the primary agent may reach.
//!
//! They belong to gh-aw, so what Pinhole does not offer is no error. It opens nothing, and is listed.

use super::yaml::{Map, Node, Result};
use super::{GithubAccess, McpServer, Network, Settings, Unserved, github, mcp_servers};

#[derive(Default)]
pub struct Primary {
    pub network: Network,
    /// This still lists metered repositories, which `run` removes.
    pub github: Option<GithubAccess>,
    pub servers: Vec<McpServer>,
    /// What was asked for and opens nothing, each with the key that it is under.
    pub unsupported: Vec<String>,
}

impl Primary {
    pub(super) fn read(root: Map, settings: &Settings, unserved: &mut Unserved) -> Result<Self> {
        let mut primary = Self {
            network: root.read("network", Network::read)?.unwrap_or_default(),
            ..Self::default()
        };
        let unsupported = primary.network.unsupported.iter();
        primary.unsupported.extend(unsupported.map(|name| format!("network: {name}")));
        primary.github = github::read(root, settings, unserved)?;
        primary.servers = mcp_servers::read(root, &mut primary.unsupported)?;
        Ok(primary)
    }

    /// A line for each thing that is open.
    pub fn grants(&self) -> Vec<String> {
        let mut grants = Vec::from_iter(self.network.describe());
        grants.extend(self.github.iter().map(GithubAccess::describe));
        grants.extend(
            self.servers
                .iter()
                .map(|server| format!("MCP server {}: {}", server.name, server.allowed.join(", "))),
        );
        grants
    }

    pub fn warn(&self) {
        for asked in &self.unsupported {
            tracing::warn!("{asked} is not supported, and opens nothing");
        }
    }
}

/// Any scalar, as text: an argument may well be a number.
pub(super) fn word(node: &Node) -> Result<String> {
    let value = node
        .scalar()
        .filter(|value| !value.is_null())
        .ok_or_else(|| node.error("expected text"))?;
    Ok(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// A list, or one item by itself.
pub(super) fn words(node: &Node) -> Result<Vec<String>> {
    node.list().unwrap_or(std::slice::from_ref(node)).iter().map(word).collect()
}
