//! Waits as long as a busy provider asks, in the container's place.
//!
//! `Retry-After` tells how much of the account's rate limit others have used, so a container never
//! sees it. A container can still time the wait, which is therefore rounded up to one of nine steps.

use std::sync::Mutex;
use std::time::Duration;

use axum::http::HeaderMap;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use tokio::time::{Instant, sleep_until};

use crate::parallel::lock;

/// How often one request is sent before the container is told that the provider is busy.
pub const MAX_TRIES: u32 = 8;
/// A longer wait means that an hour's or a day's quota is used up.
pub const LONGEST_WAIT: Duration = Duration::from_secs(256);

/// The time before which a router sends its provider nothing.
#[derive(Default)]
pub struct Pause(Mutex<Option<Instant>>);

impl Pause {
    pub fn extend(&self, time: Duration) {
        let mut end = lock(&self.0);
        *end = Some(Instant::now() + time).max(*end);
    }

    pub async fn wait(&self) {
        // Another request may extend the pause meanwhile.
        while let Some(end) = self.end() {
            sleep_until(end).await;
        }
    }

    fn end(&self) -> Option<Instant> {
        lock(&self.0).filter(|end| *end > Instant::now())
    }
}

/// The wait that a reply asks for, rounded up to a power of two of seconds.
pub fn wait_asked(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let number = |name: &str| text(name)?.parse::<f64>().ok();
    let date = || DateTimeParser::new().parse_timestamp(text("retry-after")?).ok();
    // OpenAI and Azure give milliseconds too. The standard header has seconds or a date.
    let seconds = (number("retry-after-ms").map(|ms| ms / 1000.0))
        .or_else(|| number("retry-after"))
        .or_else(|| Some(date()?.duration_since(now).as_secs_f64()))?;
    // The cast saturates, so a date in the past gives the shortest wait.
    Some(Duration::from_secs(u64::from(seconds.ceil() as u32).next_power_of_two()))
}
