//! Who gets the next of the service's `jobs` places.
//!
//! A free place goes to the waiting caller that was served least recently, so a caller with a full
//! queue delays another by one turn at most. The order depends only on when requests arrive and
//! when turns are released, which callers may know.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use crate::enclave_tools::MAX_WAITING;
use crate::parallel::lock;
use crate::values::RunId;

pub struct Scheduler(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    jobs: usize,
    is_closed: bool,
    /// The runs that have a place. A run has one turn at a time, so a second place would be idle.
    active: HashSet<RunId>,
    callers: HashMap<String, Queue>,
    places_given: u64,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(RunId, oneshot::Sender<Place>)>,
    /// The value of `places_given` when this caller last got one.
    last_served: u64,
}

/// Dropping it passes it on.
pub struct Place {
    scheduler: Arc<Scheduler>,
    run: RunId,
}

impl Scheduler {
    pub fn new(jobs: usize) -> Self {
        Self(Mutex::new(Queues { jobs, ..Queues::default() }))
    }

    /// Returns `None` if the caller's queue is full. The wait fails if the service is stopping.
    pub fn join(self: &Arc<Self>, caller: &str, run: RunId) -> Option<oneshot::Receiver<Place>> {
        let (sender, receiver) = oneshot::channel();
        self.change(|queues| {
            let queue = &mut queues.callers.entry(caller.to_owned()).or_default().waiting;
            (queue.len() < MAX_WAITING).then(|| queue.push_back((run, sender)))
        })?;
        Some(receiver)
    }

    pub fn set_jobs(self: &Arc<Self>, jobs: usize) {
        self.change(|queues| queues.jobs = jobs);
    }

    /// Turns away all who wait, and all who come later.
    pub fn close(self: &Arc<Self>) {
        self.change(|queues| queues.is_closed = true);
    }

    /// Makes a change, and then gives out the places that are free.
    fn change<T>(self: &Arc<Self>, change: impl FnOnce(&mut Queues) -> T) -> T {
        let mut queues = lock(&self.0);
        let result = change(&mut queues);
        if queues.is_closed {
            queues.callers.clear();
        }
        let chosen: Vec<_> = std::iter::from_fn(|| queues.next()).collect();
        // A place that nobody receives is dropped, which takes the lock again.
        drop(queues);
        for (run, sender) in chosen {
            drop(sender.send(Place { scheduler: Arc::clone(self), run }));
        }
        result
    }
}

impl Queues {
    fn next(&mut self) -> Option<(RunId, oneshot::Sender<Place>)> {
        if self.active.len() >= self.jobs {
            return None;
        }
        let candidates = self.callers.values_mut().filter_map(|queue| {
            let first = queue.waiting.iter().position(|(run, _)| !self.active.contains(run))?;
            Some((queue, first))
        });
        let (queue, first) = candidates.min_by_key(|(queue, _)| queue.last_served)?;
        self.places_given += 1;
        queue.last_served = self.places_given;
        let (run, sender) = queue.waiting.remove(first)?;
        self.active.insert(run.clone());
        Some((run, sender))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.scheduler.change(|queues| queues.active.remove(&self.run));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join(scheduler: &Arc<Scheduler>, run: &str) -> Option<oneshot::Receiver<Place>> {
        scheduler.join(&run[..1], run.parse().unwrap())
    }

    /// The runs in the order in which they get the one place.
    fn order(mut waiting: Vec<oneshot::Receiver<Place>>) -> String {
        let mut order = Vec::new();
        for _ in 0..waiting.len() {
            let places: Vec<_> = waiting.iter_mut().flat_map(|one| one.try_recv()).collect();
            let [place] = &places[..] else { panic!("{} places at once", places.len()) };
            order.push(place.run.to_string());
        }
        order.join(" ")
    }

    #[test]
    fn callers_are_served_in_rotation() {
        let scheduler = Arc::new(Scheduler::new(1));
        let runs = ["a1", "a2", "a3", "a4", "b1", "b2"];
        let waiting = runs.map(|run| join(&scheduler, run).unwrap());
        assert_eq!(order(waiting.into()), "a1 b1 a2 b2 a3 a4");
    }

    #[test]
    fn a_full_queue_turns_away_only_its_own_caller() {
        let scheduler = Arc::new(Scheduler::new(1));
        let waiting: Vec<_> = (0..=MAX_WAITING).map(|_| join(&scheduler, "a").unwrap()).collect();
        assert!(join(&scheduler, "a2").is_none());
        let other = join(&scheduler, "b").unwrap();
        assert!(order(waiting.into_iter().chain([other]).collect()).starts_with("a b a a"));
    }

    #[test]
    fn jobs_bounds_the_places_and_a_run_takes_only_one() {
        let scheduler = Arc::new(Scheduler::new(2));
        let mut waiting = ["a1", "a1", "a2", "b1"].map(|run| join(&scheduler, run).unwrap());
        let places = waiting.each_mut().map(|one| one.try_recv().ok());
        assert_eq!(places.each_ref().map(Option::is_some), [true, false, true, false]);
        scheduler.set_jobs(4);
        assert!(waiting[3].try_recv().is_ok() && waiting[1].try_recv().is_err());
    }

    #[test]
    fn closing_ends_every_wait() {
        let scheduler = Arc::new(Scheduler::new(1));
        let mut waiting = ["a", "b"].map(|run| join(&scheduler, run).unwrap());
        scheduler.close();
        drop(waiting[0].try_recv().unwrap());
        for mut turned_away in [join(&scheduler, "c").unwrap()].into_iter().chain(waiting) {
            assert!(matches!(turned_away.try_recv(), Err(oneshot::error::TryRecvError::Closed)));
        }
    }
}
