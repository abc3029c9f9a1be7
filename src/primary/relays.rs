//! The gateway's thread, which can be paused.
//!
//! Guarantees that while it is paused no task of the gateway runs, so nothing is relayed in either
//! direction. Relies on the gateway's runtime having no thread but this one.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

/// Dropping it ends every request in flight, which records it, and the workflow's MCP servers.
pub struct Relays {
    switch: Switch,
    thread: Option<JoinHandle<()>>,
}

/// Pauses and resumes the gateway. Once that has ended, this does nothing.
#[derive(Clone)]
pub struct Switch(UnboundedSender<Order>);

enum Order {
    /// The thread drops the sender once it has paused.
    Pause(mpsc::Sender<()>),
    Resume,
    End,
}

impl Relays {
    /// Runs the tasks of `runtime`.
    pub fn start(runtime: Runtime) -> Result<Self> {
        let (sender, mut orders) = unbounded_channel();
        let thread = thread::Builder::new().spawn(move || {
            // The tasks run only within `block_on`.
            while let Some(Order::Pause(paused)) = runtime.block_on(orders.recv()) {
                drop(paused);
                if !matches!(orders.blocking_recv(), Some(Order::Resume)) {
                    break;
                }
            }
            runtime.shutdown_background();
        })?;
        Ok(Self { switch: Switch(sender), thread: Some(thread) })
    }

    pub fn switch(&self) -> Switch {
        self.switch.clone()
    }
}

impl Drop for Relays {
    fn drop(&mut self) {
        let _ = self.switch.0.send(Order::End);
        self.thread.take().map(JoinHandle::join);
    }
}

impl Switch {
    /// Returns once no task is running.
    pub fn pause(&self) {
        let (sender, paused) = mpsc::channel();
        if self.0.send(Order::Pause(sender)).is_ok() {
            let _ = paused.recv();
        }
    }

    pub fn resume(&self) {
        let _ = self.0.send(Order::Resume);
    }
}
