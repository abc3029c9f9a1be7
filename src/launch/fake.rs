//! A launcher and a clock for the broker's tests, in which an enclave takes no real time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::{Job, Launcher, Runner, Slot};
use crate::cause::Verdict;
use crate::clock::Clock;
use crate::disclosure::Sensitivity;
use crate::event::Recorder;
use crate::shim::Task;
use crate::stop::Stop;
use crate::workflow::Entry;

/// Time passes only when something sleeps. A script is two words: how many microseconds its enclave
/// takes, and what it prints.
#[derive(Clone, Default)]
pub struct Fake(Arc<Mutex<Duration>>);

impl Clock for Fake {
    fn now(&self) -> Duration {
        *self.0.lock().unwrap()
    }

    fn sleep(&self, time: Duration, stop: Option<&Stop>) -> bool {
        let stopped = stop.is_some_and(Stop::is_raised);
        if !stopped {
            *self.0.lock().unwrap() += time;
        }
        stopped
    }
}

impl Launcher for Fake {
    fn prepare(&self, _: &Entry, sensitivity: Sensitivity, count: usize) -> Result<Vec<Slot>> {
        Ok((0..count).map(|_| Slot::new(sensitivity, "fake".into(), self.clone())).collect())
    }
}

impl Runner for Fake {
    fn run(&mut self, job: &Job, _: &Recorder, _: &Stop) -> Result<Verdict> {
        let Task::Script(script) = &job.launch.task else { panic!("not a script") };
        let (micros, output) = script.split_once(' ').unwrap();
        self.sleep(Duration::from_micros(micros.parse()?), None);
        Ok(job.launch.schema.validate(output.as_bytes(), usize::MAX).map_err(Into::into))
    }
}
