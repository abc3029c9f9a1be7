//! Waits for an enclave to end, and for every reason to stop waiting: its timeout, a signal, or the
//! death of the shim's caller.
//!
//! It guarantees that the wait ends at the timeout, and that the memory used for output is bounded
//! however much the enclave writes. It relies on its caller to kill the enclave afterwards.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::getppid;

use super::{host, sys};
use crate::cause::Cause;

/// Notices that the caller has died, or asks the shim to stop.
pub struct Caller {
    signals: SignalFd,
    /// Absent if the caller is outside the shim's PID namespace.
    process: Option<OwnedFd>,
}

/// The signals that stop an enclave, and that the primary agent gets instead of its shim.
pub const PASSED_ON: [Signal; 6] = [
    Signal::SIGTERM,
    Signal::SIGINT,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

impl Caller {
    /// From here on, the signals that would end the shim wait for it to clean up.
    pub fn watch() -> Result<Self> {
        let stops = SigSet::from_iter(PASSED_ON);
        stops.thread_block()?;
        let signals = SignalFd::with_flags(&stops, SfdFlags::SFD_CLOEXEC)?;
        // The caller is watched through a pidfd. A parent-death signal would come too early: when
        // the thread that started the shim ends, and not the whole process.
        let parent = Some(getppid()).filter(|parent| parent.as_raw() != 0);
        let process = parent.map(sys::pidfd).transpose().context("cannot watch the shim's caller");
        Ok(Self { signals, process: process.map_err(host::explain)? })
    }

    /// The next signal for the container, or `None` once it has `exited`. The caller's death is
    /// SIGKILL.
    pub fn next_signal(&self, exited: BorrowedFd) -> Result<Option<Signal>> {
        let watched = [exited, self.signals.as_fd()].into_iter();
        let watched = watched.chain(self.process.as_ref().map(AsFd::as_fd));
        let mut fds = Vec::from_iter(watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)));
        while poll(&mut fds, PollTimeout::NONE) == Err(nix::Error::EINTR) {}
        let ready: Vec<bool> = fds.iter().map(|fd| fd.any() == Some(true)).collect();
        Ok(match ready[..] {
            [true, ..] => None,
            [_, _, true] => Some(Signal::SIGKILL),
            _ => self
                .signals
                .read_signal()?
                .map(|info| (info.ssi_signo as i32).try_into())
                .transpose()?,
        })
    }
}

/// Reads `stdout` into `kept` until the container has `exited`. Keeps one byte past `limit`, to tell that
/// there was more; the rest is dropped, since the answer may yet come in a file.
pub fn collect(
    caller: &Caller,
    exited: BorrowedFd,
    mut stdout: PipeReader,
    kept: &mut Vec<u8>,
    limit: usize,
    timeout: Duration,
) -> Result<(), Cause> {
    let deadline = Instant::now() + timeout;
    let reply = io::stdout();
    let mut buffer = [0; 16384];
    let mut open = true;
    loop {
        let readable = |fd| PollFd::new(fd, PollFlags::POLLIN);
        let mut fds = vec![
            readable(exited),
            readable(if open { stdout.as_fd() } else { exited }),
            readable(caller.signals.as_fd()),
            // An error here means that nobody reads the reply: the caller died before it was
            // watched.
            PollFd::new(reply.as_fd(), PollFlags::empty()),
        ];
        fds.extend(caller.process.as_ref().map(|process| readable(process.as_fd())));
        let left = deadline.checked_duration_since(Instant::now()).ok_or(Cause::Timeout)?;
        let left =
            PollTimeout::try_from(left + Duration::from_millis(1)).unwrap_or(PollTimeout::MAX);
        match poll(&mut fds, left) {
            Err(nix::Error::EINTR) => continue,
            result => result.map_err(io::Error::from)?,
        };
        let ready: Vec<bool> = fds.iter().map(|fd| fd.any() == Some(true)).collect();
        if ready[2..].contains(&true) {
            return Err(Cause::Stopped);
        } else if open && ready[1] {
            let count = stdout.read(&mut buffer)?;
            kept.extend(&buffer[..count.min(limit + 1 - kept.len())]);
            open = count > 0;
        } else if ready[0] {
            return Ok(());
        }
    }
}
