//! Which snapshot a call sees. A run keeps each repository at the commit that it first used.

use anyhow::{Context, Result};

use super::Run;
use crate::disclosure::Sensitivity;
use crate::parallel::{self, lock};
use crate::store::{Account, Snapshot};
use crate::values::{Contents, RepoName};

impl Run {
    /// Stages every repository that is not sealed, and tells the operator of each fault at once.
    /// Returns whether there was none.
    pub fn stage_all(&self) -> bool {
        let repos: Vec<_> = self.workflow.repos().into_keys().cloned().collect();
        let stage = |repo: &RepoName| match self.account(repo)?.sensitivity {
            Sensitivity::Sealed => Ok(()),
            _ => self.snapshot(repo).map(drop),
        };
        let staged =
            |repo: &_| stage(repo).inspect_err(|fault| tracing::warn!("{fault:#}")).is_ok();
        !parallel::each_repo(&repos, staged).contains(&false)
    }

    pub(super) fn account(&self, repo: &RepoName) -> Result<Account> {
        lock(&self.broker.ledger).view(&self.id).account(repo)
    }

    pub(super) fn snapshot(&self, repo: &RepoName) -> Result<Snapshot> {
        let contents = &self.workflow.repo(repo).context("it is not in the workflow")?.contents;
        let staged = self
            .commit(repo, contents)
            .and_then(|commit| self.broker.staging.at(repo, contents, &commit));
        staged.with_context(|| format!("cannot stage {repo}"))
    }

    fn commit(&self, repo: &RepoName, contents: &Contents) -> Result<String> {
        let staging = &self.broker.staging;
        let is_first_use = lock(&self.broker.looked_at).insert(repo.clone());
        let Some(pinned) = self.account(repo)?.commit else {
            let newest =
                staging.newest(repo).map_or_else(|| staging.refresh(repo, contents), Ok)?;
            return lock(&self.broker.ledger).pin(&self.id, repo, &newest);
        };
        if is_first_use && staging.resolve(repo).is_ok_and(|newest| newest != pinned) {
            let held = self.about_run(&format!("holds it at {pinned}"))?;
            tracing::warn!("{repo} has moved on, but {held}");
        }
        Ok(pinned)
    }

    /// Tells the operator which run has come to `state`, and how to get another.
    pub(super) fn about_run(&self, state: &str) -> Result<String> {
        let started = lock(&self.broker.ledger).view(&self.id).started()?;
        let age = jiff::Timestamp::now().duration_since(started);
        let age = indicatif::HumanDuration(age.unsigned_abs());
        Ok(format!("run {}, started {age} ago, {state}; --run ID starts another", self.id))
    }
}
