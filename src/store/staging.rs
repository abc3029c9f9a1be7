//! Where each repository comes from, and the snapshot of it that a new run gets.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::Result;

use super::{Snapshot, Snapshots, Sources};
use crate::parallel::lock;
use crate::values::{Contents, RepoName};

pub struct Staging {
    pub sources: Sources,
    pub snapshots: Snapshots,
    /// The newest commit of each repository that this process has staged.
    newest: Mutex<HashMap<RepoName, String>>,
}

impl Staging {
    pub fn new(sources: Sources, snapshots: Snapshots) -> Self {
        Self { sources, snapshots, newest: Mutex::default() }
    }

    /// Asks the source which commit it is at, and stages nothing.
    pub fn resolve(&self, repo: &RepoName) -> Result<String> {
        Snapshots::resolve(&self.sources.of(repo)?)
    }

    /// Stages the commit that the source is at now, and returns it.
    pub fn refresh(&self, repo: &RepoName, contents: &Contents) -> Result<String> {
        supported(contents)?;
        let commit = self.snapshots.stage_newest(repo, &self.sources.of(repo)?)?.commit;
        lock(&self.newest).insert(repo.clone(), commit.clone());
        Ok(commit)
    }

    /// The commit of the last [`Staging::refresh`] that succeeded.
    pub fn newest(&self, repo: &RepoName) -> Option<String> {
        lock(&self.newest).get(repo).cloned()
    }

    /// The repository at `commit`. The source is looked at only if that is not staged yet.
    pub fn at(&self, repo: &RepoName, contents: &Contents, commit: &str) -> Result<Snapshot> {
        supported(contents)?;
        self.snapshots.find_or_stage(repo, &self.sources, commit)
    }
}

fn supported(contents: &Contents) -> Result<()> {
    anyhow::ensure!(*contents == Contents::default(), "only the committed files can be staged");
    Ok(())
}
