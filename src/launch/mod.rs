//! Every way to run an enclave, in two steps.
//!
//! First a [`Launcher`] prepares a [`Slot`]: a place for one enclave at a time, with its root file
//! system. That happens off the clock, may fail, and costs nothing. Then the slot runs a [`Permit`].
//!
//! This module guarantees that an enclave sees a repository only in exchange for a permit, or in
//! the operator's own [`Trial`]: the free check sees an empty folder, a rehearsal only the asker's
//! files, and an enclave that waits for its call nothing. It relies on the ledger to make no permit
//! without a charge.

#![forbid(unsafe_code)]

mod agent;
mod ahead;
#[cfg(test)]
pub mod fake;
mod free_check;
mod job;
pub mod kubernetes;
pub mod memory_file;
mod native;
mod rehearsal;
mod subprocess;
mod trial;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

pub use agent::{Upstreams, check_credentials};
pub use job::Job;
pub use native::{Host, Native};
pub use rehearsal::{Rehearsal, Rehearsed};
pub use trial::Trial;

use crate::cause::{Cause, Verdict};
use crate::disclosure::{Request, Sensitivity};
use crate::event::Recorder;
use crate::rootfs::Inventory;
use crate::stop::Stop;
use crate::store::Permit;
use crate::workflow::Entry;

pub trait Launcher: Send + Sync {
    /// Makes `count` slots for the entry's enclaves, or says what the host lacks. It is called for
    /// every turn, so it must remember what is slow.
    fn prepare(&self, entry: &Entry, sensitivity: Sensitivity, count: usize) -> Result<Vec<Slot>>;

    /// Keeps slots in which an enclave waits for a script, for [`Launcher::prepare`] to hand out: as
    /// many of each class as are `wanted`, and one for the free check if `with_check`. Returns once
    /// they wait.
    fn start_ahead(
        &self,
        _: &Entry,
        _wanted: &[(Sensitivity, usize)],
        _with_check: bool,
    ) -> Result<()> {
        Ok(())
    }

    /// The slot that waits for a free check, if there is one. Its root has not been looked at since.
    fn take_checker(&self, _: &Entry) -> Option<Slot> {
        None
    }

    /// Refuses a request that this launcher cannot carry out as asked.
    fn accepts(&self, _: &Request) -> Result<(), String> {
        Ok(())
    }

    /// What the entry's root file system holds, if this launcher can see into it.
    fn inventory(&self, _: &Entry) -> Result<Option<Inventory>> {
        Ok(None)
    }

    /// Whether its slots can show what an enclave printed, as a rehearsal needs.
    fn can_rehearse(&self) -> bool {
        false
    }

    /// How long a slot is busy with an enclave that runs until its timeout.
    fn longest(&self, timeout: Duration) -> Duration {
        timeout
    }
}

/// A place for one enclave at a time. It serves either metered or unmetered repositories.
pub struct Slot {
    metered: bool,
    /// Names the root file system, for the bundle's manifest.
    root: String,
    runner: Box<dyn Runner>,
}

/// The part of a slot that each launcher supplies. It is private, so that nothing outside this
/// module can run a job without showing a permit.
trait Runner: Send + Sync {
    /// See [`Slot::check`].
    fn check(&self, _: &Job) -> Result<()> {
        Ok(())
    }

    /// A directory whose folders can be mounted in this slot's enclaves.
    fn storage(&self) -> &Path;

    /// An error is a failure of the launcher, and not of the enclave.
    fn run(&mut self, job: &Job, recorder: &Recorder, stop: &Stop) -> Result<Verdict>;

    /// Like [`Runner::run`], but also returns what the enclave printed.
    fn rehearse(&mut self, _: &Job, _: &Stop) -> Result<Rehearsed> {
        bail!("this launcher offers no rehearsal")
    }
}

impl Slot {
    fn new(sensitivity: Sensitivity, root: String, runner: impl Runner + 'static) -> Self {
        Self { metered: sensitivity.is_metered(), root, runner: Box::new(runner) }
    }

    pub fn is_metered(&self) -> bool {
        self.metered
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    /// Finds, before the charge, what would keep this job from using all that its entry promises.
    pub fn check(&self, job: &Job) -> Result<()> {
        self.runner.check(job)
    }

    /// Returns when the enclave is gone, or soon after `stop` is raised. An answer has been through
    /// the validator in this process.
    pub fn run(&mut self, permit: Permit, job: &Job, recorder: &Recorder, stop: &Stop) -> Verdict {
        if *permit.repo() != job.repo || permit.is_metered() != self.metered {
            return Err(Cause::Launcher("the permit is for another job or slot".into()));
        }
        self.run_unchecked(job, recorder, stop)
    }

    fn run_unchecked(&mut self, job: &Job, recorder: &Recorder, stop: &Stop) -> Verdict {
        let ran = self.runner.run(job, recorder, stop);
        ran.unwrap_or_else(|fault| Err(Cause::Launcher(format!("{fault:#}"))))
    }
}
