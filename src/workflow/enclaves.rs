//! The `enclaves:` list.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::Agent;
use super::yaml::{Map, Node, Result};
use crate::disclosure::{Kind, Sensitivity};
use crate::values::{Limits, RepoName};

const MAX_TASK_BYTES: u64 = 65536;

/// One kind of enclave, and the repositories that it serves.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub repos: IndexMap<RepoName, Sensitivity>,
    pub limits: Limits,
    pub max_invocations: u64,
    /// The longest script or prompt.
    pub max_task_bytes: usize,
    /// Present for the agent kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Agent>,
}

impl Entry {
    /// An entry with every default.
    pub fn new(repos: IndexMap<RepoName, Sensitivity>, agent: Option<Agent>) -> Self {
        let (limits, max_invocations, max_task_bytes) = match agent {
            None => (Limits::SCRIPT, 32, MAX_TASK_BYTES as usize),
            Some(_) => (Limits::AGENT, 8, 4096),
        };
        Self { repos, limits, max_invocations, max_task_bytes, agent }
    }

    pub fn kind(&self) -> Kind {
        if self.agent.is_some() { Kind::Agent } else { Kind::Script }
    }
}

pub(super) fn read(root: &Node) -> Result<Vec<Entry>> {
    let root = root.map().map_err(|_| {
        root.error(
            "expected YAML with an `enclaves` list; in Markdown, put it between two `---` lines",
        )
    })?;
    let mut entries: Vec<Entry> = Vec::new();
    for node in root.read("enclaves", Node::list)?.unwrap_or_default() {
        let entry = entry(node.map()?, &entries)?;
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

fn entry(map: Map, earlier: &[Entry]) -> Result<Entry> {
    refuse_unsupported(map)?;
    let keys = ["script", "agent", "repos", "max-invocations", "runtime"];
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
    let repos = repos(map.require("repos")?, earlier)?;
    let (agent, task_key) = match kind {
        Kind::Script => settings.only(&["max-script-bytes"]).map(|_| (None, "max-script-bytes"))?,
        Kind::Agent => (Some(Agent::read(settings, &repos)?), "max-task-bytes"),
    };

    let mut entry = Entry::new(repos, agent);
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
    if let Some(key) = map.key("image") {
        return Err(key.error("`image` is not supported; remove it, and use --rootfs or --with"));
    }
    if let Some(key) = map.key("dynamic") {
        return Err(key.error("`dynamic` is not supported; list each repository under `repos`"));
    }
    match map.get("runtime") {
        Some(node) if node.text()? != "docker" => Err(node.error(format!(
            "`runtime: {}` is not supported; remove it to use Pinhole's own containers",
            node.text()?.escape_debug()
        ))),
        _ => Ok(()),
    }
}

fn repos(list: &Node, earlier: &[Entry]) -> Result<IndexMap<RepoName, Sensitivity>> {
    let mut repos = IndexMap::new();
    for item in list.list()? {
        let shape = |_| item.error("expected `repo: OWNER/NAME`, with a `sensitivity` below it");
        let item = item.map().map_err(shape)?.only(&["repo", "sensitivity"])?;
        let (name, class) = (item.require("repo")?, item.require("sensitivity")?);
        let repo = repo_name(name)?;
        let sensitivity = class.choice(&Sensitivity::ALL.map(|class| (class.name(), class)))?;
        let mut elsewhere = earlier.iter().filter_map(|entry| entry.repos.get(&repo));
        if let Some(other) = elsewhere.find(|&&other| other != sensitivity) {
            return Err(class.error(format!("{repo} is `{other}` above; give it one sensitivity")));
        }
        if repos.insert(repo.clone(), sensitivity).is_some() {
            return Err(name.error(format!("{repo} is listed twice; remove one")));
        }
    }
    if repos.is_empty() {
        return Err(list.error("`repos` is empty; list at least one repository"));
    }
    Ok(repos)
}

pub(super) fn repo_name(node: &Node) -> Result<RepoName> {
    node.text()?.parse().map_err(|message: String| node.error(message))
}
