//! A workflow's front matter, as typed policy.

#![forbid(unsafe_code)]

mod agent;
mod argument;
mod credential;
mod enclaves;
mod front_matter;
mod mcp_servers;
mod network;
mod primary;
mod questions;
mod repos;
mod safe_outputs;
mod scalars;
mod service;
#[cfg(test)]
mod tests;
mod yaml;

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use indexmap::IndexMap;

pub use agent::{Agent, GithubReads, GithubTool, Integrity};
pub use argument::Argument;
pub use credential::Credential;
pub use enclaves::Entry;
pub use mcp_servers::{McpServer, Timeouts, Transport};
pub use network::Network;
pub use primary::Primary;
pub use questions::Question;
pub use repos::Repo;
pub use safe_outputs::{Output, SafeOutputs, Target};
pub use scalars::{NAME_RULE, is_name};
pub use service::{Caller, Service};

use crate::disclosure::Kind;
use crate::input;
use crate::values::RepoName;

const MAX_WORKFLOW_BYTES: usize = 1 << 20;

/// What the operator allows.
#[derive(Clone, Debug, Default)]
pub struct Workflow {
    /// The file's name, for messages.
    pub name: String,
    /// The front matter as it was read.
    pub text: String,
    /// At most one of each kind.
    pub entries: Vec<Entry>,
    pub questions: IndexMap<String, Question>,
    pub service: Option<Service>,
}

impl Workflow {
    /// Reads the file, and those of its questions.
    pub fn load(path: &Path) -> Result<Self> {
        let text = input::prose(path, MAX_WORKFLOW_BYTES)?;
        let folder = std::path::absolute(path)?;
        Self::read(&path.display().to_string(), &text, folder.parent())
    }

    /// Reads a Markdown workflow or plain YAML, and no other file.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        Self::read(name, text, None)
    }

    /// Errors start with `name:line:column`.
    fn read(name: &str, text: &str, folder: Option<&Path>) -> Result<Self> {
        let text = front_matter::find(name, text)?;
        let read = yaml::parse(text).and_then(|root| Self::from_yaml(&root, folder));
        let read = read.map_err(|error| anyhow!("{name}:{error}"))?;
        let workflow = Self { name: name.to_owned(), text: text.to_owned(), ..read };
        workflow.check_repos().map(|()| workflow)
    }

    fn from_yaml(root: &yaml::Node, folder: Option<&Path>) -> yaml::Result<Self> {
        let root = root.map().map_err(|_| {
            root.error(
                "expected YAML with an `enclaves` list; in Markdown, put it between two `---` lines",
            )
        })?;
        let entries = enclaves::read(root)?;
        let questions = root.read("questions", |node| questions::read(node, &entries, folder))?;
        let questions = questions.unwrap_or_default();
        let kinds = entries.iter().map(|entry| entry.kind().name());
        let askable: Vec<_> = kinds.chain(questions.keys().map(String::as_str)).collect();
        let service = root.read("service", |node| Service::read(node, &askable))?;
        Ok(Self { entries, questions, service, ..Self::default() })
    }

    /// The rules that relate one repository to others. They must hold again once patterns have
    /// been expanded.
    pub fn check_repos(&self) -> Result<()> {
        let (file, repos) = (&self.name, self.repos());
        let patterns = self.entries.iter().flat_map(|entry| &entry.patterns);
        let patterns = patterns.map(|(pattern, repo)| (pattern.to_string(), repo));
        let all: Vec<_> =
            repos.iter().map(|(name, repo)| (name.to_string(), *repo)).chain(patterns).collect();
        for (name, repo) in &all {
            let is_metered = |name: &&RepoName| {
                repos.get(*name).is_some_and(|repo| repo.sensitivity.is_metered())
            };
            if let Some(inner) = repo.contents.submodules.iter().find(is_metered) {
                bail!(
                    "{file}:1:1: {inner} is {}, and its content would leave in answers charged to \
                     {name}; remove it from `submodules`",
                    repos[inner].sensitivity
                );
            }
        }
        if self.service.is_none() {
            return Ok(());
        }
        let unmetered = all.iter().find(|(_, repo)| repo.budget().is_none());
        for (name, repo) in
            all.iter().filter(|(_, repo)| repo.budget().is_some_and(|bits| bits > 0))
        {
            ensure!(
                repo.cap.is_some(),
                "{file}:1:1: in a service every metered repository needs a `cap`, such as 64/30d, \
                 and {name} has none"
            );
            if let Some((free, _)) = unmetered {
                bail!(
                    "{file}:1:1: {free} is unmetered, so its enclaves could pass on for free the \
                     traces that those of {name} leave; give it a service of its own"
                );
            }
        }
        Ok(())
    }

    /// The keys that say what the primary agent may do, read apart so that a mistake in them stops no call.
    pub fn primary(&self) -> Result<Primary> {
        let own = std::env::var("GITHUB_REPOSITORY").ok().and_then(|repo| repo.parse().ok());
        let primary = yaml::parse(&self.text).and_then(|root| Primary::read(root.map()?, own));
        primary.map_err(|error| anyhow!("{}:{error}", self.name))
    }

    pub fn require_enclaves(&self) -> Result<()> {
        ensure!(
            !self.entries.is_empty(),
            "{}:1:1: there is no `enclaves` list; `pinhole init` prints one",
            self.name
        );
        Ok(())
    }

    pub fn require(&self, kind: Kind) -> Result<&Entry> {
        let entry = self.entries.iter().find(|entry| entry.kind() == kind);
        entry.ok_or_else(|| anyhow!("the workflow has no `{kind}` entry under `enclaves`"))
    }

    /// Every repository once, in the workflow's order.
    pub fn repos(&self) -> IndexMap<&RepoName, &Repo> {
        self.entries.iter().flat_map(|entry| &entry.repos).collect()
    }

    pub fn repo(&self, name: &RepoName) -> Option<&Repo> {
        self.entries.iter().find_map(|entry| entry.repos.get(name))
    }
}
