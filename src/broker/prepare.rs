//! From what was asked to a batch of calls with their snapshots.
//!
//! Guarantees that a call is ready only if its request is valid and its snapshot is staged, and
//! that a sealed repository is never staged. All this comes before the queue, so a fault here costs
//! nothing. Relies on `request` for the rules, and on `snapshot` for the commit.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::pricing::check_class;
use super::request::check_author;
use super::schedule::Schedule;
use super::{Asked, Form, Refusal, Run, Sweep, check_request, read_request};
use crate::disclosure::{Kind, Reply, Request, Terms};
use crate::launch::Job;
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
    pub is_sweep: bool,
}

pub struct Call {
    /// `None` if the request names none of the workflow's.
    pub repo: Option<RepoName>,
    /// Present if the call got as far as its snapshot.
    pub commit: Option<String>,
    pub state: State,
}

pub enum State {
    Ready(Box<Ready>),
    Refused(Refusal),
    /// A service has answered the same request before.
    Kept(Reply),
}

/// A valid request with its snapshot staged.
pub struct Ready {
    pub request: Request,
    pub job: Job,
    pub snapshot: Snapshot,
}

impl Batch {
    pub fn ready(&self) -> impl Iterator<Item = &Ready> {
        self.calls.iter().filter_map(Call::ready)
    }

    /// Whether any call that may still launch is to a metered repository.
    pub fn is_metered(&self) -> bool {
        self.ready().any(|ready| ready.job.launch.sensitivity.is_metered())
    }

    /// All calls of a batch have the same terms.
    pub fn terms(&self) -> Terms {
        self.ready().next().map(|ready| ready.request.terms.clone()).unwrap_or_default()
    }
}

impl Call {
    fn new(repo: Option<RepoName>, state: State) -> Self {
        let call = Self { repo, commit: None, state };
        Self { commit: call.ready().map(|ready| ready.snapshot.commit.clone()), ..call }
    }

    pub fn ready(&self) -> Option<&Ready> {
        match &self.state {
            State::Ready(ready) => Some(ready),
            State::Refused(_) | State::Kept(_) => None,
        }
    }
}

impl Run {
    pub(super) fn prepare(&self, asked: Asked) -> Result<Batch> {
        match asked {
            Asked::Call(form, request) => self.prepare_call(form, request),
            Asked::Sweep(sweep) => self.prepare_sweep(*sweep),
        }
    }

    fn prepare_call(&self, form: Form, request: Result<Value, String>) -> Result<Batch> {
        let written = request.as_ref().unwrap_or(&Value::Null);
        let (kind, repo) = (form.kind(&self.workflow, written), self.repo_named_in(written));
        let state = match request.and_then(|request| self.read(form, &request)) {
            Ok(request) => self.stage(request)?,
            Err(reason) => State::Refused(reason.into()),
        };
        let schedule = Schedule::new(1, self.longest(kind), false);
        Ok(Batch { kind, calls: vec![Call::new(repo, state)], schedule, is_sweep: false })
    }

    fn prepare_sweep(&self, Sweep { request, repos, jobs, paced }: Sweep) -> Result<Batch> {
        ensure!(request.terms.deadline.is_none(), "a sweep takes no deadlineMs");
        let schedule = Schedule::new(jobs, self.longest(request.kind), paced);
        schedule.check(&self.classes(&repos))?;
        let calls = parallel::each_repo(&repos, |repo| {
            let state = self.stage(Request { repo: repo.to_string(), ..request.clone() });
            let refused = |fault| State::Refused(Refusal::Fault(format!("{fault:#}")));
            Call::new(Some(repo.clone()), state.unwrap_or_else(refused))
        });
        Ok(Batch { kind: request.kind, calls, schedule, is_sweep: true })
    }

    fn stage(&self, request: Request) -> Result<State> {
        let (entry, repo) = match self.check(&request) {
            Ok(checked) => checked,
            Err(reason) => return Ok(State::Refused(reason.into())),
        };
        // The run may hold the repository to a stricter class than this workflow does.
        let sensitivity = self.account(&repo)?.sensitivity;
        if let Err(reason) = check_class(&repo, sensitivity, &request.schema) {
            return Ok(State::Refused(reason.into()));
        }
        let snapshot = self.snapshot(&repo)?;
        let job = Job::new(entry, repo, sensitivity, &request, &snapshot);
        Ok(State::Ready(Box::new(Ready { request, job, snapshot })))
    }

    /// The error says what to change.
    pub fn read(&self, form: Form, request: &Value) -> Result<Request, String> {
        read_request(&self.workflow, form, request, self.broker.pricing.accounting)
    }

    /// Every rule that needs neither the ledger nor an enclave.
    pub(super) fn check(&self, request: &Request) -> Result<(&Entry, RepoName), String> {
        check_author(&self.workflow, request)?;
        let checked = check_request(&self.workflow, request)?;
        self.broker.launcher.accepts(request).map(|()| checked)
    }

    pub(super) fn repo_named_in(&self, request: &Value) -> Option<RepoName> {
        let repo = request["privateRepo"].as_str()?.parse().ok()?;
        self.workflow.repo(&repo).map(|_| repo)
    }
}
