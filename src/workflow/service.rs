//! The `service:` map: who may call the owner's service, and what each caller may ask.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;

use super::scalars::{NAME_RULE, is_name, parsed, parsed_list};
use super::yaml::{Map, Node, Result};
use super::{Credential, Entry, Question, Workflow};
use crate::values::{self, Cap, RepoName, RepoPattern};

const MAX_JOBS: u64 = 256;
const DEFAULT_REFRESH: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct Service {
    /// How many calls may hold a turn at once.
    pub jobs: usize,
    /// How often newer commits are staged.
    pub refresh: Duration,
    pub callers: Vec<Arc<Caller>>,
}

#[derive(Debug, PartialEq)]
pub struct Caller {
    pub name: String,
    pub credential: Credential,
    pub repos: Vec<RepoPattern>,
    /// `script`, `agent`, and names of questions.
    pub ask: Vec<String>,
    /// Those of `ask` that wait for the owner.
    pub approve: Vec<String>,
    /// This caller's share of each repository.
    pub cap: Option<Cap>,
}

impl Service {
    /// `askable` is all that `ask` may list.
    pub(super) fn read(node: &Node, askable: &[&str]) -> Result<Self> {
        let map = node.map()?.only(&["jobs", "refresh", "callers"])?;
        let refresh = map.read("refresh", |node| {
            let refresh = node.text().ok().and_then(values::duration);
            refresh.ok_or_else(|| node.error("expected a time in s, m, h, d or w, as in 1h"))
        })?;
        // With its last caller commented out, the key has no value.
        let listed = map.get("callers").filter(|node| node.scalar() != Some(&Value::Null));
        let mut callers: Vec<Arc<Caller>> = Vec::new();
        for node in listed.map(Node::list).transpose()?.unwrap_or_default() {
            let caller = Caller::read(node.map()?, askable)?;
            if callers.iter().any(|other| other.name == caller.name) {
                return Err(
                    node.error(format!("a second caller is named {}; rename one", caller.name))
                );
            }
            if let Some(other) = callers.iter().find(|c| c.credential.covers(&caller.credential)) {
                let fault = if other.credential == caller.credential {
                    "has the same credential; give each its own"
                } else {
                    "comes first and matches every token of this caller; swap the two"
                };
                return Err(node.error(format!("{} {fault}", other.name)));
            }
            callers.push(Arc::new(caller));
        }
        let jobs = map.read("jobs", |node| node.number(MAX_JOBS))?.unwrap_or(1) as usize;
        Ok(Self { jobs, refresh: refresh.unwrap_or(DEFAULT_REFRESH), callers })
    }
}

impl Workflow {
    /// What is left once all that is not granted to `caller` has been taken out. Whatever a caller
    /// is told comes from this, so the rest cannot be told from what does not exist.
    pub fn granted_to(&self, caller: &Caller) -> Self {
        let may_ask = |name: &str| caller.ask.iter().any(|granted| granted == name);
        let questions = self.questions.iter().filter(|(name, _)| may_ask(name));
        let questions: IndexMap<_, _> =
            questions.map(|(name, question)| (name.clone(), question.clone())).collect();
        let granted = |entry: &Entry| {
            let takes_own = may_ask(entry.kind().name()) && !entry.questions_only;
            let has_question = questions.values().any(|question| question.kind == entry.kind());
            let repos = entry.repos.iter().filter(|(name, _)| caller.is_granted(name));
            (takes_own || has_question).then(|| Entry {
                repos: repos.map(|(name, repo)| (name.clone(), repo.clone())).collect(),
                patterns: Vec::new(),
                questions_only: !takes_own,
                limits: entry.limits.clone(),
                tools: entry.tools.clone(),
                agent: entry.agent.clone(),
                ..*entry
            })
        };
        let entries = self.entries.iter().filter_map(granted).collect();
        let service = self.service.as_ref().map(|all| Service { callers: Vec::new(), ..*all });
        Self { entries, questions, service, ..Self::default() }
    }
}

impl Caller {
    /// Whether `ask` (`script`, `agent` or one of the workflow's questions) waits for the owner.
    pub fn needs_approval(&self, workflow: &Workflow, ask: &str) -> bool {
        let is_listed = |name: &str| self.approve.iter().any(|listed| listed == name);
        let is_own_prompt = workflow.questions.get(ask).is_some_and(Question::is_steered_by_asker);
        is_listed(ask) || (is_own_prompt && is_listed("agent"))
    }

    pub fn is_granted(&self, repo: &RepoName) -> bool {
        self.repos.iter().any(|pattern| pattern.matches(repo))
    }

    fn read(map: Map, askable: &[&str]) -> Result<Self> {
        map.only(&["name", "token-sha256", "oidc", "repos", "ask", "approve", "cap"])?;
        let name: String = parsed(map.require("name")?)?;
        if !is_name(&name) {
            return Err(map.require("name")?.error(NAME_RULE));
        }
        let credential = match (map.get("token-sha256"), map.get("oidc")) {
            (Some(digest), None) => Credential::read_token(digest)?,
            (None, Some(oidc)) => Credential::read_oidc(oidc.map()?)?,
            _ => return Err(map.node.error("a caller needs either `token-sha256:` or `oidc:`")),
        };
        let choices: Vec<_> = askable.iter().map(|&word| (word, word)).collect();
        let word = |node: &Node| node.choice(&choices).map(str::to_owned);
        let ask = words(map, "ask", word)?;
        let approve = words(map, "approve", |node| match word(node)? {
            word if ask.contains(&word) => Ok(word),
            _ => Err(node.error("`approve` takes only what `ask` lists; add it there")),
        })?;
        let repos = map.read("repos", parsed_list)?.unwrap_or_default();
        Ok(Self { name, credential, repos, ask, approve, cap: map.read("cap", parsed)? })
    }
}

/// The list under `key`, with each item read by `word`.
fn words(map: Map, key: &str, word: impl Fn(&Node) -> Result<String>) -> Result<Vec<String>> {
    map.read(key, Node::list)?.unwrap_or_default().iter().map(word).collect()
}
