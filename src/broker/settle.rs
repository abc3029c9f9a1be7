//! Steps 4 and 5: run the admitted calls, and put each verdict in the private log.
//!
//! This happens on threads of its own, which guarantees that the turn ends on time whatever an
//! enclave or a launcher does. Nothing leaves those threads but validated answers and the time of
//! each. Relies on a slot to return only once its enclave is gone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use super::Run;
use super::admit::Admitted;
use super::schedule::Schedule;
use super::turn::Stopwatch;
use crate::cause::Cause;
use crate::diagnostics;
use crate::disclosure::Answer;
use crate::event::{Event, Record, Recorder, Settled};
use crate::launch::Slot;
use crate::parallel::{self, lock};
use crate::stop::Stop;
use crate::store::{CallId, Line, Log};
use crate::values::RunId;

/// An enclave decides how many events its call has, so they are bounded.
const MAX_EVENTS: usize = 10_000;

/// Each settled call's answer, if it has one, and when it was settled.
type Answers = HashMap<CallId, (Option<Answer>, Duration)>;

/// The enclaves of one turn.
pub struct Enclaves {
    log: Arc<Mutex<Log>>,
    run: RunId,
    stopwatch: Stopwatch,
    answers: Mutex<Answers>,
    /// Raised when all are settled, or to stop those that are not.
    over: Stop,
}

impl Enclaves {
    pub fn start(
        run: &Run,
        calls: Vec<Admitted>,
        slots: Vec<Slot>,
        schedule: Schedule,
        stopwatch: Stopwatch,
        over: Stop,
    ) -> Arc<Self> {
        let (log, run) = (Arc::clone(&run.broker.log), run.id.clone());
        let enclaves = Arc::new(Self { log, run, stopwatch, answers: Mutex::default(), over });
        let worker = Arc::clone(&enclaves);
        let spawned = std::thread::Builder::new().spawn(move || {
            worker.run_all(calls, slots, schedule);
            worker.over.raise();
        });
        if spawned.is_err() {
            enclaves.over.raise();
        }
        enclaves
    }

    /// Waits until all are settled, `cancel` is raised, or the turn reaches `cutoff`. Whatever
    /// still runs is stopped, and nothing waits for it.
    pub fn wait(&self, cancel: &Stop, cutoff: Duration) -> Answers {
        self.stopwatch.wait_for(&self.over, cutoff, cancel);
        self.over.raise();
        std::mem::take(&mut lock(&self.answers))
    }

    fn run_all(&self, calls: Vec<Admitted>, slots: Vec<Slot>, schedule: Schedule) {
        let (metered, unmetered) = calls.into_iter().partition(|call| call.permit.is_metered());
        let (metered_slots, unmetered_slots) = slots.into_iter().partition(Slot::is_metered);
        self.run_rounds(unmetered, unmetered_slots, Schedule { paced: false, ..schedule });
        self.run_rounds(metered, metered_slots, schedule);
    }

    /// Each slot takes the next call when it is free.
    fn run_rounds(&self, calls: Vec<Admitted>, slots: Vec<Slot>, schedule: Schedule) {
        let began = self.stopwatch.elapsed();
        let waiting = Mutex::new(calls.into_iter().enumerate());
        let next = || lock(&waiting).next();
        parallel::map(slots, schedule.jobs, |mut slot| {
            while let Some((index, call)) = next() {
                if schedule.paced {
                    let round = (index / schedule.jobs) as u32;
                    self.stopwatch.sleep_until(began + schedule.round * round, Some(&self.over));
                }
                self.run(call, &mut slot);
            }
        });
    }

    fn run(&self, Admitted { permit, job }: Admitted, slot: &mut Slot) {
        let call = permit.call();
        let records = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&records);
        let recorder = Recorder::new(move |record| {
            let mut records = lock(&sink);
            if records.len() < MAX_EVENTS {
                records.push(record);
            }
        });
        let verdict = if self.over.is_raised() {
            Err(Cause::Stopped)
        } else {
            diagnostics::privately(&recorder, || slot.run(permit, &job, &recorder, &self.over))
        };

        let ms = self.stopwatch.elapsed().as_millis() as u64;
        let settled = match &verdict {
            Ok(_) if job.launch.schema.has_strings() => Settled::Ok { result: None, ms },
            Ok(answer) => Settled::Ok { result: Some(json!(answer)), ms },
            Err(cause) => Settled::Error { cause: cause.clone(), ms },
        };
        let mut records = std::mem::take(&mut *lock(&records));
        let is_eventful = !records.is_empty();
        records.push(Record::now(&Event::Settle(settled)));
        let lines = records.into_iter().map(|record| Line { call: Some(call), record });
        let logged = lock(&self.log).append(&self.run, lines);
        if is_eventful {
            // The enclave chose how much there is to flush, so that must not be left until after the mark.
            let _ = lock(&self.log).flush();
        }
        // An answer that is not on record is not released.
        let answer = verdict.ok().filter(|_| logged.is_ok());
        lock(&self.answers).insert(call, (answer, self.stopwatch.elapsed()));
    }
}
