//! Stages, in the background, the snapshots that a service's runs turn out to lack.
//!
//! A run keeps its commit. So it needs a snapshot that no refresh makes when a reload changes what
//! snapshots hold, or when its own was pruned while it was idle. This guarantees that no call waits
//! for one, and that they are fetched one at a time however many calls ask.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Broker;
use crate::parallel::lock;
use crate::values::{Contents, RepoName};

/// A thread works on the first, for as long as there is one.
pub type Backlog = Mutex<VecDeque<(RepoName, Contents, String)>>;

impl Broker {
    pub(super) fn stage_later(
        self: &Arc<Self>,
        repo: &RepoName,
        contents: &Contents,
        commit: &str,
    ) -> Result<()> {
        let wanted = (repo.clone(), contents.clone(), commit.to_owned());
        let mut backlog = lock(&self.backlog);
        if backlog.is_empty() {
            let broker = Arc::clone(self);
            std::thread::Builder::new().spawn(move || broker.work_off_backlog())?;
        }
        if !backlog.contains(&wanted) {
            backlog.push_back(wanted);
        }
        Ok(())
    }

    fn work_off_backlog(&self) {
        let mut backlog = lock(&self.backlog);
        while let Some((repo, contents, commit)) = backlog.front().cloned() {
            drop(backlog);
            if let Err(fault) = self.staging.at(&repo, &contents, &commit) {
                tracing::warn!("cannot stage {repo} at {commit}: {fault:#}");
            }
            backlog = lock(&self.backlog);
            backlog.pop_front();
        }
    }
}
