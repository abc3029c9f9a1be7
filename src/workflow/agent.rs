//! The `agent:` map of an entry.

use indexmap::IndexMap;
use serde::Serialize;

use super::Repo;
use super::scalars::parsed;
use super::yaml::{Map, Node, Result};
use crate::values::{Engine, Profile, RepoName, RepoPattern};

const ISSUE_TOOLS: [(&str, GithubTool); 2] =
    [("list_issues", GithubTool::ListIssues), ("issue_read", GithubTool::IssueRead)];

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub model: String,
    pub engine: Engine,
    pub profile: Profile,
    /// The most model requests in one call.
    pub max_model_requests: u64,
    /// Output tokens per model request.
    pub max_model_tokens: Option<u64>,
    pub github: Option<GithubReads>,
    /// Whether `github` has an `allowed-repos` list. Without one, it covers all of the entry's.
    #[serde(skip)]
    pub has_allowed_repos: bool,
}

/// What an agent enclave may read from GitHub.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GithubReads {
    pub tools: Vec<GithubTool>,
    pub repos: Vec<RepoName>,
    pub min_integrity: Integrity,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GithubTool {
    ListIssues,
    IssueRead,
}

/// How far the author of something on GitHub is trusted. Later variants are trusted more.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Integrity {
    None,
    Unapproved,
    #[default]
    Approved,
    Merged,
}

impl GithubTool {
    pub fn name(self) -> &'static str {
        match self {
            Self::ListIssues => "list_issues",
            Self::IssueRead => "issue_read",
        }
    }
}

impl Agent {
    /// An agent with every default.
    pub fn new(model: String, engine: Engine) -> Self {
        let profile = Profile::default_for(engine, &model);
        Self {
            model,
            engine,
            profile,
            max_model_requests: 64,
            max_model_tokens: None,
            github: None,
            has_allowed_repos: false,
        }
    }

    pub(super) fn read(
        map: Map,
        repos: &IndexMap<RepoName, Repo>,
        patterns: &[(RepoPattern, Repo)],
    ) -> Result<Self> {
        map.only(&[
            "model",
            "engine",
            "profile",
            "max-task-bytes",
            "max-model-requests",
            "max-model-tokens",
            "tools",
            "github",
        ])?;
        let engine = map.read("engine", |node| node.choice(&Engine::ALL.map(|e| (e.name(), e))))?;
        let mut agent =
            Self::new(map.require("model")?.text()?.to_owned(), engine.unwrap_or_default());
        if let Some(node) = map.get("profile") {
            agent.profile =
                node.choice(&[("openai", Profile::OpenAi), ("anthropic", Profile::Anthropic)])?;
        }
        agent.engine.check(agent.profile).map_err(|message| map.node.error(message))?;
        if let Some(node) = map.get("max-model-requests") {
            agent.max_model_requests = node.number(u32::MAX.into())?;
        }
        agent.max_model_tokens =
            map.read("max-model-tokens", |node| node.number(u32::MAX.into()))?;
        agent.github = GithubReads::read(map, repos, patterns)?;
        let path = ["tools", "github", "allowed-repos"];
        agent.has_allowed_repos =
            path.iter().try_fold(map.node, |node, key| node.map().ok()?.get(key)).is_some();
        Ok(agent)
    }
}

impl GithubReads {
    fn read(
        agent: Map,
        served: &IndexMap<RepoName, Repo>,
        patterns: &[(RepoPattern, Repo)],
    ) -> Result<Option<Self>> {
        let mut reads = Self {
            tools: ISSUE_TOOLS.map(|(_, tool)| tool).to_vec(),
            repos: served.keys().cloned().collect(),
            min_integrity: Integrity::default(),
        };
        let tools = agent.read("tools", |node| node.map()?.only(&["github"]))?;
        let map = match (tools.and_then(|tools| tools.get("github")), agent.get("github")) {
            (None, None) => return Ok(None),
            (Some(_), Some(old)) => {
                return Err(old.error("`tools.github` replaces `github`; remove this"));
            }
            (None, Some(old)) => {
                old.map()?.only(&["cli"])?.require("cli")?.choice(&[("issues-read-v1", ())])?;
                return Ok(Some(reads));
            }
            (Some(node), None) => {
                node.map()?.only(&["allowed", "allowed-repos", "min-integrity"])?
            }
        };
        if let Some(names) = map.read("allowed", Node::list)? {
            reads.tools =
                names.iter().map(|name| name.choice(&ISSUE_TOOLS)).collect::<Result<_>>()?;
        }
        if let Some(names) = map.read("allowed-repos", Node::list)? {
            let served_repo = |node| match parsed::<RepoName>(node)? {
                repo if served.contains_key(&repo)
                    || patterns.iter().any(|(pattern, _)| pattern.matches(&repo)) =>
                {
                    Ok(repo)
                }
                repo => {
                    Err(node.error(format!("{repo} is not in this entry's `repos`; add it there")))
                }
            };
            reads.repos = names.iter().map(served_repo).collect::<Result<_>>()?;
        }
        reads.min_integrity = Integrity::read(map)?;
        Ok(Some(reads))
    }
}

impl Integrity {
    /// The `min-integrity` of a `github:` map.
    pub(super) fn read(map: Map) -> Result<Self> {
        let levels = [
            ("none", Self::None),
            ("unapproved", Self::Unapproved),
            ("approved", Self::Approved),
            ("merged", Self::Merged),
        ];
        Ok(map.read("min-integrity", |node| node.choice(&levels))?.unwrap_or_default())
    }
}
