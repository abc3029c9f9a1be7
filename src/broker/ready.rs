//! What comes after the queue and before the clock starts: slots, the free check, and a look at
//! each snapshot.
//!
//! Guarantees that a call reaches admission only with a slot to run in and an undamaged snapshot,
//! so a fault of the host costs nothing. It runs once the call has the turn, so that calls in the
//! queue hold no copy of a root file system. Relies on the launcher to find its faults in
//! `prepare`.

use std::time::Duration;

use anyhow::{Context, Result};

use super::prepare::{Batch, Call, Ready, State};
use super::{Refusal, Run};
use crate::disclosure::{Kind, Sensitivity};
use crate::launch::Slot;
use crate::parallel;
use crate::stop::Stop;
use crate::workflow::Entry;

/// The least time that looking at metered snapshots is made to take.
const SHORTEST_LOOK: Duration = Duration::from_millis(10);

impl Run {
    /// Checks the host, engines and keys, and builds the root file systems.
    pub fn check_host(&self) -> Result<()> {
        self.workflow.entries.iter().try_for_each(|entry| {
            let classes = entry.repos.values().map(|repo| repo.sensitivity);
            self.slots(entry, classes.filter(|&class| class != Sensitivity::Sealed), 1).map(drop)
        })
    }

    /// Returns the slots that the batch will run in.
    pub(super) fn get_ready(&self, batch: &mut Batch, cancel: &Stop) -> Result<Vec<Slot>> {
        let Some(request) = batch.ready().next().map(|ready| ready.request.clone()) else {
            return Ok(Vec::new());
        };
        let entry = self.workflow.require(batch.kind)?;
        let classes: Vec<_> = batch.ready().map(|ready| ready.job.launch.sensitivity).collect();
        let jobs = batch.schedule.jobs;
        let check_script = || {
            let (has_passed, slots) = parallel::both(
                || request.kind == Kind::Agent || self.passes_at_once(&request, cancel),
                || self.slots(entry, classes.into_iter(), jobs),
            )?;
            let mut slots = slots?;
            let slot = slots.first_mut().context("no slot was prepared")?;
            let mistake =
                if has_passed { None } else { self.check_script(slot, &request, cancel)? };
            anyhow::Ok((slots, mistake))
        };
        let (verified, checked) = parallel::both(|| self.verify(batch), check_script)?;
        let ((slots, mistake), ()) = (checked?, verified?);
        match mistake {
            Some(mistake) => batch.refuse_ready(&mistake.into()),
            None => batch.each_ready(|call| slots[0].check(&call.job))?,
        }
        Ok(slots)
    }

    /// Replaces each snapshot that is damaged. The time that this takes shows how many files there
    /// are, so for a metered repository it is rounded up to a power of ten.
    fn verify(&self, batch: &mut Batch) -> Result<()> {
        let is_metered = batch.is_metered();
        let started = self.broker.clock.now();
        let verified = batch.each_ready(|call| {
            call.snapshot = self.broker.staging.verified(&call.snapshot)?;
            Ok(())
        });
        if is_metered {
            let took = self.broker.clock.now() - started;
            let mut steps = std::iter::successors(Some(SHORTEST_LOOK), |step| step.checked_mul(10));
            let rest = steps.find_map(|step| step.checked_sub(took)).unwrap_or_default();
            self.broker.clock.sleep(rest, None);
        }
        verified
    }

    pub(super) fn slots(
        &self,
        entry: &Entry,
        classes: impl Iterator<Item = Sensitivity>,
        jobs: usize,
    ) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        for (class, count) in slots_needed(classes, jobs) {
            slots.extend(self.broker.launcher.prepare(entry, class, count)?);
        }
        Ok(slots)
    }
}

/// Up to `jobs` slots for the unmetered among `classes`, and as many for the metered.
pub(super) fn slots_needed(
    classes: impl IntoIterator<Item = Sensitivity>,
    jobs: usize,
) -> Vec<(Sensitivity, usize)> {
    let (metered, unmetered): (Vec<_>, _) =
        classes.into_iter().partition(|class| class.is_metered());
    let needed = |alike: Vec<_>| Some((*alike.first()?, jobs.min(alike.len())));
    [unmetered, metered].into_iter().filter_map(needed).collect()
}

impl Batch {
    pub(super) fn refuse_ready(&mut self, refusal: &Refusal) {
        for call in self.calls.iter_mut().filter(|call| call.ready().is_some()) {
            call.state = State::Refused(refusal.clone());
        }
    }

    /// Does `work` for each call that is ready. In a sweep, a fault refuses only its own call.
    fn each_ready(&mut self, work: impl Fn(&mut Ready) -> Result<()> + Sync) -> Result<()> {
        let attempt = |call: &mut Call| {
            let State::Ready(ready) = &mut call.state else { return Ok(()) };
            work(ready).inspect_err(|fault| {
                call.state = State::Refused(Refusal::Fault(format!("{fault:#}")));
            })
        };
        let results =
            parallel::map(self.calls.iter_mut().collect(), parallel::NETWORK_THREADS, attempt);
        if self.is_sweep { Ok(()) } else { results.into_iter().collect() }
    }
}
