//! The way of a call: queue, admit, reserve, launch, settle, release.
//!
//! This module guarantees that a call is charged before it runs, and that its caller then learns
//! only a validated reply and the mark at which it went out. It relies on `disclosure` for prices
//! and marks, on the ledger to remember charges, and on `launch` to keep an enclave silent.
//! [`Run::turn`] has the six steps.

#![forbid(unsafe_code)]

mod admit;
mod prepare;
mod pricing;
mod quote;
mod request;
mod schedule;
mod settle;
mod snapshot;
#[cfg(test)]
mod tests;
mod turn;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

pub use pricing::Pricing;
pub use request::{Refusal, check_request};
pub use turn::Guard;

use self::prepare::Batch;
use self::schedule::Schedule;
use self::settle::Enclaves;
use self::turn::Turn;
use crate::clock::{Clock, Monotonic};
use crate::disclosure::{Kind, Reply, Request, Terms};
use crate::launch::Launcher;
use crate::parallel::lock;
use crate::stop::Stop;
use crate::store::{Ledger, Log, Staging, State, Statement};
use crate::values::{RepoName, RunId};
use crate::workflow::Workflow;

/// What all the runs of a process share.
pub struct Broker {
    pub state: Arc<State>,
    pub staging: Staging,
    pub pricing: Pricing,
    launcher: Box<dyn Launcher>,
    clock: Arc<dyn Clock>,
    ledger: Mutex<Ledger>,
    log: Arc<Mutex<Log>>,
    /// The repositories whose source has been compared with the run's commit, which is done once.
    looked_at: Mutex<HashSet<RepoName>>,
}

/// One run's view of a broker. It is cheap to make. Its methods block, and may be called from many
/// threads.
#[derive(Clone)]
pub struct Run {
    pub broker: Arc<Broker>,
    pub workflow: Arc<Workflow>,
    pub id: RunId,
    /// Held around each turn.
    pub guard: Option<Arc<dyn Guard>>,
}

/// What became of a request for one repository.
pub struct Outcome {
    /// `None` if the request named none of the workflow's.
    pub repo: Option<RepoName>,
    pub commit: Option<String>,
    pub reply: Reply,
    /// Why nothing was launched.
    pub refusal: Option<Refusal>,
}

impl Broker {
    pub fn open(
        state: Arc<State>,
        staging: Staging,
        pricing: Pricing,
        launcher: Box<dyn Launcher>,
    ) -> Result<Self> {
        let log = Arc::new(Mutex::new(Log::open(&state)?));
        let ledger = Mutex::new(Ledger::open(&state)?);
        Ok(Self {
            state,
            staging,
            pricing,
            launcher,
            clock: Arc::new(Monotonic),
            ledger,
            log,
            looked_at: Mutex::default(),
        })
    }
}

impl Run {
    /// Starts the run, or goes on with it if the ledger has it already.
    pub fn begin(broker: Arc<Broker>, workflow: Workflow, id: RunId) -> Result<Self> {
        lock(&broker.ledger).begin(
            &id,
            workflow.repos().into_iter().map(|(name, repo)| (name.clone(), repo.sensitivity)),
        )?;
        Ok(Self { broker, workflow: Arc::new(workflow), id, guard: None })
    }

    /// One call. `request` is an error if it was not even JSON. Returns `None` if it was cancelled.
    /// An error is a fault for the operator to see, and says nothing about the repository.
    pub fn call(
        &self,
        kind: Kind,
        request: Result<Value, String>,
        cancel: &Stop,
    ) -> Result<Option<Outcome>> {
        Ok(self.turn(self.prepare_call(kind, request)?, cancel)?.pop())
    }

    /// One request to every repository of its kind, `jobs` at a time, in one turn.
    pub fn sweep(&self, request: &Request, jobs: usize, paced: bool) -> Result<Vec<Outcome>> {
        ensure!(request.terms.deadline.is_none(), "a sweep takes no deadlineMs");
        let entry = self.workflow.require(request.kind)?;
        let schedule = Schedule::new(jobs, self.longest(request.kind), paced);
        schedule.check(&entry.repos.values().map(|repo| repo.sensitivity).collect::<Vec<_>>())?;
        self.turn(self.prepare_sweep(entry, request, schedule), &Stop::new()?)
    }

    /// Takes a batch through one turn. Returns nothing if it was cancelled.
    fn turn(&self, mut batch: Batch, cancel: &Stop) -> Result<Vec<Outcome>> {
        let over = Stop::new()?;

        // 1. Queue. Whatever the host can get wrong comes before the clock starts, and is free.
        let Some(mut turn) = Turn::wait(self, cancel)? else { return Ok(Vec::new()) };
        let slots = self.prepare_slots(&mut batch)?;
        turn.start()?;

        // 2 and 3. Admit, and reserve on disk.
        let (schedule, terms) = (batch.schedule, batch.terms());
        let (mut calls, admitted) = self.admit(batch, &slots, &turn)?;
        let terms = if admitted.is_empty() { Terms::default() } else { terms };

        // 4 and 5. Launch and settle. From here on nothing returns early, or shows, until the mark.
        let enclaves = Enclaves::start(self, admitted, slots, schedule, turn.stopwatch(), over);
        let mut answers = enclaves.wait(cancel, terms.cutoff());
        let mark = terms.mark(turn.stopwatch().elapsed());
        for (call, outcome) in calls.iter_mut().filter(|(_, outcome)| outcome.refusal.is_none()) {
            let (answer, settled) = answers.remove(call).unwrap_or_default();
            outcome.reply = terms.reply(answer, settled);
        }

        // 6. Release.
        turn.wait_for_release(mark, cancel);
        if cancel.is_raised() {
            calls.clear();
        }
        let released: Vec<_> =
            calls.iter().map(|(call, outcome)| (*call, outcome.reply.is_ok())).collect();
        lock(&self.broker.ledger).release(&self.id, &released, mark)?;
        Ok(calls.into_iter().map(|(_, outcome)| outcome).collect())
    }

    /// How long one enclave of this kind can take.
    pub fn longest(&self, kind: Kind) -> Duration {
        let entry = self.workflow.require(kind);
        entry.map_or(Duration::ZERO, |entry| self.broker.launcher.longest(entry.limits.timeout))
    }

    pub fn statement(&self) -> Result<Statement> {
        lock(&self.broker.ledger).statement(&self.id)
    }

    /// Every repository that is metered in this run, by this workflow or an earlier one.
    pub fn metered_repos(&self) -> Result<Vec<RepoName>> {
        let accounts = self.statement()?.accounts.into_iter();
        Ok(accounts
            .filter(|account| account.sensitivity.is_metered())
            .map(|account| account.repo)
            .collect())
    }
}
