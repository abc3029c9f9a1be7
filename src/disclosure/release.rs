//! When a reply goes out, and which one.
//!
//! An enclave could encode a secret in how long it runs. So a reply is held until a *mark*, one of
//! twelve fixed times after the start of the call, and sending it then is its *release*. This file
//! guarantees that the time chosen is a mark or the caller's own deadline, and that a late answer
//! is never used. It relies on the broker to do the waiting.

use std::time::Duration;

use super::answer::{Answer, Reply};

/// The only times, from the start of a turn, at which a call without a deadline ends.
pub(super) const MARKS: [Duration; 12] = [
    Duration::from_millis(100),
    Duration::from_secs(1),
    Duration::from_secs(10),
    Duration::from_secs(60),
    Duration::from_secs(120),
    Duration::from_secs(180),
    Duration::from_secs(240),
    Duration::from_secs(300),
    Duration::from_secs(600),
    Duration::from_secs(1200),
    Duration::from_secs(2400),
    LAST_MARK,
];

/// At this mark the error goes out, whatever is unfinished.
pub const LAST_MARK: Duration = Duration::from_secs(4800);

/// The longest random delay between a mark and the release.
pub const MAX_JITTER: Duration = Duration::from_secs(1);

/// The first mark that `elapsed` has not passed, or the last.
pub fn first_mark(elapsed: Duration) -> Duration {
    MARKS.into_iter().find(|&mark| elapsed <= mark).unwrap_or(LAST_MARK)
}

/// The mark at which a reply goes out if its enclave runs until `timeout`.
pub fn latest_mark(timeout: Duration) -> Duration {
    first_mark(timeout + Duration::from_nanos(1))
}

/// The options of a request that lower its price under exact accounting, by removing outcomes.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// Replaces the marks with a single time.
    pub deadline: Option<Duration>,
    /// Replaces the error.
    pub fallback: Option<Answer>,
}

impl Terms {
    /// The time after which no verdict counts.
    pub fn cutoff(&self) -> Duration {
        self.deadline.unwrap_or(LAST_MARK)
    }

    /// The mark at which the reply goes out, if the enclave ended or was cancelled at `ended`.
    pub fn mark(&self, ended: Duration) -> Duration {
        self.deadline.unwrap_or_else(|| first_mark(ended))
    }

    /// The reply to an admitted call, whose enclave was gone and its verdict logged at `settled`.
    pub fn reply(&self, answer: Option<Answer>, settled: Duration) -> Reply {
        answer.filter(|_| settled <= self.cutoff()).or_else(|| self.fallback.clone()).into()
    }
}
