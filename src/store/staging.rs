//! Gets the snapshot that a call needs: from the disk if it is there, else from the repository's
//! source.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};

use super::snapshots::{Check, Key};
use super::{Snapshot, Snapshots, Sources, export};
use crate::parallel::lock;
use crate::values::{Contents, RepoName};

pub struct Staging {
    pub sources: Sources,
    pub snapshots: Snapshots,
    /// What a new run of this process gets. Keeping the snapshot here also keeps it on the disk.
    newest: Mutex<HashMap<RepoName, Snapshot>>,
}

impl Staging {
    pub fn new(sources: Sources, snapshots: Snapshots) -> Self {
        Self { sources, snapshots, newest: Mutex::default() }
    }

    /// Asks the source which commit it is at, and stages nothing.
    pub fn resolve(&self, repo: &RepoName) -> Result<String> {
        export::resolve(&self.sources, repo)
    }

    /// Stages the commit that the source is at now, and returns it.
    pub fn refresh(&self, repo: &RepoName, contents: &Contents) -> Result<String> {
        let commit = self.resolve(repo)?;
        let key = Key { repo, contents, commit: &commit };
        let snapshot = self.find_or_stage(key, Check::Finished)?;
        self.snapshots.mark_newest(key)?;
        lock(&self.newest).insert(repo.clone(), snapshot);
        Ok(commit)
    }

    /// The commit of the last [`Staging::refresh`] or [`Staging::last_staged`] that succeeded.
    pub fn newest(&self, repo: &RepoName) -> Option<String> {
        lock(&self.newest).get(repo).map(|snapshot| snapshot.commit.clone())
    }

    /// For when a refresh fails: the commit of the last one that succeeded in any process, if its
    /// snapshot is on the disk and intact. The source is never looked at.
    pub fn last_staged(&self, repo: &RepoName, contents: &Contents) -> Option<String> {
        let commit = self.snapshots.newest(repo, contents)?;
        let key = Key { repo, contents, commit: &commit };
        let found = self.snapshots.find_or_make(key, Check::Intact, |_, _| bail!("it is gone"));
        lock(&self.newest).insert(repo.clone(), found.ok()?);
        Some(commit)
    }

    /// The repository at `commit`. The source is looked at only if that is not staged yet.
    pub fn at(&self, repo: &RepoName, contents: &Contents, commit: &str) -> Result<Snapshot> {
        self.find_or_stage(Key { repo, contents, commit }, Check::Finished)
    }

    /// Checks every file of `snapshot` against its seal, and stages the same commit at the same
    /// path again if one is damaged. This takes time in proportion to the number of files.
    pub fn verified(&self, snapshot: &Snapshot) -> Result<Snapshot> {
        let Snapshot { repo, contents, commit, .. } = snapshot;
        self.find_or_stage(Key { repo, contents, commit }, Check::Intact)
            .with_context(|| format!("cannot replace the damaged snapshot of {repo}"))
    }

    /// Removes every snapshot that is not its repository's newest, not of a commit in `keep`, and
    /// not in use by any live process. Returns how many that was.
    pub fn prune(&self, keep: &HashSet<(RepoName, String)>) -> Result<usize> {
        self.snapshots.prune(keep)
    }

    fn find_or_stage(&self, key: Key, check: Check) -> Result<Snapshot> {
        self.snapshots.find_or_make(key, check, |root, scratch| {
            export::write(&self.sources, key, root, scratch)
        })
    }
}
