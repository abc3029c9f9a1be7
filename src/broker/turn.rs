//! A turn: the right to make the one call that a run may have at a time.
//!
//! A turn ends at a mark however its call ends, even if its broker dies, so the start of the next
//! shows nothing more than the mark did. This relies on a file lock, and on the ledger's record of
//! the open turn.

use std::any::Any;
use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Run;
use super::ahead::Replacing;
use crate::clock::Clock;
use crate::disclosure::{MAX_JITTER, Terms};
use crate::parallel::lock;
use crate::stop::Stop;
use crate::store::OpenTurn;

const RETRY: Duration = Duration::from_millis(5);

/// Something that must be held while a run's enclaves may be running, such as a place in a scheduler.
pub trait Guard: Send + Sync {
    /// Waits until the work may start. The result is dropped when it is over, which for a turn is
    /// after the release. An error is a fault, and nothing is charged.
    fn hold(&self, work: Work) -> Result<Box<dyn Any>>;

    /// As for [`Work::Free`], but gives up where that would wait.
    fn hold_if_idle(&self) -> Option<Box<dyn Any>> {
        self.hold(Work::Free).ok()
    }
}

/// What a [`Guard`] is held for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    /// An enclave that sees no repository, and whose time is not hidden.
    Free,
    /// A turn in which no enclave can see a metered repository.
    Turn,
    /// A turn in which one may.
    MeteredTurn,
}

impl Run {
    /// Returns once the call that has the turn, if any, has ended it. No more calls are
    /// expected, so no enclave is started ahead afterwards.
    pub fn wait_for_open_turn(&self, cancel: &Stop) -> Result<()> {
        self.broker.keeps_ready.store(false, Ordering::Relaxed);
        Turn::wait(self, cancel).map(drop)
    }

    pub(super) fn hold(&self, work: Work) -> Result<Option<Box<dyn Any>>> {
        self.guard.as_ref().map(|guard| guard.hold(work)).transpose()
    }

    /// Whoever has locked this file has the turn.
    pub(super) fn turn_file(&self) -> Result<File> {
        let path = self.broker.state.folder("turns")?.join(self.id.as_str());
        File::create(&path).with_context(|| format!("cannot open {}", path.display()))
    }
}

/// Dropping it ends the turn.
pub struct Turn<'a> {
    run: &'a Run,
    /// The kernel's boot ID. Times on the monotonic clock mean nothing after a restart.
    boot: String,
    stopwatch: Stopwatch,
    /// Drawn beforehand, so that drawing it takes no time that depends on the enclave.
    jitter: Duration,
    _guarded: Option<Box<dyn Any>>,
    _lock: File,
    /// Last, since it needs the guard and the lock to be free.
    _replacing: Replacing<'a>,
}

/// The time since a turn started.
#[derive(Clone)]
pub struct Stopwatch {
    clock: Arc<dyn Clock>,
    started: Duration,
}

impl<'a> Turn<'a> {
    /// Waits until no other call of the run, in any process, has the turn. Returns `None` if the
    /// call is cancelled first.
    pub fn wait(run: &'a Run, cancel: &Stop) -> Result<Option<Self>> {
        let boot = crate::shim::host::boot_id()?;
        let file = run.turn_file()?;
        let mut waited = false;
        while let Err(error) = file.try_lock() {
            match error {
                TryLockError::WouldBlock if cancel.wait(RETRY) => return Ok(None),
                TryLockError::WouldBlock => waited = true,
                TryLockError::Error(error) => return Err(error).context("cannot lock the run"),
            }
        }
        let clock = Arc::clone(&run.broker.clock);
        let open = lock(&run.broker.ledger).view(&run.id).open_turn()?;
        let abandoned = open.filter(|turn| turn.boot == boot);
        let rest = abandoned.map_or(Ok(Duration::ZERO), |turn| rest_of(&turn, &*clock, waited))?;
        if clock.sleep(rest, Some(cancel)) {
            return Ok(None);
        }
        let jitter = clock.jitter()?;
        let stopwatch = Stopwatch { started: clock.now(), clock };
        Ok(Some(Self {
            run,
            boot,
            stopwatch,
            jitter,
            _guarded: None,
            _lock: file,
            _replacing: Replacing(run),
        }))
    }

    /// Takes the run's guard, and starts the clock from which the marks are counted.
    pub fn start(&mut self, is_metered: bool) -> Result<()> {
        self._guarded = self.run.hold(if is_metered { Work::MeteredTurn } else { Work::Turn })?;
        self.stopwatch.started = self.stopwatch.clock.now();
        Ok(())
    }

    pub fn stopwatch(&self) -> Stopwatch {
        self.stopwatch.clone()
    }

    pub fn record(&self, deadline: Option<Duration>, latest_mark: Duration) -> OpenTurn {
        OpenTurn { boot: self.boot.clone(), started: self.stopwatch.started, deadline, latest_mark }
    }

    /// Waits for `mark` and the random delay after it, even if the call is cancelled.
    pub fn wait_for_release(&self, mark: Duration, cancel: &Stop) {
        if self.stopwatch.sleep_until(mark + self.jitter, Some(cancel)) {
            // A client that leaves may end this process next. The next broker should then end the
            // turn at this mark, and not at a later one.
            let ending = self.record(Some(mark), mark);
            let _ = lock(&self.run.broker.ledger).amend_turn(&self.run.id, &ending);
            self.stopwatch.sleep_until(mark + self.jitter, None);
        }
    }
}

impl Stopwatch {
    pub fn elapsed(&self) -> Duration {
        self.clock.now().saturating_sub(self.started)
    }

    /// Returns true, and early, if `stop` is raised.
    pub fn sleep_until(&self, time: Duration, stop: Option<&Stop>) -> bool {
        self.clock.sleep(time.saturating_sub(self.elapsed()), stop)
    }

    /// Returns when `done` or `cancel` is raised, and at `time` at the latest.
    pub fn wait_for(&self, done: &Stop, time: Duration, cancel: &Stop) {
        self.clock.wait_for(done, time.saturating_sub(self.elapsed()), cancel);
    }
}

/// How much longer the turn of a dead broker lasts. The enclave may have chosen the moment of that
/// death, so it is rounded up to a mark like any other ending. A turn that would be over by now
/// needs no rounding, unless this call was waiting for the lock and so `witnessed` the death.
fn rest_of(turn: &OpenTurn, clock: &dyn Clock, witnessed: bool) -> Result<Duration> {
    let elapsed = clock.now().saturating_sub(turn.started);
    if !witnessed && elapsed > turn.latest_mark + MAX_JITTER {
        return Ok(Duration::ZERO);
    }
    let mark = Terms { deadline: turn.deadline, fallback: None }.mark(elapsed);
    let rest = (mark + clock.jitter()?).saturating_sub(elapsed);
    if rest > 2 * MAX_JITTER {
        tracing::warn!("an interrupted call keeps this run's turn for {} s more", rest.as_secs());
    }
    Ok(rest)
}
