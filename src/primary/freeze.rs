//! `run --freeze`: stops the primary agent, and the gateway, for the whole of each metered turn.
//!
//! Guarantees that a metered turn starts only once both have stopped, and that the agent runs again
//! only after the release, or never. Relies on the broker to hold the run's [`Guard`] for that long.

use std::any::Any;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::relays::Switch;
use crate::broker::{Guard, Work};
use crate::parallel::lock;
use crate::shim::cgroup::AgentCgroup;

/// Writes on the line below the cursor, and puts the cursor back, so that the agent's own screen is
/// where it expects. The first two codes make room if the cursor is on the last line.
const NOTICE: &str = "\x1bD\x1bM\x1b7\x1bE\
    pinhole: the agent is frozen and waits for a reply; Ctrl-C ends the run\x1b[K\x1b8";
const ERASE_NOTICE: &str = "\x1b7\x1bE\x1b[K\x1b8";

#[derive(Clone, Default)]
pub struct Freezer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Present while the agent's container runs, if that has a cgroup.
    agent: Mutex<Option<(AgentCgroup, Switch)>>,
    is_frozen: AtomicBool,
}

/// The agent is frozen for as long as this lives.
struct Frozen(Freezer);

impl Freezer {
    /// Takes charge of the agent's cgroup, until [`Freezer::end`].
    pub fn attach(&self, cgroup: AgentCgroup, gateway: Switch) {
        *lock(&self.0.agent) = Some((cgroup, gateway));
    }

    pub fn is_frozen(&self) -> bool {
        self.0.is_frozen.load(Ordering::SeqCst)
    }

    /// For when the shim has gone. An agent that is frozen dies without running again.
    pub fn end(&self) {
        let mut agent = lock(&self.0.agent);
        self.set_frozen(false);
        *agent = None;
    }

    fn set_frozen(&self, is_frozen: bool) {
        let has_changed = self.0.is_frozen.swap(is_frozen, Ordering::SeqCst) != is_frozen;
        if has_changed && io::stderr().is_terminal() {
            let text = if is_frozen { NOTICE } else { ERASE_NOTICE };
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }
}

impl Guard for Freezer {
    fn hold(&self, work: Work) -> Result<Box<dyn Any>> {
        if work != Work::MeteredTurn {
            return Ok(Box::new(()));
        }
        let held = lock(&self.0.agent);
        let (cgroup, gateway) = held.as_ref().context("the agent has ended")?;
        self.set_frozen(true);
        gateway.pause();
        let result = cgroup.freeze().context("cannot freeze the agent");
        drop(held);
        // After a failure, dropping this undoes what was done.
        let frozen = Frozen(self.clone());
        result.map(|()| Box::new(frozen) as _)
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let mut agent = lock(&self.0.0.agent);
        let Some((cgroup, gateway)) = &*agent else { return };
        let thawed = cgroup.thaw();
        self.0.set_frozen(false);
        gateway.resume();
        if let Err(fault) = thawed {
            tracing::warn!("cannot thaw the agent, so it is killed: {fault:#}");
            *agent = None;
        }
    }
}
