//! `tools.github` and `permissions`: what the primary agent may read on GitHub.

mod keys;
mod permissions;
#[cfg(test)]
mod tests;
mod tools;
mod trust;

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::scalars::{means_off, names};
use super::yaml::{Map, Node, Result};
use super::{GithubReads, Section, Settings, Unserved};
use crate::values::{RepoName, RepoPattern};
use permissions::Permissions;
pub use trust::Trust;

const PATH: &str = "tools.github";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GithubAccess {
    /// The names of the tools that are offered.
    pub tools: Vec<&'static str>,
    /// This may still cover metered repositories, which the tools refuse.
    pub repos: Vec<Reach>,
    #[serde(flatten)]
    pub trust: Trust,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub max_calls: BTreeMap<&'static str, u64>,
    #[serde(skip)]
    pub permissions: Permissions,
    /// The repository that the workflow runs for.
    #[serde(skip)]
    pub own: Option<RepoName>,
    /// Whether private repositories are closed if `own` is public, since so is what the agent says.
    #[serde(skip)]
    pub guards_private: bool,
    /// Whether the workflow itself gives `allowed-repos`.
    #[serde(skip)]
    pub has_given_repos: bool,
    /// What gh-aw would restrict by default, and is not restricted here.
    #[serde(skip)]
    pub absent_defaults: Vec<String>,
}

/// An item of `allowed-repos`.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    All,
    Public,
    #[serde(untagged)]
    Matching(RepoPattern),
}

pub fn sections() -> Vec<&'static Section> {
    vec![&keys::GITHUB, &keys::LIMIT, &permissions::SECTION]
}

/// `None` if no tool is offered.
pub(super) fn read(
    root: Map,
    settings: &Settings,
    unserved: &mut Unserved,
) -> Result<Option<GithubAccess>> {
    let permissions = Permissions::read(root, settings.has_defaults, unserved)?;
    let node = github_node(root)?;
    if node.map_or(!settings.has_defaults, means_off) {
        return Ok(None);
    }
    if let Some(why) = node.and_then(Node::unevaluated) {
        unserved.close(PATH, why);
        return Ok(None);
    }
    let map = match node {
        Some(node) if node.scalar().is_none() => node.map()?,
        // In gh-aw's schema, any other scalar asks for the defaults.
        _ => root.emptied(),
    };
    if !unserved.sort(PATH, map, &keys::GITHUB) {
        return Ok(None);
    }
    list_wishes(map, unserved)?;
    let Some(choice) = tools::choose(map, settings.has_defaults, unserved)? else {
        return Ok(None);
    };
    let Some(trust) = Trust::read(map, settings, unserved)? else { return Ok(None) };
    let is_permitted = |tool: &&crate::toolsets::Tool| permissions.offer(tool);
    let forbids_flows = !allows_private_flows(map, unserved);
    let defaults = [
        (root.get("permissions").is_none(), "permissions: {contents: read}"),
        (forbids_flows, "no private repository for a public one's workflow"),
        (true, "files off the default branch count as anyone's"),
    ];
    let absent = defaults.into_iter().filter(|(holds, _)| *holds && !settings.has_defaults);
    let access = GithubAccess {
        tools: choice.tools.into_iter().filter(is_permitted).map(|tool| &*tool.name).collect(),
        repos: read_repos(map, settings, unserved)?,
        trust,
        max_calls: choice.max_calls,
        permissions,
        own: settings.repository.clone(),
        guards_private: forbids_flows && settings.has_defaults,
        has_given_repos: map.get("allowed-repos").or(map.get("repos")).is_some(),
        absent_defaults: absent.map(|(_, default)| default.into()).collect(),
    };
    Ok(Some(access).filter(|access| !access.tools.is_empty()))
}

fn github_node(root: Map<'_>) -> Result<Option<&Node>> {
    Ok(root.read("tools", Node::map)?.and_then(|tools| tools.get("github")))
}

