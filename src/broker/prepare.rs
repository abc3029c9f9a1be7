//! Everything that comes before a turn's clock starts. A fault here costs nothing.

use anyhow::Result;
use serde_json::Value;

use super::pricing::check_class;
use super::schedule::Schedule;
use super::{Refusal, Run, check_request};
use crate::disclosure::{Kind, Request, Sensitivity, Terms};
use crate::launch::{Job, Slot};
use crate::parallel;
use crate::store::Snapshot;
use crate::values::RepoName;
use crate::workflow::Entry;

/// The calls of one turn: a single one, or one for each repository of a sweep.
pub struct Batch {
    pub kind: Kind,
    pub calls: Vec<Call>,
    pub schedule: Schedule,
    /// In a sweep, a fault with one repository is a refusal, and does not stop the others.
    is_sweep: bool,
}

pub struct Call {
    /// `None` if the request names none of the workflow's.
    pub repo: Option<RepoName>,
    pub ready: Result<Ready, Refusal>,
}

/// A valid request with its snapshot staged. Only the ledger can still refuse it.
pub struct Ready {
    pub request: Request,
    pub job: Job,
    pub snapshot: Snapshot,
}

impl Batch {
    pub fn ready(&self) -> impl Iterator<Item = &Ready> {
        self.calls.iter().flat_map(|call| &call.ready)
    }

    /// All calls of a batch have the same terms.
    pub fn terms(&self) -> Terms {
        self.ready().next().map(|ready| ready.request.terms.clone()).unwrap_or_default()
    }
}

impl Run {
    /// Checks the host, engines and keys, and builds the root file systems.
    pub fn check_host(&self) -> Result<()> {
        self.workflow.entries.iter().try_for_each(|entry| {
            let classes = entry.repos.values().map(|repo| repo.sensitivity);
            self.slots(entry, classes.filter(|&class| class != Sensitivity::Sealed), 1).map(drop)
        })
    }

    pub(super) fn prepare_call(&self, kind: Kind, request: Result<Value, String>) -> Result<Batch> {
        let named =
            request.as_ref().ok().and_then(|request| request["privateRepo"].as_str()?.parse().ok());
        let repo = named.filter(|repo: &RepoName| self.workflow.repo(repo).is_some());
        let accounting = self.broker.pricing.accounting;
        let ready = match request.and_then(|request| Request::parse(&request, kind, accounting)) {
            Ok(request) => self.prepare(request)?,
            Err(reason) => Err(reason.into()),
        };
        let schedule = Schedule::new(1, self.longest(kind), false);
        Ok(Batch { kind, calls: vec![Call { repo, ready }], schedule, is_sweep: false })
    }

    pub(super) fn prepare_sweep(
        &self,
        entry: &Entry,
        request: &Request,
        schedule: Schedule,
    ) -> Batch {
        let repos: Vec<_> = entry.repos.keys().cloned().collect();
        let calls = parallel::each_repo(&repos, |repo| {
            let ready = self.prepare(Request { repo: repo.to_string(), ..request.clone() });
            let ready = ready.unwrap_or_else(|fault| Err(Refusal::Fault(format!("{fault:#}"))));
            Call { repo: Some(repo.clone()), ready }
        });
        Batch { kind: request.kind, calls, schedule, is_sweep: true }
    }

    /// The outer error is a fault.
    fn prepare(&self, request: Request) -> Result<Result<Ready, Refusal>> {
        let checked = check_request(&self.workflow, &request)
            .and_then(|checked| self.broker.launcher.accepts(&request).map(|()| checked));
        let (entry, repo) = match checked {
            Ok(checked) => checked,
            Err(reason) => return Ok(Err(reason.into())),
        };
        // The run may hold the repository to a stricter class than this workflow does.
        let sensitivity = self.account(&repo)?.sensitivity;
        if let Err(reason) = check_class(&repo, sensitivity, &request.schema) {
            return Ok(Err(reason.into()));
        }
        let snapshot = self.snapshot(&repo)?;
        let job = Job::new(entry, repo, sensitivity, &request, &snapshot);
        Ok(Ok(Ready { request, job, snapshot }))
    }

    /// Gets the slots that the batch will run in. This waits for the turn, so that calls in the
    /// queue hold no copy of a root file system.
    pub(super) fn prepare_slots(&self, batch: &mut Batch) -> Result<Vec<Slot>> {
        let Ok(entry) = self.workflow.require(batch.kind) else { return Ok(Vec::new()) };
        let classes = batch.ready().map(|ready| ready.job.launch.sensitivity);
        let slots = self.slots(entry, classes, batch.schedule.jobs)?;
        let check = |call: &mut Call| {
            let (Ok(ready), Some(slot)) = (&call.ready, slots.first()) else { return Ok(()) };
            slot.check(&ready.job).inspect_err(|fault| {
                call.ready = Err(Refusal::Fault(format!("{fault:#}")));
            })
        };
        let checked =
            parallel::map(batch.calls.iter_mut().collect(), parallel::NETWORK_THREADS, check);
        if !batch.is_sweep {
            checked.into_iter().collect::<Result<()>>()?;
        }
        Ok(slots)
    }

    /// Up to `jobs` slots for the metered among `classes`, and as many for the unmetered.
    fn slots(
        &self,
        entry: &Entry,
        classes: impl Iterator<Item = Sensitivity>,
        jobs: usize,
    ) -> Result<Vec<Slot>> {
        let (metered, unmetered): (Vec<_>, _) = classes.partition(|class| class.is_metered());
        let mut slots = Vec::new();
        for alike in [unmetered, metered].iter().filter(|alike| !alike.is_empty()) {
            slots.extend(self.broker.launcher.prepare(entry, alike[0], jobs.min(alike.len()))?);
        }
        Ok(slots)
    }
}
