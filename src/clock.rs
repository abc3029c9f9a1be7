//! The time that replies are released by, and the random delay after a mark.
//!
//! Guarantees that the time never goes back, and that the delay depends on nothing but chance.
//! Relies on the kernel's monotonic clock and its random numbers.

use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use nix::time::ClockId;

use crate::disclosure::{MAX_JITTER, first_mark};
use crate::stop::Stop;

/// The broker reads and waits for time only through this, so that a test can supply its own.
pub trait Clock: Send + Sync {
    /// The time since a moment that all processes on this machine agree on. It never goes back.
    fn now(&self) -> Duration;

    /// Returns true, and early, if `stop` is raised.
    fn sleep(&self, time: Duration, stop: Option<&Stop>) -> bool;

    /// Waits for another thread to raise `done`, but no longer than `time` or until `cancel` is raised.
    fn wait_for(&self, done: &Stop, time: Duration, cancel: &Stop);

    /// The delay between a mark and the release.
    fn jitter(&self) -> Result<Duration> {
        jitter()
    }
}

/// The kernel's monotonic clock.
pub struct Monotonic;

impl Clock for Monotonic {
    fn now(&self) -> Duration {
        ClockId::CLOCK_MONOTONIC.now().expect("Linux has a monotonic clock").into()
    }

    fn sleep(&self, time: Duration, stop: Option<&Stop>) -> bool {
        match stop {
            Some(stop) => stop.wait(time),
            None => {
                std::thread::sleep(time);
                false
            }
        }
    }

    fn wait_for(&self, done: &Stop, time: Duration, cancel: &Stop) {
        cancel.wait_or(done.as_fd(), time);
    }
}

/// The random delay between a mark and the release.
pub fn jitter() -> Result<Duration> {
    Ok(Duration::from_nanos(getrandom::u64()? % (MAX_JITTER.as_nanos() as u64 + 1)))
}

/// How long a refusal waits when it takes no turn, so that it looks like any other.
pub fn refusal_delay() -> Duration {
    first_mark(Duration::ZERO) + jitter().unwrap_or(MAX_JITTER)
}
