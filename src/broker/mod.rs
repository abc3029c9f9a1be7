//! The way of a call: queue, admit, reserve, launch, settle, release.
//!
//! This module guarantees that a call is charged before it runs, and that its caller then learns
//! only a validated reply and the mark at which it went out. It relies on `disclosure` for prices
//! and marks, on the ledger to remember charges, and on `launch` to keep an enclave silent.
//! [`Run::turn`] has the six steps.

#![forbid(unsafe_code)]

mod admit;
mod ahead;
mod approval;
mod backlog;
mod free;
mod kept;
mod prepare;
mod pricing;
mod quote;
mod ready;
mod request;
mod schedule;
mod settle;
mod snapshot;
#[cfg(test)]
mod tests;
mod turn;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

pub use free::MAX_REHEARSALS;
pub use pricing::Pricing;
pub use request::{Asked, Form, Refusal, Sweep, check_request, read_request};
pub use turn::{Guard, Work};

use self::backlog::Backlog;
use self::prepare::Batch;
use self::settle::Enclaves;
use self::turn::Turn;
use crate::clock::{Clock, Monotonic};
use crate::disclosure::{Bits, Kind, Reply, Terms};
use crate::event::{Event, Record};
use crate::launch::Launcher;
use crate::parallel::lock;
use crate::rootfs;
use crate::stop::Stop;
use crate::store::{Ledger, Line, Log, Staging, State, Statement};
use crate::values::{RepoName, RunId};
use crate::workflow::{Caller, Workflow};

/// What all the runs of a process share.
pub struct Broker {
    pub state: Arc<State>,
    pub staging: Staging,
    pub pricing: Pricing,
    pub launcher: Box<dyn Launcher>,
    clock: Arc<dyn Clock>,
    ledger: Mutex<Ledger>,
    log: Arc<Mutex<Log>>,
    /// The repositories whose source has been compared with the run's commit, which is done once.
    looked_at: Mutex<HashSet<RepoName>>,
    /// The hashes of scripts that have passed the free check, each with the root in which it did.
    passed_scripts: Mutex<HashMap<String, String>>,
    backlog: Backlog,
    /// Whether enclaves are started ahead after every turn.
    keeps_ready: AtomicBool,
}

/// One run's view of a broker. It is cheap to make. Its methods block, and may be called from many
/// threads.
#[derive(Clone)]
pub struct Run {
    pub broker: Arc<Broker>,
    /// In a service, only the part that is granted to the caller.
    pub workflow: Arc<Workflow>,
    pub id: RunId,
    /// Present in a service.
    pub caller: Option<Arc<Caller>>,
    /// Held whenever the run's enclaves may be running.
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
    /// Present if the request was admitted; zero for an unmetered repository.
    pub charged: Option<Bits>,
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
            passed_scripts: Mutex::default(),
            backlog: Backlog::default(),
            keeps_ready: AtomicBool::default(),
        })
    }

    /// Lends the ledger for a moment. Every admission and release waits meanwhile.
    pub fn with_ledger<T>(&self, work: impl FnOnce(&mut Ledger) -> T) -> T {
        work(&mut lock(&self.ledger))
    }

    /// Makes each database file whole by itself, so that a copy of it lacks nothing. If that fails
    /// nothing is lost, and the next flush makes up for it.
    pub fn flush(&self) {
        let _ = lock(&self.ledger).flush();
        let _ = lock(&self.log).flush();
    }
}

impl Run {
    /// Starts a run outside a service, or goes on with it if the ledger has it already.
    pub fn begin(broker: Arc<Broker>, workflow: Workflow, id: RunId) -> Result<Self> {
        let run = Self { broker, workflow: Arc::new(workflow), id, caller: None, guard: None };
        let run = run.enter(rootfs::pin_image)?;
        run.broker.with_ledger(|ledger| ledger.open_accounts(&run.id, run.workflow.repos()))?;
        Ok(run)
    }

    /// Enters the run in the ledger, unless it is there. Each image is then named by the digest
    /// that `pin` gave when the run first met it.
    pub fn enter(mut self, pin: impl Fn(&str) -> Result<String>) -> Result<Self> {
        let mut ledger = lock(&self.broker.ledger);
        ledger.begin(&self.id, self.caller_name())?;
        let entries = &mut Arc::make_mut(&mut self.workflow).entries;
        for image in entries.iter_mut().flat_map(|entry| &mut entry.tools.image) {
            *image = ledger.pin_image(&self.id, image, || pin(image))?;
        }
        drop(ledger);
        Ok(self)
    }

    /// Puts the text of each named question in the private log.
    pub fn record_questions(&self) -> Result<()> {
        let questions = self.workflow.questions.iter();
        self.record(questions.map(|(name, question)| Event::Question {
            name: name.clone(),
            text: question.text.clone(),
        }))
    }

    /// One call or sweep, with an outcome for each repository, or none if it was cancelled. An
    /// error is a fault for the operator to see, and says nothing about a repository.
    pub fn ask(&self, asked: Asked, cancel: &Stop) -> Result<Vec<Outcome>> {
        self.turn(self.prepare(asked)?, cancel)
    }

    /// Takes a batch through one turn.
    fn turn(&self, mut batch: Batch, cancel: &Stop) -> Result<Vec<Outcome>> {
        let over = Stop::new()?;

        // 1. Queue. Whatever the host can get wrong comes before the clock starts, and is free.
        let Some(mut turn) = Turn::wait(self, cancel)? else { return Ok(Vec::new()) };
        if let Some(outcomes) = self.take_kept_replies(&mut batch)? {
            return Ok(outcomes);
        }
        let slots = self.get_ready(&mut batch, cancel)?;
        if cancel.is_raised() {
            return Ok(Vec::new());
        }
        turn.start(batch.is_metered())?;

        // 2 and 3. Admit, and reserve on disk.
        let (schedule, terms) = (batch.schedule, batch.terms());
        let (mut calls, admitted) = self.admit(batch, &slots, &turn)?;
        let terms = if admitted.is_empty() { Terms::default() } else { terms };

        // 4 and 5. Launch and settle. From here on nothing returns early, or shows, until the mark.
        let enclaves = Enclaves::start(self, admitted, slots, schedule, turn.stopwatch(), over);
        let mut answers = enclaves.wait(cancel, terms.cutoff());
        let mark = terms.mark(turn.stopwatch().elapsed());
        for (call, outcome) in calls.iter_mut().filter(|(_, outcome)| outcome.charged.is_some()) {
            let (answer, settled) = call.and_then(|call| answers.remove(&call)).unwrap_or_default();
            outcome.reply = terms.reply(answer, settled);
        }

        // 6. Release.
        turn.wait_for_release(mark, cancel);
        if cancel.is_raised() {
            calls.clear();
        }
        let released = calls.iter().filter_map(|(call, outcome)| Some(((*call)?, &outcome.reply)));
        lock(&self.broker.ledger).release(&self.id, released, mark)?;
        self.broker.flush();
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

    fn caller_name(&self) -> Option<&str> {
        self.caller.as_ref().map(|caller| caller.name.as_str())
    }

    /// For events that belong to no call.
    fn record(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let line = |event| Line { call: None, record: Record::now(&event) };
        lock(&self.broker.log).append(&self.id, events.into_iter().map(line))?;
        self.broker.flush();
        Ok(())
    }
}
