//! A launcher and a clock for the broker's tests, in which an enclave takes no real time.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;

use super::{Job, Launcher, Runner, Slot};
use crate::cause::Verdict;
use crate::clock::Clock;
use crate::disclosure::{LAST_MARK, Sensitivity};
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

    /// No enclave takes real time, so none needs to be cut short.
    fn wait_for(&self, done: &Stop, _: Duration, _: &Stop) {
        assert!(done.wait(LAST_MARK));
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
        if let Some(passed) = pass_free_check(job) {
            return Ok(passed);
        }
        let (micros, output) = script.split_once(' ').unwrap();
        self.sleep(Duration::from_micros(micros.parse()?), None);
        Ok(job.launch.schema.validate(output.as_bytes(), usize::MAX).map_err(Into::into))
    }
}

/// A launcher whose enclaves do what `enclave` does, whatever their script says.
#[derive(Clone)]
pub struct Directed {
    pub storage: PathBuf,
    pub enclave: Arc<dyn Fn(&Job) -> Verdict + Send + Sync>,
}

impl Launcher for Directed {
    fn prepare(&self, _: &Entry, sensitivity: Sensitivity, count: usize) -> Result<Vec<Slot>> {
        Ok((0..count).map(|_| Slot::new(sensitivity, "fake".into(), self.clone())).collect())
    }
}

impl Runner for Directed {
    fn storage(&self) -> &Path {
        &self.storage
    }

    fn run(&mut self, job: &Job, _: &Recorder, _: &Stop) -> Result<Verdict> {
        Ok(pass_free_check(job).unwrap_or_else(|| (self.enclave)(job)))
    }
}

/// A report of no mistake, if the job is a free check.
fn pass_free_check(job: &Job) -> Option<Verdict> {
    static PASSED: OnceLock<Verdict> = OnceLock::new();
    let report = || {
        let no_mistake = serde_json::json!(["ok", vec![vec![b' '; 64]; 4]]);
        Ok(job.launch.schema.validate_value(&no_mistake)?)
    };
    job.launch.snapshot.ends_with("empty").then(|| PASSED.get_or_init(report).clone())
}
