//! Loads a workflow together with what GitHub knows of its repositories: which ones a pattern
//! matches, and the ID of each.
//!
//! Guarantees that patterns are never expanded from a partial list, and that the ledger has each ID
//! before anything can be charged under the workflow. Relies on GitHub to keep a repository's ID
//! through renames and transfers.

#![forbid(unsafe_code)]

mod directory;
mod expand;
mod history;
mod recheck;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;

pub use self::history::recorded_ids;
pub use self::recheck::unconfirmed;

use self::directory::Directory;
use self::history::History;
use crate::github::Ids;
use crate::parallel::lock;
use crate::store::Sources;
use crate::workflow::Workflow;

/// The longest wait for an ID that the workflow can do without.
const BRIEFLY: Duration = Duration::from_secs(3);

/// A service keeps one, and can then load its workflow again while GitHub is down.
pub struct Catalog {
    sources: Sources,
    directory: Mutex<Directory>,
    history: History,
}

impl Catalog {
    /// `state` is the operator's `--state`.
    pub fn new(sources: Sources, state: Option<PathBuf>) -> Self {
        let directory = Mutex::new(Directory::new(sources.server().clone()));
        Self { sources, directory, history: History { state } }
    }

    /// Reads the file, expands its patterns, and records each repository's ID in the ledger. It
    /// blocks while it asks GitHub, so it may not be called from an async task.
    pub fn load(&self, path: &Path) -> Result<Workflow> {
        let mut workflow = Workflow::load(path)?;
        let has_patterns = workflow.patterns().next().is_some();
        let ids = if has_patterns { self.expand(&mut workflow)? } else { self.identify(&workflow) };
        self.history.record(&ids)?;
        for (name, repo) in workflow.entries.iter_mut().flat_map(|entry| &mut entry.repos) {
            repo.id = ids.get(name).copied();
        }
        Ok(workflow)
    }

    /// The same workflow, for a command that charges nothing. It records no ID, and asks GitHub
    /// only if there are patterns.
    pub fn preview(&self, path: &Path) -> Result<Workflow> {
        let mut workflow = Workflow::load(path)?;
        if workflow.patterns().next().is_some() {
            self.expand(&mut workflow)?;
        }
        Ok(workflow)
    }

    /// Returns the IDs of the repositories that the workflow has afterwards.
    fn expand(&self, workflow: &mut Workflow) -> Result<Ids> {
        let mut directory = lock(&self.directory);
        let owners: BTreeSet<_> = workflow.patterns().map(|(pattern, _)| pattern.owner()).collect();
        let mut listed = Ids::new();
        for owner in owners {
            listed.extend(directory.list(owner)?);
        }
        // An exact name that is in no list may be an earlier name of a repository that is.
        let mut unlisted: Vec<_> = workflow.repos().into_keys().cloned().collect();
        unlisted.retain(|name| !listed.contains_key(name));
        directory.look_up(&unlisted, None)?;
        let mut names = self.history.names(&listed)?;
        for (name, id) in unlisted.iter().filter_map(|name| Some((name, directory.id(name)?))) {
            names.entry(id).or_default().insert(name.clone());
        }
        expand::expand(workflow, &listed, &names)?;
        let repos = workflow.repos().into_keys();
        Ok(repos.filter_map(|name| Some((name.clone(), directory.id(name)?))).collect())
    }

    /// The IDs for a workflow without patterns. That needs only git, so it goes without an ID that
    /// GitHub's API does not give, and says nothing to GitHub about a source that is elsewhere.
    fn identify(&self, workflow: &Workflow) -> Ids {
        let staged = workflow.repos().into_iter().filter(|(_, repo)| !repo.is_sealed());
        let on_github = |(name, repo)| Some((name, repo, self.sources.name_on_github(name)?));
        let repos: Vec<_> = staged.filter_map(on_github).collect();
        let sources: Vec<_> = repos.iter().map(|(.., source)| source.clone()).collect();
        let mut directory = lock(&self.directory);
        if let Err(fault) = directory.look_up(&sources, Some(BRIEFLY)) {
            tracing::debug!("{fault:#}");
        }
        let at_risk = repos
            .iter()
            .find(|(_, repo, source)| repo.cap.is_some() && directory.id(source).is_none());
        if let Some((name, ..)) = at_risk {
            tracing::warn!("GitHub's API gave no ID for {name}, so a rename could refill its cap");
        }
        let ids =
            repos.into_iter().map(|(name, _, source)| Some((name.clone(), directory.id(&source)?)));
        ids.flatten().collect()
    }
}
