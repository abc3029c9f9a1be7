//! The keys that say what the primary agent may reach.
//!
//! They belong to gh-aw, so what Pinhole does not offer is no error. It opens nothing, and is listed.

use super::yaml::{Map, Result};
use super::{GithubAccess, McpServer, Network, Settings, Unserved, github, mcp_servers};

#[derive(Default)]
pub struct Primary {
    pub network: Network,
    /// This still lists metered repositories, which `run` removes.
    pub github: Option<GithubAccess>,
    pub servers: Vec<McpServer>,
}

impl Primary {
    pub(super) fn read(root: Map, settings: &Settings, unserved: &mut Unserved) -> Result<Self> {
        let network = root.read("network", |node| Network::read(node, settings, unserved))?;
        Ok(Self {
            network: network.unwrap_or_default(),
            github: github::read(root, settings, unserved)?,
            servers: mcp_servers::read(root, settings, unserved)?,
        })
    }

    /// A line for each thing that is open.
    pub fn grants(&self) -> Vec<String> {
        let mut grants = Vec::from_iter(self.network.describe());
        grants.extend(self.github.iter().map(GithubAccess::grant));
        grants.extend(
            self.servers
                .iter()
                .map(|server| format!("MCP server {}: {}", server.name, server.allowed.join(", "))),
        );
        grants
    }
}
