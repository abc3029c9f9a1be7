//! The operator's own way to run an enclave, for `try` and `replay`.
//!
//! A trial needs no permit, since the operator can read the repository anyway. It is no
//! [`Launcher`], so a broker cannot be given one, and all that it learns goes to this terminal. It
//! relies on `cli` to be its only user, which a test of the imports checks.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Host, Job, Launcher, Native, Upstreams};
use crate::cause::{Cause, Verdict};
use crate::disclosure::Rejection;
use crate::event::Recorder;
use crate::stop::Stop;
use crate::store::State;
use crate::workflow::Entry;

pub struct Trial(Native);

impl Trial {
    pub fn new(state: Arc<State>, host: Host, upstreams: Upstreams) -> Self {
        let mut native = Native::new(state, Host { allow_unlimited: true, ..host }, upstreams);
        native.show_stderr = true;
        Self(native)
    }

    /// For many free checks in a row, each of whose shims would repeat its warnings about the host.
    pub fn without_stderr(mut self) -> Self {
        self.0.show_stderr = false;
        self
    }

    /// The free check. Returns what to change, if anything.
    pub fn check_script(&self, entry: &Entry, script: &str) -> Result<Option<String>> {
        let class = entry.repos.values().map(|repo| repo.sensitivity).max().unwrap_or_default();
        let mut slot = self.0.prepare(entry, class, 1)?.pop().context("no slot was prepared")?;
        let Some(mistake) = slot.check_script(script, &Stop::new()?)? else { return Ok(None) };
        Ok(Some(mistake.explain(self.0.inventory(entry)?.as_ref())))
    }

    /// Runs a job at once, stops it after `cutoff`, and shows the operator everything.
    pub fn run(&self, entry: &Entry, job: &Job, cutoff: Duration) -> Result<Verdict> {
        let slots = self.0.prepare(entry, job.launch.sensitivity, 1);
        let mut slot = slots?.pop().context("no slot was prepared")?;
        let show = Recorder::new(|event| tracing::info!("{} {}", event.boundary, event.detail));
        let stop = Stop::new()?;
        let timer = stop.clone();
        std::thread::spawn(move || {
            timer.wait(cutoff);
            timer.raise();
        });
        Ok(slot.run_unchecked(job, &show, &stop).inspect_err(|cause| {
            tracing::info!("cause: {cause}");
            if job.agent.is_none() && *cause == Cause::Rejected(Rejection::NotJson) {
                tracing::info!(
                    "print one answer with print(json.dumps(…)), and the rest to standard error"
                );
            }
        }))
    }
}
