//! Reads a workflow file, in which the operator says what may be asked, into typed settings.
//!
//! Guarantees that under `enclaves`, `questions` and `service` every key is understood or refused,
//! so that no restriction there is lost to a typo. Relies on `serde-saphyr` to parse the YAML.

#![forbid(unsafe_code)]

mod agent;
mod argument;
mod bound;
mod credential;
mod enclaves;
pub mod engine;
mod expression;
mod front_matter;
mod github;
mod keys;
mod mcp_servers;
mod network;
mod primary;
mod questions;
mod repos;
mod scalars;
mod service;
mod settings;
#[cfg(test)]
mod tests;
pub mod yaml;

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use indexmap::IndexMap;

#[cfg(test)]
pub use agent::GithubTool;
pub use agent::{Agent, GithubReads, Integrity};
pub use argument::Argument;
pub use bound::Bound;
pub use credential::Credential;
pub use enclaves::Entry;
pub use expression::looks_secret;
pub use github::{GithubAccess, Reach};
pub use keys::{Key, Section, Treatment, Unserved};
pub use mcp_servers::{McpServer, Timeouts, Transport};
pub use network::{Network, Scheme};
pub use primary::Primary;
pub use questions::Question;
pub use repos::Repo;
pub use scalars::{NAME_RULE, is_name, names, names_in};
pub use service::{Caller, Service};
pub use settings::{Record, Settings, Sources};

use crate::disclosure::{Kind, Sensitivity};
use crate::input;
use crate::values::{RepoName, RepoPattern};

const MAX_WORKFLOW_BYTES: usize = 1 << 20;

/// The maps of gh-aw's that this module reads.
pub fn sections() -> Vec<&'static Section> {
    let others = [&network::NETWORK, &network::FIREWALL, &mcp_servers::SERVER, &mcp_servers::AUTH];
    [&settings::SECTIONS[..], &others, &github::sections(), &engine::sections()].concat()
}

/// What the operator allows.
#[derive(Clone, Debug, Default)]
pub struct Workflow {
    /// The file's name, for messages.
    pub name: String,
    /// The front matter as it was read.
    pub text: String,
    /// The Markdown after it.
    pub body: String,
    /// At most one of each kind.
    pub entries: Vec<Entry>,
    pub questions: IndexMap<String, Question>,
    pub service: Option<Service>,
}

impl Workflow {
    /// Reads the file, and those of its questions. Patterns are left for `catalog` to expand.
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
        let (whole, text) = (text, front_matter::find(name, text)?);
        let body = front_matter::after(text, whole).to_owned();
        let read = yaml::parse(text).and_then(|root| Self::from_yaml(&root, folder));
        let read = read.map_err(|error| anyhow!("{name}:{error}"))?;
        let workflow = Self { name: name.to_owned(), text: text.to_owned(), body, ..read };
        workflow.check_repos().map(|()| workflow)
    }

    fn from_yaml(root: &yaml::Node, folder: Option<&Path>) -> yaml::Result<Self> {
        let root = root.map().map_err(|_| {
            root.error(
                "expected YAML with an `enclaves` list; in Markdown, put it between two `---` lines",
            )
        })?;
        for key in ["enclaves", "questions", "service"] {
            root.read(key, yaml::Node::check_encoding)?;
        }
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
        let patterns = self.patterns().map(|(pattern, repo)| (pattern.to_string(), repo));
        let all: Vec<_> =
            repos.iter().map(|(name, repo)| (name.to_string(), *repo)).chain(patterns).collect();
        for (name, repo) in &all {
            let mut inner = repo.contents.submodules.iter();
            if let Some((inner, class)) = inner.find_map(|x| Some((x, self.metered_as(x)?))) {
                bail!(
                    "{file}:1:1: {inner} is {class}, and its content would leave in answers charged \
                     to {name}; remove it from `submodules`"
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

    /// The named questions, but for those that `questions-only` refuses.
    pub fn askable_questions(&self) -> impl Iterator<Item = (&String, &Question)> {
        let takes_own = |kind| self.require(kind).is_ok_and(|entry| !entry.questions_only);
        self.questions.iter().filter(move |(_, it)| !it.is_steered_by_asker() || takes_own(it.kind))
    }

    /// Every repository once, in the workflow's order.
    pub fn repos(&self) -> IndexMap<&RepoName, &Repo> {
        self.entries.iter().flat_map(|entry| &entry.repos).collect()
    }

    pub fn repo(&self, name: &RepoName) -> Option<&Repo> {
        self.entries.iter().find_map(|entry| entry.repos.get(name))
    }

    pub fn patterns(&self) -> impl Iterator<Item = &(RepoPattern, Repo)> {
        self.entries.iter().flat_map(|entry| &entry.patterns)
    }

    /// The rules for the exact name, or else those of every pattern that matches it.
    pub fn rules_for(&self, name: &RepoName) -> Vec<&Repo> {
        let matching = self.patterns().filter(|(pattern, _)| pattern.matches(name));
        self.repo(name)
            .map_or_else(|| matching.map(|(_, repo)| repo).collect(), |exact| vec![exact])
    }

    /// The repository's sensitivity, if that is metered or sealed. A pattern counts even for a
    /// repository that GitHub did not list, since another token may be able to read it.
    pub fn metered_as(&self, name: &RepoName) -> Option<Sensitivity> {
        let strictest = self.rules_for(name).iter().map(|repo| repo.sensitivity).max();
        strictest.filter(|sensitivity| sensitivity.is_metered())
    }
}
