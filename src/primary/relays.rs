//! The gateway's thread, which can be paused.
//!
//! Guarantees that while it is paused no task of the gateway runs and the shim answers no call, so
//! nothing is relayed in either direction. Relies on the gateway's runtime having no thread but this
//! one.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

/// Dropping it ends every request in flight, which records it, and the workflow's MCP servers.
pub struct Relays {
    orders: UnboundedSender<Order>,
    thread: Option<JoinHandle<()>>,
}

/// Pauses and resumes the gateway and the shim. Once either has ended, this does nothing to it.
pub struct Switch {
    orders: UnboundedSender<Order>,
    shim: UnixStream,
}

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
        Ok(Self { orders: sender, thread: Some(thread) })
    }

    /// A byte on `shim` pauses the shim, which sends it back. The next one lets it go on.
    pub fn switch(&self, shim: UnixStream) -> Switch {
        Switch { orders: self.orders.clone(), shim }
    }
}

impl Drop for Relays {
    fn drop(&mut self) {
        let _ = self.orders.send(Order::End);
        self.thread.take().map(JoinHandle::join);
    }
}

impl Switch {
    /// Returns once no task is running.
    pub fn pause(&self) {
        let (sender, paused) = mpsc::channel();
        if self.orders.send(Order::Pause(sender)).is_ok() {
            let _ = paused.recv();
        }
        let _ = (&self.shim).write_all(b" ").and_then(|()| (&self.shim).read_exact(&mut [0]));
    }

    pub fn resume(&self) {
        let _ = (&self.shim).write_all(b" ");
        let _ = self.orders.send(Order::Resume);
    }
}
