//! A launcher and a clock for the broker's tests, in which an enclave takes no real time.

use std::path::{Path, PathBuf};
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
#[derive(Clone)]
pub struct Fake(Arc<Mutex<Duration>>, PathBuf);

impl Fake {
    pub fn storing_in(folder: &Path) -> Self {
        Self(Arc::default(), folder.to_owned())
    }
}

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
    fn storage(&self) -> &Path {
        &self.1
    }

    fn run(&mut self, job: &Job, _: &Recorder, _: &Stop) -> Result<Verdict> {
        let Task::Script(script) = &job.launch.task else { panic!("not a script") };
        if job.launch.snapshot.ends_with("empty") {
            let no_mistake = serde_json::json!(["ok", vec![vec![b' '; 64]; 4]]);
            return Ok(Ok(job.launch.schema.validate_value(&no_mistake)?));
        }
        let (micros, output) = script.split_once(' ').unwrap();
        self.sleep(Duration::from_micros(micros.parse()?), None);
        Ok(job.launch.schema.validate(output.as_bytes(), usize::MAX).map_err(Into::into))
    }
}
