//! The `enclaves:` list.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Agent;
use super::repos::{self, Repo};
use super::scalars::{boolean, parsed, parsed_list};
use super::yaml::{Map, Node, Result};
use crate::disclosure::Kind;
use crate::values::{Limits, RepoName, RepoPattern, Runtime, Tools};

const MAX_TASK_BYTES: u64 = 65536;

/// One kind of enclave, and the repositories that it serves.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// The exact names, and after expansion also the repositories that `patterns` match.
    #[serde(serialize_with = "sensitivities")]
    pub repos: IndexMap<RepoName, Repo>,
    #[serde(skip)]
    pub patterns: Vec<(RepoPattern, Repo)>,
    pub limits: Limits,
    pub max_invocations: u64,
    /// The longest script or prompt.
    pub max_task_bytes: usize,
    #[serde(flatten)]
    pub tools: Tools,
    #[serde(skip_serializing_if = "Runtime::is_native")]
    pub runtime: Runtime,
    /// Whether a refusal over MCP says why.
    pub explain: bool,
    /// Whether scripts and prompts of the asker's own are refused.
    pub questions_only: bool,
    /// Present for the agent kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Agent>,
}

impl Entry {
    /// An entry with every default.
    pub fn new(repos: IndexMap<RepoName, Repo>, agent: Option<Agent>) -> Self {
        let (limits, max_invocations, max_task_bytes) = match agent {
            None => (Limits::SCRIPT, 32, MAX_TASK_BYTES as usize),
            Some(_) => (Limits::AGENT, 8, 4096),
        };
        Self {
            repos,
            patterns: Vec::new(),
            limits,
            max_invocations,
            max_task_bytes,
            tools: Tools::default(),
            runtime: Runtime::Native,
            explain: false,
            questions_only: false,
            agent,
        }
    }

    /// Adds a repository that one of `patterns` matches.
    pub fn add(&mut self, name: RepoName, repo: Repo) {
        let agent = self.agent.as_mut().filter(|agent| !agent.has_allowed_repos);
        if let Some(reads) = agent.and_then(|agent| agent.github.as_mut()) {
            reads.repos.push(name.clone());
        }
        self.repos.insert(name, repo);
    }

    /// The repositories that any of `patterns` matches, in the workflow's order. The error names a
    /// pattern that matches none.
    pub fn select(&self, patterns: &[RepoPattern]) -> std::result::Result<Vec<RepoName>, String> {
        let is_idle = |pattern: &&RepoPattern| !self.repos.keys().any(|repo| pattern.matches(repo));
        if let Some(pattern) = patterns.iter().find(is_idle) {
            return Err(format!("{pattern} matches no repository of the {} entry", self.kind()));
        }
        let is_chosen = |repo: &&RepoName| patterns.iter().any(|pattern| pattern.matches(repo));
        Ok(self.repos.keys().filter(is_chosen).cloned().collect())
    }

    pub fn kind(&self) -> Kind {
        if self.agent.is_some() { Kind::Agent } else { Kind::Script }
    }
}

pub(super) fn read(root: Map) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    for node in root.read("enclaves", Node::list)?.unwrap_or_default() {
        let entry = entry(node.map()?, &mut entries, root.get("service").is_some())?;
        if entries.iter().any(|earlier| earlier.kind() == entry.kind()) {
            let kind = entry.kind();
            return Err(
                node.error(format!("a second `{kind}` entry; move its repos into the first"))
            );
        }
        entries.push(entry);
    }
    Ok(entries)
}

fn entry(map: Map, earlier: &mut [Entry], is_service: bool) -> Result<Entry> {
    refuse_unsupported(map)?;
    let keys = [
        "script",
        "agent",
        "repos",
        "max-invocations",
        "runtime",
        "programs",
        "packages",
        "image",
        "explain",
        "questions-only",
    ];
    let keys = [&keys[..], &Limits::KEYS].concat();
    let inner = ["max-script-bytes", "max-task-bytes", "model", "engine", "profile", "tools"];
    misplaced(map, &inner, "under `script:` or `agent:`; indent it more")?;
    map.only(&keys)?;
    let (kind, settings) = match (map.get("script"), map.get("agent")) {
        (Some(settings), None) => (Kind::Script, settings.map()?),
        (None, Some(settings)) => (Kind::Agent, settings.map()?),
        _ => return Err(map.node.error("each entry needs either `script:` or `agent:`")),
    };
    refuse_unsupported(settings)?;
    misplaced(settings, &keys[2..], &format!("beside `{kind}:`; indent it less"))?;
    let (repos, patterns) = repos::read(map.require("repos")?, earlier)?;
    let (agent, task_key) = match kind {
        Kind::Script => settings.only(&["max-script-bytes"]).map(|_| (None, "max-script-bytes"))?,
        Kind::Agent => (Some(Agent::read(settings, &repos, &patterns)?), "max-task-bytes"),
    };

    let mut entry = Entry {
        patterns,
        tools: Tools {
            programs: map.read("programs", parsed_list)?.unwrap_or_default(),
            packages: map.read("packages", parsed_list)?.unwrap_or_default(),
            image: map.read("image", parsed)?,
        },
        runtime: map.read("runtime", runtime)?.unwrap_or_default(),
        explain: map.read("explain", boolean)?.unwrap_or(is_service),
        questions_only: map.read("questions-only", boolean)?.unwrap_or_default(),
        ..Entry::new(repos, agent)
    };
    for (key, node) in map.members().filter(|(key, _)| Limits::KEYS.contains(key)) {
        let value = node.scalar().unwrap_or(&Value::Null);
        entry.limits.set(key, value).map_err(|message| node.error(message))?;
    }
    if let Some(node) = map.get("max-invocations") {
        entry.max_invocations = node.number(u32::MAX.into())?;
    }
    if let Some(node) = settings.get(task_key) {
        entry.max_task_bytes = node.number(MAX_TASK_BYTES)? as usize;
    }
    Ok(entry)
}

fn misplaced(map: Map, keys: &[&str], belongs: &str) -> Result<()> {
    let found = keys.iter().find_map(|name| Some((name, map.key(name)?)));
    found.map_or(Ok(()), |(name, key)| {
        Err(key.error(format!("unknown key `{name}`: it belongs {belongs}")))
    })
}

/// Ignoring one of these would run with less, or something other, than was asked for.
fn refuse_unsupported(map: Map) -> Result<()> {
    if let Some(key) = map.key("dynamic") {
        return Err(key.error("`dynamic` is not supported; list each repository under `repos`"));
    }
    Ok(())
}

/// `docker` is gh-aw's name for ordinary containers.
fn runtime(node: &Node) -> Result<Runtime> {
    match node.text()? {
        "docker" => Ok(Runtime::Native),
        "gvisor" => Ok(Runtime::Gvisor),
        other => Err(node.error(format!(
            "`runtime: {}` is not supported; use `gvisor`, or remove it for Pinhole's own containers",
            other.escape_debug()
        ))),
    }
}

fn sensitivities<S: Serializer>(
    repos: &IndexMap<RepoName, Repo>,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_map(repos.iter().map(|(name, repo)| (name, repo.sensitivity)))
}
