//! When enclaves are started ahead of their calls.
//!
//! Guarantees that they start only between turns, while holding what a free check holds: the run's
//! turn and its [`super::Guard`]. So none starts beside a metered enclave, or before its release.
//! Whether one is ready then depends only on which calls came, and when. Relies on the launcher to
//! keep a waiting enclave stopped, and to use it once.

use std::any::Any;
use std::fs::File;
use std::sync::atomic::Ordering;
use std::sync::mpsc;

use super::{Broker, Run};
use crate::disclosure::{Kind, Sensitivity};
use crate::parallel::{self, lock};
use crate::values::RepoName;

/// When this is dropped, at the end of a turn, the enclaves that the turn has used are replaced.
pub(super) struct Replacing<'a>(pub &'a Run);

impl Drop for Replacing<'_> {
    fn drop(&mut self) {
        if self.0.broker.keeps_ready.load(Ordering::Relaxed) {
            self.0.keep_ready();
        }
    }
}

impl Run {
    /// For a server: has an enclave wait for the next script, now and after every turn.
    pub fn keep_ready(&self) {
        self.broker.keeps_ready.store(true, Ordering::Relaxed);
        if let Ok(entry) = self.workflow.require(Kind::Script) {
            let repos = Vec::from_iter(entry.repos.keys().cloned());
            self.start_ahead(&repos, 1, !entry.questions_only);
        }
    }

    /// Starts up to `jobs` script enclaves for each class of `repos`, and one for the free check if
    /// `with_check`, and warms up the databases. This goes on in the background, and the next turn
    /// waits for it. During a turn it does nothing.
    pub fn start_ahead(&self, repos: &[RepoName], jobs: usize, with_check: bool) {
        let mut classes = self.classes(repos);
        classes.retain(|&class| class != Sensitivity::Sealed);
        let (run, (deciding, decided)) = (self.clone(), mpsc::channel::<()>());
        let start = move || {
            let (_held, entry) = (run.hold_if_idle()?, run.workflow.require(Kind::Script).ok()?);
            drop(deciding);
            let wanted = super::ready::slots_needed(classes, jobs);
            let Broker { launcher, ledger, log, .. } = &*run.broker;
            let warm_up = || {
                let _ = lock(ledger).warm_up();
                let _ = lock(log).warm_up();
            };
            let start = || launcher.start_ahead(entry, &wanted, with_check);
            // If either fails, the next call does the work itself, and reports any fault.
            let ((), started) = parallel::both(warm_up, start).ok()?;
            started.inspect_err(|fault| tracing::debug!("nothing started ahead: {fault:#}")).ok()
        };
        drop(std::thread::Builder::new().spawn(start));
        let _ = decided.recv();
    }

    /// The run's turn and guard, if both are free.
    fn hold_if_idle(&self) -> Option<(Option<Box<dyn Any>>, File)> {
        // The turn of a dead broker outlasts its lock. The first look keeps this from taking the
        // lock even for a moment, since a call that waits for it thinks it has seen that death.
        let is_over = || matches!(lock(&self.broker.ledger).view(&self.id).open_turn(), Ok(None));
        let turn = self.turn_file().ok()?;
        (is_over() && turn.try_lock().is_ok() && is_over()).then_some(())?;
        match &self.guard {
            Some(guard) => Some((Some(guard.hold_if_idle()?), turn)),
            None => Some((None, turn)),
        }
    }
}
