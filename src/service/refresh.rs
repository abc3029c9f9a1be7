//! Staging for a service: at start, after a reload, and every `refresh`, but never for a call.

use std::fs;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::broker::Broker;
use crate::values::RepoName;
use crate::workflow::{Repo, Workflow};
use crate::{catalog, parallel};

/// Each run has a lock file, which is written at every turn.
const LOCK_FILE_IS_IDLE: Duration = Duration::from_secs(2 * 24 * 3600);

/// Its thread ends when it is dropped.
pub struct Refresher(mpsc::Sender<Arc<Workflow>>);

impl Refresher {
    pub fn start(broker: Arc<Broker>, mut workflow: Arc<Workflow>) -> Result<Self> {
        let (sender, reloads) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            let mut last = Instant::now();
            loop {
                if let Err(fault) = tidy(&broker, &workflow) {
                    tracing::warn!("cannot remove what no run needs: {fault:#}");
                }
                let every = workflow.service.as_ref().map_or(Duration::MAX, |it| it.refresh);
                match reloads.recv_timeout(every.saturating_sub(last.elapsed())) {
                    Ok(reloaded) => workflow = reloaded,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        let started = Instant::now();
                        let skipped = catalog::unconfirmed(&broker.staging.sources, &workflow);
                        stage(&broker, &workflow, |name, _| !skipped.contains(name));
                        tracing::debug!("refreshed in {} ms", started.elapsed().as_millis());
                        last = Instant::now();
                    }
                }
            }
        })?;
        Ok(Self(sender))
    }

    pub fn switch_to(&self, workflow: Arc<Workflow>) {
        drop(self.0.send(workflow));
    }
}

/// A source that is down stops the start only if its repository has never been staged.
pub fn stage_at_start(broker: &Broker, workflow: &Workflow) -> Result<()> {
    let missing = stage(broker, workflow, |_, _| true);
    ensure!(missing == 0, "{missing} of the repositories could not be staged");
    Ok(())
}

/// Stages the repositories that a reload has added or changed, and those that still lack a snapshot.
pub fn stage_changes(broker: &Broker, old: &Workflow, new: &Workflow) {
    stage(broker, new, |name, repo| {
        let is_same = old.repo(name).is_some_and(|before| before.contents == repo.contents);
        !is_same || broker.staging.newest(name).is_none()
    });
}

/// Logs each failure, and returns how many of the chosen repositories are left with no snapshot.
fn stage(
    broker: &Broker,
    workflow: &Workflow,
    is_chosen: impl Fn(&RepoName, &Repo) -> bool,
) -> usize {
    let (staging, mut repos) = (&broker.staging, workflow.repos());
    repos.retain(|name, repo| !repo.is_sealed() && is_chosen(name, repo));
    let names: Vec<RepoName> = repos.keys().copied().cloned().collect();
    let has_snapshot = parallel::each_repo(&names, |name| {
        let contents = &repos[name].contents;
        let Err(fault) = staging.refresh(name, contents) else { return true };
        let old = staging.newest(name).or_else(|| staging.last_staged(name, contents));
        match &old {
            Some(commit) => {
                tracing::warn!("cannot refresh {name}, so it stays at {commit}: {fault:#}")
            }
            None => tracing::warn!("cannot stage {name}: {fault:#}"),
        }
        old.is_some()
    });
    has_snapshot.into_iter().filter(|has| !has).count()
}

/// Removes the snapshots and lock files of runs that are over.
fn tidy(broker: &Broker, workflow: &Workflow) -> Result<()> {
    broker.staging.retain(|name| workflow.repo(name).is_some_and(|repo| !repo.is_sealed()));
    broker.staging.prune(&broker.with_ledger(|ledger| ledger.commits_in_use())?)?;
    for file in fs::read_dir(broker.state.folder("turns")?)? {
        let file = file?;
        if file.metadata()?.modified()?.elapsed().is_ok_and(|age| age > LOCK_FILE_IS_IDLE) {
            fs::remove_file(file.path())?;
        }
    }
    Ok(())
}
