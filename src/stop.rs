//! A flag that is raised once, and that threads can wait for together with descriptors.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::{EfdFlags, EventFd};

/// A poll this short is late by no more than any timer is.
const PRECISE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Stop(Arc<EventFd>);

impl Stop {
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?)))
    }

    pub fn raise(&self) {
        // This fails only if the counter would overflow, and then the flag is raised already.
        let _ = self.0.write(1);
    }

    pub fn is_raised(&self) -> bool {
        self.wait(Duration::ZERO)
    }

    /// Returns whether the flag was raised within `timeout`.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.wait_or(self.as_fd(), timeout)
    }

    /// Like [`Stop::wait`], but also returns as soon as `other` is readable.
    pub fn wait_or(&self, other: BorrowedFd, timeout: Duration) -> bool {
        let started = Instant::now();
        let mut fds = [self.as_fd(), other].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        loop {
            // Linux lets a poll run late by a share of its length, which an enclave may have chosen.
            let left = timeout.saturating_sub(started.elapsed());
            let step = if left > PRECISE { left / 2 } else { left };
            match ppoll(&mut fds, Some(step.into()), None) {
                Ok(ready) if ready > 0 || step == left => break,
                _ => {}
            }
        }
        fds[0].any() == Some(true)
    }
}

impl AsFd for Stop {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
