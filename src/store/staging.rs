//! Gets the snapshot that a call needs: from the disk if it is there, else from the repository's
//! source. To *refresh* a repository is to ask its source for the present commit, and stage that.
//!
//! No method's cost depends on how many other repositories there are, except [`Staging::prune`].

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

    /// Stages the commit that the source is at now, and returns it. If that is a new one, the
    /// repository's older snapshots are removed, unless a run may still need them.
    pub fn refresh(&self, repo: &RepoName, contents: &Contents) -> Result<String> {
        Ok(self.stage_newest(repo, contents, Check::Finished)?.commit)
    }

    /// As [`Staging::refresh`] and then [`Staging::verified`], for a command that has no run.
    pub fn current(&self, repo: &RepoName, contents: &Contents) -> Result<Snapshot> {
        self.stage_newest(repo, contents, Check::Intact)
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

    /// The repository at `commit`, for a run. The source is looked at only if that is not staged.
    pub fn at(&self, repo: &RepoName, contents: &Contents, commit: &str) -> Result<Snapshot> {
        let snapshot = self.find_or_stage(Key { repo, contents, commit }, Check::Finished)?;
        snapshot.record_use().map(|()| snapshot)
    }

    /// Whether [`Staging::at`] would find the snapshot on the disk.
    pub fn has(&self, repo: &RepoName, contents: &Contents, commit: &str) -> bool {
        self.snapshots.is_finished(Key { repo, contents, commit })
    }

    /// Checks every file of `snapshot` against its seal, and stages the same commit at the same
    /// path again if one is damaged. This takes time in proportion to the number of files.
    pub fn verified(&self, snapshot: &Snapshot) -> Result<Snapshot> {
        let Snapshot { repo, contents, commit, .. } = snapshot;
        self.find_or_stage(Key { repo, contents, commit }, Check::Intact)
            .with_context(|| format!("cannot replace the damaged snapshot of {repo}"))
    }

    /// Lets go of the newest snapshot of each repository that `is_served` rejects, such as one
    /// that has left the workflow. It can then be pruned.
    pub fn retain(&self, is_served: impl Fn(&RepoName) -> bool) {
        lock(&self.newest).retain(|repo, _| is_served(repo));
    }

    /// Removes every snapshot, except those that a live process holds, those of a commit in `keep`,
    /// and those that a refresh within the last day found to be the newest. Returns how many went.
    pub fn prune(&self, keep: &HashSet<(RepoName, String)>) -> Result<usize> {
        self.snapshots.prune(keep)
    }

    fn stage_newest(&self, repo: &RepoName, contents: &Contents, check: Check) -> Result<Snapshot> {
        let commit = self.resolve(repo)?;
        let key = Key { repo, contents, commit: &commit };
        let snapshot = self.find_or_stage(key, check)?;
        let has_moved = self.snapshots.newest(repo, contents).as_ref() != Some(&commit);
        self.snapshots.set_newest(key)?;
        lock(&self.newest).insert(repo.clone(), snapshot.clone());
        if has_moved && let Err(error) = self.snapshots.prune_superseded(repo) {
            tracing::warn!("an old snapshot of {repo} was left behind: {error:#}");
        }
        Ok(snapshot)
    }

    fn find_or_stage(&self, key: Key, check: Check) -> Result<Snapshot> {
        self.snapshots.find_or_make(key, check, |root, scratch| {
            export::write(&self.sources, key, root, scratch)
        })
    }
}
