//! The last step before an enclave of the service starts.
//!
//! Guarantees that a free check never runs during any turn, however many `jobs` there are, and that
//! no turn starts under a workflow that has been, or is being, replaced.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;

use super::metrics::Metrics;
use crate::broker::{Guard, Work};
use crate::parallel::lock;

/// Lets in any amount of one kind of work at a time, in the order of arrival.
pub struct Gate {
    line: Mutex<Line>,
    changed: Condvar,
    reloading: Mutex<()>,
    pub metrics: Arc<Metrics>,
}

struct Line {
    /// How many have arrived, and how many of them have been let in.
    arrived: u64,
    entered: u64,
    /// How many are inside, all doing `work`.
    inside: usize,
    work: Work,
}

/// The guard of every run under one loading of the workflow.
pub struct Pass {
    pub gate: Arc<Gate>,
    pub is_retired: Arc<AtomicBool>,
}

/// The call must be prepared again. Nothing has been charged or counted.
#[derive(Debug, thiserror::Error)]
#[error("the workflow has been reloaded")]
pub struct Reloaded;

struct Inside {
    gate: Arc<Gate>,
    /// When the turn started, if this is one.
    turn: Option<Instant>,
}

impl Gate {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        let line = Mutex::new(Line { arrived: 0, entered: 0, inside: 0, work: Work::Turn });
        Self { line, changed: Condvar::new(), reloading: Mutex::default(), metrics }
    }

    /// No turn starts until the result is dropped.
    pub fn pause(&self) -> MutexGuard<'_, ()> {
        lock(&self.reloading)
    }

    fn enter(self: &Arc<Self>, work: Work) -> Inside {
        self.enter_from(lock(&self.line), work)
    }

    fn enter_from(self: &Arc<Self>, mut line: MutexGuard<'_, Line>, work: Work) -> Inside {
        let ticket = line.arrived;
        line.arrived += 1;
        let must_wait =
            |line: &mut Line| line.entered != ticket || (line.inside > 0 && line.work != work);
        let mut line =
            self.changed.wait_while(line, must_wait).unwrap_or_else(PoisonError::into_inner);
        *line = Line { entered: ticket + 1, inside: line.inside + 1, work, ..*line };
        self.changed.notify_all();
        Inside { gate: Arc::clone(self), turn: None }
    }
}

impl Guard for Pass {
    fn hold(&self, work: Work) -> Result<Box<dyn Any>> {
        if work == Work::Free {
            return Ok(Box::new(self.gate.enter(work)));
        }
        // A reload may need the gate to check its questions, so a turn must not wait for it inside.
        let mut inside = loop {
            drop(self.gate.pause());
            // Metered or not, turns may overlap, so all enter as one kind.
            let inside = self.gate.enter(Work::Turn);
            if !matches!(self.gate.reloading.try_lock(), Err(std::sync::TryLockError::WouldBlock)) {
                break inside;
            }
        };
        if self.is_retired.load(Ordering::SeqCst) {
            return Err(Reloaded.into());
        }
        inside.turn = Some(Instant::now());
        self.gate.metrics.turn_started();
        Ok(Box::new(inside))
    }

    /// Work that waited at the gate would hold up every later turn until the open ones had ended.
    fn hold_if_idle(&self) -> Option<Box<dyn Any>> {
        let line = lock(&self.gate.line);
        let is_idle = line.inside == 0 && line.entered == line.arrived;
        is_idle.then(|| Box::new(self.gate.enter_from(line, Work::Free)) as _)
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        if let Some(started) = self.turn {
            self.gate.metrics.turn_ended(started.elapsed());
        }
        lock(&self.gate.line).inside -= 1;
        self.gate.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn pass() -> Pass {
        Pass { gate: Arc::new(Gate::new(Arc::default())), is_retired: Arc::default() }
    }

    #[test]
    fn turns_overlap_one_another_but_never_a_free_check() {
        let (pass, order) = (pass(), Mutex::new(Vec::new()));
        let turns = [Work::Turn, Work::MeteredTurn].map(|work| pass.hold(work).unwrap());
        thread::scope(|scope| {
            for (work, arrived) in [(Work::Free, 3), (Work::Turn, 4)] {
                let (pass, order) = (&pass, &order);
                scope.spawn(move || pass.hold(work).map(|_inside| lock(order).push(work)));
                while lock(&pass.gate.line).arrived < arrived {
                    thread::yield_now();
                }
            }
            assert_eq!(lock(&pass.gate.line).entered, 2);
            drop(turns);
        });
        assert_eq!(*lock(&order), [Work::Free, Work::Turn]);
    }

    #[test]
    fn enclaves_are_started_ahead_only_while_nobody_has_a_turn() {
        let pass = pass();
        let turn = pass.hold(Work::MeteredTurn).unwrap();
        assert!(pass.hold_if_idle().is_none());
        drop(turn);
        let _starting = pass.hold_if_idle().unwrap();
        assert_eq!(lock(&pass.gate.line).work, Work::Free);
    }

    #[test]
    fn a_turn_that_arrives_during_a_reload_never_starts_under_the_old_workflow() {
        let pass = pass();
        let paused = pass.gate.pause();
        thread::scope(|scope| {
            let turn =
                scope.spawn(|| pass.hold(Work::Turn).err().is_some_and(|e| e.is::<Reloaded>()));
            drop(pass.hold(Work::Free).unwrap());
            pass.is_retired.store(true, Ordering::SeqCst);
            drop(paused);
            assert!(turn.join().unwrap());
        });
    }
}
