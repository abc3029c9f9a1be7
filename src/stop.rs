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
        poll_for(&mut [PollFd::new(self.as_fd(), PollFlags::POLLIN)], timeout)
    }

    /// Like [`Stop::wait`], but also returns as soon as `other` is readable.
    pub fn wait_or(&self, other: BorrowedFd, timeout: Duration) -> bool {
        poll_for(&mut [self.as_fd(), other].map(|fd| PollFd::new(fd, PollFlags::POLLIN)), timeout)
    }
}

/// Waits until any of `fds` is ready, and returns whether the first is. No descriptor may be there
/// twice: the kernel looks at them in turn, and could find it ready only the second time.
fn poll_for(fds: &mut [PollFd], timeout: Duration) -> bool {
    let started = Instant::now();
    loop {
        // Linux lets a poll run late by a share of its length, which an enclave may have chosen.
        let left = timeout.saturating_sub(started.elapsed());
        let step = if left > PRECISE { left / 2 } else { left };
        match ppoll(fds, Some(step.into()), None) {
            Ok(ready) if ready > 0 || step == left => return fds[0].any() == Some(true),
            _ => {}
        }
    }
}

impl AsFd for Stop {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[test]
fn a_flag_that_is_raised_just_as_the_wait_begins_is_seen() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    let (begun, rounds) = (AtomicUsize::new(0), 10_000);
    let flag = Stop::new().unwrap();
    let missed = std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in 1..=rounds {
                while begun.load(SeqCst) < round {
                    std::thread::yield_now();
                }
                // The pause varies, so that the flag goes up at every moment of the wait's start.
                (0..round % 128).for_each(|_| std::hint::spin_loop());
                flag.raise();
            }
        });
        let is_missed = |round: &usize| {
            begun.store(*round, SeqCst);
            let is_seen = flag.wait(Duration::from_secs(60));
            flag.0.read().unwrap();
            !is_seen
        };
        (1..=rounds).filter(is_missed).count()
    });
    assert_eq!(missed, 0);
}