/// Lists the values that ask for more than tools that read.
fn list_wishes(map: Map, unserved: &mut Unserved) -> Result<()> {
    let modes = [("local", false), ("remote", false), ("gh-proxy", true), ("cli", true)];
    for key in ["mode", "type"] {
        if map.read(key, |node| node.choice(&modes))? == Some(true) {
            let why = "the `gh` command is not signed in, and the agent gets MCP tools instead";
            unserved.close(&format!("{PATH}.{key}"), why);
        }
    }
    if map.get("read-only").is_some_and(Node::is_false) {
        unserved.close(&format!("{PATH}.read-only"), "no tool writes; use safe-outputs");
    }
    Ok(())
}

fn allows_private_flows(map: Map, unserved: &mut Unserved) -> bool {
    let key = "private-to-public-flows";
    let Some(node) = map.get(key) else { return false };
    let is_allowed = node.text().is_ok_and(|text| text == "allow");
    if !is_allowed {
        unserved.ignore(&format!("{PATH}.{key}"), "only `allow` has an effect");
    }
    is_allowed
}

fn read_repos(map: Map, settings: &Settings, unserved: &mut Unserved) -> Result<Vec<Reach>> {
    let own = || settings.repository.as_ref().map(Reach::exactly);
    let given = ["allowed-repos", "repos"].into_iter().find_map(|key| Some((key, map.get(key)?)));
    let Some((key, node)) = given else {
        // gh-aw reads whatever its token can: with a job's own, that is this and public ones.
        return Ok(match (settings.has_defaults, map.get("github-token")) {
            (false, _) => own().into_iter().collect(),
            (true, None) => own().into_iter().chain([Reach::Public]).collect(),
            (true, Some(_)) => vec![Reach::All],
        });
    };
    if key != "repos" && map.get("repos").is_some() {
        unserved.close(&format!("{PATH}.repos"), "`allowed-repos` is given too, so none is read");
        return Ok(Vec::new());
    }
    let mut repos = Vec::new();
    for word in names(node)? {
        match (word.as_str(), word.parse()) {
            ("all", _) => repos.push(Reach::All),
            ("public", _) => repos.push(Reach::Public),
            ("current", _) => repos.extend(own()),
            (_, Ok(pattern)) => repos.push(Reach::Matching(pattern)),
            (_, Err(why)) => unserved.close(&format!("{PATH}.{key}.{word}"), &why),
        }
    }
    Ok(repos)
}

impl GithubAccess {
    /// Its line in `check --json`.
    pub fn grant(&self) -> String {
        format!("GitHub: {}", serde_json::json!(self))
    }

    /// The value of `github-token`, if that is given. Each secret in it is added to `secrets`.
    pub fn token(settings: &Settings, secrets: &mut Vec<String>) -> anyhow::Result<Option<String>> {
        settings.read(|root| {
            let map = github_node(root)?.and_then(|node| node.map().ok());
            let node = map.and_then(|map| map.get("github-token"));
            node.map(|node| settings.reveal(node, secrets)).transpose()
        })
    }

    /// The repositories that are named without a `*`.
    pub fn exact_repos(&self) -> impl Iterator<Item = RepoName> {
        self.patterns().filter_map(RepoPattern::exact)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &RepoPattern> {
        self.repos.iter().filter_map(|reach| match reach {
            Reach::Matching(pattern) => Some(pattern),
            Reach::All | Reach::Public => None,
        })
    }

    pub fn reaches(&self, repo: &RepoName, is_private: bool) -> bool {
        self.repos.iter().any(|reach| match reach {
            Reach::All => true,
            Reach::Public => !is_private,
            Reach::Matching(pattern) => pattern.matches(repo),
        })
    }

    pub fn reaches_every_public(&self) -> bool {
        self.repos.iter().any(|reach| !matches!(reach, Reach::Matching(_)))
    }
}

impl From<GithubReads> for GithubAccess {
    fn from(reads: GithubReads) -> Self {
        Self {
            tools: reads.tools.iter().map(|tool| tool.name()).collect(),
            repos: reads.repos.iter().map(Reach::exactly).collect(),
            trust: Trust { min_integrity: reads.min_integrity, ..Trust::default() },
            ..Self::default()
        }
    }
}

impl Reach {
    fn exactly(repo: &RepoName) -> Self {
        Self::Matching(repo.into())
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::All => f.write_str("any repository that is not metered"),
            Self::Public => f.write_str("public repositories"),
            Self::Matching(pattern) => pattern.fmt(f),
        }
    }
}
