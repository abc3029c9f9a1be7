//! A real broker with a real ledger, whose clocks and enclaves a test directs.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use crate::broker::{Broker, Guard, Pricing, Work};
use crate::cause::{Cause, Verdict};
use crate::clock::Clock;
use crate::disclosure::LAST_MARK;
use crate::launch::Job;
use crate::launch::fake::Directed;
use crate::parallel::lock;
use crate::stop::Stop;
use crate::store::{Snapshots, Sources, Staging, State};
use crate::values::{Contents, RepoName};

/// How one call is to go. Times count from the start of its turn.
#[derive(Default)]
pub struct Plan {
    /// What the enclave writes, or `None` if it fails.
    pub output: Option<String>,
    pub settled: Duration,
    pub jitter: Duration,
    /// When the caller cancels, and the flag by which it does.
    pub cancel: Option<(Duration, Stop)>,
}

/// What has happened in the call under way.
#[derive(Clone, Copy, Default)]
pub struct Course {
    now: Duration,
    turn_started: Option<Duration>,
    pub launches: u32,
}

/// The broker's clock, its enclaves, and a guard that notes when a turn starts.
#[derive(Default)]
pub struct Simulation(Mutex<(Plan, Course)>);

impl Course {
    /// The time since the turn's clock started, or zero if it never did.
    pub fn elapsed(self) -> Duration {
        self.turn_started.map_or(Duration::ZERO, |started| self.now - started)
    }
}

impl Simulation {
    /// A broker with its state in `folder`, and an empty snapshot of each of `repos`.
    pub fn broker(self: &Arc<Self>, folder: &std::path::Path, repos: &[RepoName]) -> Broker {
        let source = folder.join("source");
        std::fs::create_dir(&source).unwrap();
        let state = Arc::new(State::open(Some(&folder.join("state"))).unwrap());
        let sources = repos.iter().map(|repo| (repo.clone(), source.display().to_string()));
        let staging =
            Staging::new(Sources::new(sources, None), Snapshots::new(&state, None).unwrap());
        for repo in repos {
            staging.refresh(repo, &Contents::default()).unwrap();
        }
        let simulation = Arc::clone(self);
        let launcher = Directed {
            storage: state.path().to_owned(),
            enclave: Arc::new(move |job| simulation.enclave(job)),
        };
        let broker = Broker::open(state, staging, Pricing::default(), Box::new(launcher)).unwrap();
        Broker { clock: self.clone(), ..broker }
    }

    pub fn follow<T>(&self, plan: Plan, call: impl FnOnce() -> T) -> (T, Course) {
        *lock(&self.0) = (plan, Course::default());
        (call(), lock(&self.0).1)
    }

    fn enclave(&self, job: &Job) -> Verdict {
        let (plan, course) = &mut *lock(&self.0);
        course.launches += 1;
        if pass(plan.settled, true, plan, course) {
            return Err(Cause::Stopped);
        }
        let output = plan.output.as_ref().ok_or(Cause::Exit(1))?;
        Ok(job.launch.schema.validate(output.as_bytes(), usize::MAX)?)
    }
}

/// Lets `time` pass. Returns true, and early, if it may be cut short and the caller cancels.
fn pass(time: Duration, may_stop: bool, plan: &Plan, course: &mut Course) -> bool {
    let cancel = plan.cancel.as_ref().filter(|_| may_stop && course.turn_started.is_some());
    match cancel.filter(|(at, _)| *at <= course.elapsed() + time) {
        Some((at, flag)) => {
            course.now += at.saturating_sub(course.elapsed());
            flag.raise();
            true
        }
        None => {
            course.now += time;
            false
        }
    }
}

impl Clock for Simulation {
    fn now(&self) -> Duration {
        lock(&self.0).1.now
    }

    fn sleep(&self, time: Duration, stop: Option<&Stop>) -> bool {
        let (plan, course) = &mut *lock(&self.0);
        pass(time, stop.is_some(), plan, course)
    }

    /// The enclave takes no real time, and ends by itself when the caller cancels.
    fn wait_for(&self, done: &Stop, _: Duration, _: &Stop) {
        assert!(done.wait(LAST_MARK));
    }

    fn jitter(&self) -> Result<Duration> {
        Ok(lock(&self.0).0.jitter)
    }
}

impl Guard for Simulation {
    fn hold(&self, work: Work) -> Result<Box<dyn Any>> {
        let (_, course) = &mut *lock(&self.0);
        if work != Work::Free {
            course.turn_started = Some(course.now);
        }
        Ok(Box::new(()))
    }
}
