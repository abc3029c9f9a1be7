//! The keys that say what the primary agent may reach.
//!
//! They belong to gh-aw, so what Pinhole does not offer is no error. It opens nothing, and is listed.

use super::yaml::{Map, Node, Result};
use super::{
    GithubReads, GithubTool, Integrity, McpServer, Network, Settings, Unserved, mcp_servers,
};
use crate::values::RepoName;

#[derive(Default)]
pub struct Primary {
    pub network: Network,
    /// This still lists metered repositories, which `run` removes.
    pub github: Option<GithubReads>,
    pub servers: Vec<McpServer>,
    /// What was asked for and opens nothing, each with the key that it is under.
    pub unsupported: Vec<String>,
}

impl Primary {
    pub(super) fn read(root: Map, settings: &Settings, _unserved: &mut Unserved) -> Result<Self> {
        let own = settings.repository.clone();
        let mut primary = Self {
            network: root.read("network", Network::read)?.unwrap_or_default(),
            ..Self::default()
        };
        let unsupported = primary.network.unsupported.iter();
        primary.unsupported.extend(unsupported.map(|name| format!("network: {name}")));
        if let Some(github) = root.read("tools", Node::map)?.and_then(|tools| tools.get("github")) {
            primary.read_github(github, own)?;
        }
        primary.servers = mcp_servers::read(root, &mut primary.unsupported)?;
        Ok(primary)
    }

    /// A line for each thing that is open.
    pub fn grants(&self) -> Vec<String> {
        let mut grants = Vec::from_iter(self.network.describe());
        grants.extend(
            self.github.iter().map(|reads| format!("GitHub: {}", serde_json::json!(reads))),
        );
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

    fn read_github(&mut self, node: &Node, own: Option<RepoName>) -> Result<()> {
        let mut reads = GithubReads {
            tools: GithubTool::ALL.map(|(_, tool)| tool).to_vec(),
            repos: own.into_iter().collect(),
            min_integrity: Integrity::default(),
        };
        if let Some(enabled) = node.scalar().and_then(serde_json::Value::as_bool) {
            self.github = enabled.then_some(reads);
            return Ok(());
        }
        let map = node.map()?;
        if let Some(names) = map.read("allowed", words)? {
            let tool = |name: &str| {
                GithubTool::ALL.iter().find(|(known, _)| *known == name).map(|(_, tool)| *tool)
            };
            reads.tools = self.supported("tools.github.allowed", names, tool);
        }
        if let Some(names) = map.read("allowed-repos", words)? {
            reads.repos =
                self.supported("tools.github.allowed-repos", names, |name| name.parse().ok());
        } else if reads.repos.is_empty() {
            self.unsupported.push("tools.github without allowed-repos or GITHUB_REPOSITORY".into());
        }
        let others = map.others(&["allowed", "allowed-repos", "min-integrity"]);
        self.unsupported.extend(others.iter().map(|key| format!("tools.github.{key}")));
        reads.min_integrity = Integrity::read(map)?;
        self.github = Some(reads);
        Ok(())
    }

    fn supported<T>(
        &mut self,
        key: &str,
        names: Vec<String>,
        read: impl Fn(&str) -> Option<T>,
    ) -> Vec<T> {
        let unsupported = names.iter().filter(|name| read(name).is_none());
        self.unsupported.extend(unsupported.map(|name| format!("{key}: {}", name.escape_debug())));
        names.iter().filter_map(|name| read(name)).collect()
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
