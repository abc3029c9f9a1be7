//! Which snapshot a call sees.
//!
//! Guarantees that a run keeps each repository at the commit that it first used, and that a
//! repository which is metered in the run is never filled in as a submodule. Relies on the ledger
//! to remember both.

use anyhow::{Context, Result, bail, ensure};

use super::Run;
use crate::disclosure::Sensitivity;
use crate::parallel::{self, lock};
use crate::store::{Account, Snapshot};
use crate::values::{Contents, RepoName};
use crate::workflow::Repo;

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
        lock(&self.broker.ledger).view(&self.id).account(repo, self.listed(repo)?)
    }

    pub(super) fn listed(&self, repo: &RepoName) -> Result<&Repo> {
        self.workflow.repo(repo).with_context(|| format!("{repo} is not in the workflow"))
    }

    pub(super) fn snapshot(&self, repo: &RepoName) -> Result<Snapshot> {
        let contents = &self.listed(repo)?.contents;
        let staged = self
            .check_submodules(contents)
            .and_then(|()| self.commit(repo, contents))
            .and_then(|commit| self.snapshot_at(repo, contents, &commit));
        staged.with_context(|| format!("cannot stage {repo}"))
    }

    /// In a service, a call that staged would keep every other caller waiting.
    fn snapshot_at(&self, repo: &RepoName, contents: &Contents, commit: &str) -> Result<Snapshot> {
        if self.caller.is_some() && !self.broker.staging.has(repo, contents, commit) {
            self.broker.stage_later(repo, contents, commit)?;
            bail!("run {} must wait until {commit} has been staged in the background", self.id);
        }
        self.broker.staging.at(repo, contents, commit)
    }

    /// A workflow may not list a metered repository as a submodule, but an earlier workflow may
    /// have made one metered for the rest of this run.
    fn check_submodules(&self, contents: &Contents) -> Result<()> {
        for name in &contents.submodules {
            let unmetered = Repo::from(Sensitivity::Public);
            let held = lock(&self.broker.ledger).view(&self.id).account(name, &unmetered)?;
            ensure!(
                !held.sensitivity.is_metered(),
                "{name} is {} in run {}, so it cannot be filled in as a submodule",
                held.sensitivity,
                self.id
            );
        }
        Ok(())
    }

    fn commit(&self, repo: &RepoName, contents: &Contents) -> Result<String> {
        let staging = &self.broker.staging;
        // A service looks at sources only in the background, where no caller can time it.
        let may_look = self.caller.is_none();
        let is_first_use = may_look && lock(&self.broker.looked_at).insert(repo.clone());
        let account = self.account(repo)?;
        let Some(pinned) = account.commit.clone() else {
            let newest = match staging.newest(repo) {
                Some(newest) => newest,
                None if may_look => staging.refresh(repo, contents)?,
                None => bail!("no refresh of it has succeeded yet"),
            };
            return lock(&self.broker.ledger).pin(&self.id, &account, &newest);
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
