//! Who may hold a connection when there are not enough for all.
//!
//! Each open connection has a *place*. A connection is a *stranger* until its request has shown a
//! valid token. When places run out, a stranger is closed to make room, so connections without a
//! token cannot keep out one that has it.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

/// Bounds the memory that can be taken without a token.
const MAX_STRANGERS: usize = 1024;
/// The time that a connection has to show its token before it may be closed to make room.
const GRACE: Duration = Duration::from_millis(500);
/// A network with more strangers than this gets no grace: waiting for it would stop the accepting
/// of everyone else's connections.
const FLOOD: usize = MAX_STRANGERS / 2;

pub struct Places {
    capacity: usize,
    state: Mutex<State>,
    /// Tells the accepting task that a connection has closed, or that the strangers have changed.
    changed: Notify,
}

#[derive(Default)]
struct State {
    open: usize,
    last_number: u64,
    /// By their number, and so oldest first.
    strangers: BTreeMap<u64, Stranger>,
}

struct Stranger {
    network: IpAddr,
    since: Instant,
    evicted: CancellationToken,
}

/// One connection's place, which is free again when this is dropped.
pub struct Place {
    places: Arc<Places>,
    number: u64,
    evicted: CancellationToken,
}

/// When this is dropped the connection is a stranger again, so that a client cannot hold places by
/// leaving its connections open after their responses.
pub struct Kept {
    place: Arc<Place>,
    stranger: Option<Stranger>,
}

impl Places {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, state: Mutex::default(), changed: Notify::new() })
    }

    /// A place for a new connection from `peer`. Waits while none is free or can be freed.
    pub async fn take(self: &Arc<Self>, peer: IpAddr) -> Arc<Place> {
        loop {
            let changed = self.changed.notified();
            let try_again = {
                let mut state = self.state();
                if state.open < self.capacity && state.strangers.len() < MAX_STRANGERS {
                    let (number, evicted) = state.add(peer);
                    return Arc::new(Place { places: Arc::clone(self), number, evicted });
                }
                state.evict_one()
            };
            match try_again {
                Some(then) => drop(timeout_at(then, changed).await),
                None => changed.await,
            }
        }
    }

    pub fn evict_all_strangers(&self) {
        self.state().strangers.values().for_each(|stranger| stranger.evicted.cancel());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn add(&mut self, peer: IpAddr) -> (u64, CancellationToken) {
        let evicted = CancellationToken::new();
        let stranger =
            Stranger { network: network(peer), since: Instant::now(), evicted: evicted.clone() };
        self.open += 1;
        self.last_number += 1;
        self.strangers.insert(self.last_number, stranger);
        (self.last_number, evicted)
    }

    /// Closes the oldest stranger of the network that has the most, so that a flood from one address
    /// displaces only itself. If that stranger is still too young, returns when it will not be.
    fn evict_one(&self) -> Option<Instant> {
        let mut counts = HashMap::<IpAddr, usize>::new();
        for stranger in self.strangers.values() {
            *counts.entry(stranger.network).or_default() += 1;
        }
        let most = counts.values().max()?;
        let oldest = self.strangers.values().find(|other| counts[&other.network] == *most)?;
        if *most <= FLOOD && oldest.since.elapsed() < GRACE {
            return Some(oldest.since + GRACE);
        }
        oldest.evicted.cancel();
        None
    }
}

impl Place {
    /// While the result lives, the connection is not closed to make room for another.
    pub fn keep(self: Arc<Self>) -> Kept {
        let stranger = self.places.state().strangers.remove(&self.number);
        self.places.changed.notify_waiters();
        Kept { place: self, stranger }
    }

    /// Whether three quarters of all places are kept. The rest should go to callers that have none.
    pub fn is_crowded(&self) -> bool {
        let state = self.places.state();
        4 * (state.open - state.strangers.len()) >= 3 * self.places.capacity
    }

    /// Cancelled when the connection has to make room.
    pub(super) fn evicted(&self) -> CancellationToken {
        self.evicted.clone()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.places.state();
        state.open -= 1;
        state.strangers.remove(&self.number);
        self.places.changed.notify_waiters();
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let Place { places, number, .. } = &*self.place;
        places.state().strangers.extend(self.stranger.take().map(|stranger| (*number, stranger)));
        places.changed.notify_waiters();
    }
}

/// An IPv4 address, or the first half of an IPv6 address, since one host may choose the second.
fn network(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn take(places: &Arc<Places>, peer: &str) -> Option<Arc<Place>> {
        places.take(peer.parse().unwrap()).now_or_never()
    }

    #[tokio::test]
    async fn a_flood_from_one_network_displaces_only_itself_and_at_once() {
        let places = Places::new(2 * MAX_STRANGERS);
        let slow = take(&places, "192.0.2.1").unwrap();
        let from_one_host = |n| take(&places, &format!("2001:db8::{n:x}")).unwrap();
        let mut flood: Vec<_> = (1..MAX_STRANGERS).map(from_one_host).collect();
        assert!(take(&places, "192.0.2.2").is_none());
        assert!(!slow.evicted.is_cancelled() && !flood[1].evicted.is_cancelled());
        assert!(flood.remove(0).evicted.is_cancelled());
        assert!(take(&places, "192.0.2.2").is_some());
    }

    #[tokio::test]
    async fn a_kept_place_is_not_taken_away_until_its_response_is_over() {
        let places = Places::new(2);
        let (first, second) = (take(&places, "::1").unwrap(), take(&places, "::1").unwrap());
        let (kept, _also) = (Arc::clone(&first).keep(), Arc::clone(&second).keep());
        assert!(first.is_crowded());
        tokio::time::sleep(GRACE).await;
        assert!(take(&places, "::1").is_none() && !first.evicted.is_cancelled());
        drop(kept);
        assert!(take(&places, "::1").is_none());
        assert!(first.evicted.is_cancelled() && !second.evicted.is_cancelled());
    }
}
