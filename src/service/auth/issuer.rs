//! One issuer's keys over time.
//!
//! Guarantees that a key which the issuer has withdrawn soon stops working, and that no stream of
//! tokens makes the service fetch keys faster than [`Timing`] allows. A request waits only for its
//! own token's issuer, and for a bounded time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::discovery::Discovery;
use super::keys::Keys;
use super::shown;
use crate::jwt::Claims;

/// How many fetches may follow one another at once, so that an ordinary rotation rejects nobody.
const BURST: u32 = 3;

#[derive(Clone, Copy)]
pub struct Timing {
    /// Keys of this age are fetched again before they are used.
    pub fresh_for: Duration,
    /// While the issuer cannot be reached, keys serve up to this age.
    pub usable_for: Duration,
    /// After a burst, fetches are this far apart.
    pub between_fetches: Duration,
    /// The longest that a fetch may take.
    pub timeout: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            fresh_for: Duration::from_secs(5 * 60),
            usable_for: Duration::from_secs(60 * 60),
            between_fetches: Duration::from_secs(10),
            timeout: Duration::from_secs(5),
        }
    }
}

pub struct Issuer {
    discovery: Discovery,
    timing: Timing,
    state: Mutex<State>,
}

/// A fetch that any number of requests can wait for.
type Fetch = Shared<BoxFuture<'static, ()>>;

struct State {
    /// The last keys fetched, and when.
    keys: Option<(Arc<Keys>, Instant)>,
    last_fetch_failed: bool,
    under_way: Option<Fetch>,
    /// Each fetch moves this on by `between_fetches`, and none starts while it is a burst ahead.
    paid_until: Instant,
}

impl Issuer {
    pub fn new(url: &str, timing: Timing) -> Result<Self> {
        let paid_until = Instant::now();
        let state = State { keys: None, last_fetch_failed: false, under_way: None, paid_until };
        Ok(Self { discovery: Discovery::new(url)?, timing, state: Mutex::new(state) })
    }

    /// The claims of a token that this issuer signed, and that is valid now.
    pub async fn verify(self: Arc<Self>, token: &str) -> Result<Claims> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| anyhow!("its header is malformed, or names an unknown algorithm"))?;
        let id = header.kid.as_deref();
        let has_key = |age| self.keys_within(age).is_some_and(|keys| keys.find(id).is_some());
        if !has_key(self.timing.fresh_for) {
            // During an outage, a caller whose key is known need not wait for each new attempt.
            let in_outage = self.state().last_fetch_failed;
            let can_go_on = in_outage && has_key(self.timing.usable_for);
            if let Some(fetch) = self.fetch().filter(|_| !can_go_on) {
                fetch.await;
            }
        }
        let url = self.discovery.issuer();
        let keys = self.keys_within(self.timing.usable_for);
        let keys = keys.with_context(|| format!("the keys of {url} could not be fetched"))?;
        let key = keys.find(id);
        let key = key.with_context(|| format!("{url} has no key {}", shown(&id.into())))?;
        key.verify(token, header.alg, url)
    }

    fn keys_within(&self, age: Duration) -> Option<Arc<Keys>> {
        let (keys, fetched) = self.state().keys.clone()?;
        (fetched.elapsed() < age).then_some(keys)
    }

    /// The fetch that is under way, or else a new one if it is not too soon. It is a task of its
    /// own, so a request that hangs up cancels it for nobody.
    fn fetch(self: &Arc<Self>) -> Option<Fetch> {
        let (mut state, now) = (self.state(), Instant::now());
        let interval = self.timing.between_fetches;
        if state.under_way.is_none() && state.paid_until <= now + interval * (BURST - 1) {
            state.paid_until = state.paid_until.max(now) + interval;
            let task = tokio::spawn(Arc::clone(self).replace_keys());
            state.under_way = Some(task.map(drop).boxed().shared());
        }
        state.under_way.clone()
    }

    async fn replace_keys(self: Arc<Self>) {
        let fetched = tokio::time::timeout(self.timing.timeout, self.discovery.keys()).await;
        let fetched = fetched.unwrap_or_else(|_| Err(anyhow!("it took too long to answer")));
        if let Err(error) = &fetched {
            tracing::warn!("cannot fetch the keys of {}: {error:#}", self.discovery.issuer());
        }
        let mut state = self.state();
        state.under_way = None;
        state.last_fetch_failed = fetched.is_err();
        if let Ok(keys) = fetched {
            state.keys = Some((Arc::new(keys), Instant::now()));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
