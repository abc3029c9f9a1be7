//! `tools.github`: what the primary agent may read on GitHub.

use super::primary::words;
use super::yaml::{Map, Node, Result};
use super::{GithubReads, GithubTool, Integrity, Settings, Unserved};

pub struct GithubAccess(pub GithubReads);

impl GithubAccess {
    pub fn describe(&self) -> String {
        format!("GitHub: {}", serde_json::json!(self.0))
    }
}

pub(super) fn read(
    root: Map,
    settings: &Settings,
    unserved: &mut Unserved,
) -> Result<Option<GithubAccess>> {
    let Some(node) = root.read("tools", Node::map)?.and_then(|tools| tools.get("github")) else {
        return Ok(None);
    };
    let mut reads = GithubReads {
        tools: GithubTool::ALL.map(|(_, tool)| tool).to_vec(),
        repos: settings.repository.iter().cloned().collect(),
        min_integrity: Integrity::default(),
    };
    if let Some(enabled) = node.scalar().and_then(serde_json::Value::as_bool) {
        return Ok(enabled.then_some(GithubAccess(reads)));
    }
    let map = node.map()?;
    let mut close = |key: &str| unserved.close(&format!("tools.github.{key}"), "it is not offered");
    if let Some(names) = map.read("allowed", words)? {
        reads.tools.clear();
        for name in names {
            match GithubTool::ALL.iter().find(|(known, _)| *known == name) {
                Some((_, tool)) => reads.tools.push(*tool),
                None => close(&format!("allowed.{name}")),
            }
        }
    }
    if let Some(names) = map.read("allowed-repos", words)? {
        reads.repos.clear();
        for name in names {
            match name.parse() {
                Ok(repo) => reads.repos.push(repo),
                Err(_) => close(&format!("allowed-repos.{name}")),
            }
        }
    }
    let known = ["allowed", "allowed-repos", "min-integrity"];
    map.entries()
        .filter(|(key, _)| !known.contains(&key.as_str()))
        .for_each(|(key, _)| close(&key));
    reads.min_integrity = Integrity::read(map)?;
    Ok(Some(GithubAccess(reads)))
}
