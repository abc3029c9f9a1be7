//! A shim whose enclave has been started ahead, and waits for a call.
//!
//! Guarantees that it is given one launch at most, and that the caller is told to start cold only
//! if no script has run. Relies on the shim to end the enclave when the broker's socket closes.

use std::io::Read;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::{Result, ensure};

use super::subprocess::{self, Failed, Shim, Started};
use crate::cause::Verdict;
use crate::event::Recorder;
use crate::shim::{self, GRACE, Launch};
use crate::stop::Stop;

/// Dropping it waits until the enclave is gone, so that a turn's mark covers that too.
pub struct Waiting {
    /// What it was built from, with neither a snapshot nor a script.
    pub blank: Launch,
    socket: UnixStream,
    shim: Option<Started>,
}

impl Waiting {
    /// Returns once Python has started and been stopped.
    pub fn start(shim: &Shim, blank: Launch) -> Result<Self> {
        let (socket, stdin) = UnixStream::pair()?;
        let shim = Some(shim.start(OwnedFd::from(stdin), &["--ahead"])?);
        let mut waiting = Self { blank, socket, shim };
        waiting.send(&waiting.blank)?;
        waiting.socket.set_read_timeout(Some(waiting.blank.limits.timeout + GRACE))?;
        let is_ready = waiting.socket.read_exact(&mut [0]).is_ok();
        ensure!(is_ready, "the enclave did not get ready: {}", waiting.end());
        Ok(waiting)
    }

    /// Returns `None` if the enclave has died, or could not take the launch.
    pub fn run(
        mut self,
        launch: &Launch,
        recorder: &Recorder,
        stop: &Stop,
    ) -> Option<Result<Verdict>> {
        self.send(launch).ok()?;
        let ran = self.shim.take()?.finish(launch, recorder, stop);
        let failed = ran.as_ref().err().and_then(|fault| fault.downcast_ref::<Failed>());
        (!failed.is_some_and(Failed::ran_nothing)).then_some(ran)
    }

    /// Returns the shim's last message.
    fn end(&mut self) -> String {
        let _ = self.socket.shutdown(Shutdown::Both);
        self.shim.take().map(Started::dismiss).unwrap_or_default()
    }

    /// The launch is in a file, so that sending it never has to wait for the shim.
    fn send(&self, launch: &Launch) -> Result<()> {
        Ok(shim::send_fd(&self.socket, subprocess::as_file(launch)?.as_fd())?)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.end();
    }
}
