//! When each enclave of a turn starts.
//!
//! Guarantees that a sweep is accepted only if it would end by the last mark with every enclave at
//! its timeout. Relies on `settle` to keep to the schedule, and on the launcher to enforce the
//! timeout.

use std::time::Duration;

use anyhow::{Result, bail};

use super::Run;
use crate::disclosure::{Kind, LAST_MARK, Sensitivity};
use crate::values::RepoName;

/// What a paced round allows beyond the timeout, for an enclave's start and end.
const SLACK: Duration = Duration::from_secs(1);

/// Enclaves run in rounds, the unmetered first: later, one could read off the clock how long the
/// metered took.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub jobs: usize,
    /// The longest that one enclave keeps its job.
    pub round: Duration,
    /// Whether each round of metered enclaves lasts that long even if they end sooner, so that
    /// they cannot signal to one another either.
    pub paced: bool,
}

impl Run {
    /// The fewest enclaves at a time, from `least` up, with which a sweep is sure to end in time.
    pub fn jobs_needed(&self, kind: Kind, repos: &[RepoName], least: usize) -> Option<usize> {
        Schedule::new(least, self.longest(kind), false).jobs_needed(&self.classes(repos))
    }

    pub(super) fn classes(&self, repos: &[RepoName]) -> Vec<Sensitivity> {
        repos.iter().filter_map(|name| Some(self.workflow.repo(name)?.sensitivity)).collect()
    }
}

impl Schedule {
    pub fn new(jobs: usize, longest: Duration, paced: bool) -> Self {
        Self { jobs, round: if paced { longest + SLACK } else { longest }, paced }
    }

    /// With every enclave at its timeout.
    pub fn longest(self, classes: &[Sensitivity]) -> Duration {
        let launched = classes.iter().filter(|&&class| class != Sensitivity::Sealed);
        let (metered, unmetered): (Vec<&Sensitivity>, _) =
            launched.partition(|class| class.is_metered());
        self.round
            * (metered.len().div_ceil(self.jobs) + unmetered.len().div_ceil(self.jobs)) as u32
    }

    /// The fewest jobs, from its own up, with which the turn is sure to end by the last mark.
    fn jobs_needed(self, classes: &[Sensitivity]) -> Option<usize> {
        let fits = |&jobs: &usize| Self { jobs, ..self }.longest(classes) <= LAST_MARK;
        (self.jobs..=self.jobs.max(classes.len())).find(fits)
    }

    pub fn check(self, classes: &[Sensitivity]) -> Result<()> {
        const LATE: &str = "with every enclave at its timeout, this would pass the last mark";
        match self.jobs_needed(classes) {
            Some(jobs) if jobs == self.jobs => Ok(()),
            Some(jobs) => bail!("{LATE}; use --jobs {jobs}"),
            None => bail!("{LATE}, as metered and unmetered ones take turns; lower `timeout`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disclosure::Sensitivity::{Internal, Public, Sealed};

    #[test]
    fn each_class_has_rounds_of_its_own() {
        let check = |seconds, classes: &[_]| {
            let schedule = Schedule::new(2, Duration::from_secs(seconds), false);
            schedule.check(classes).err().map(|error| error.to_string()).unwrap_or_default()
        };
        assert_eq!(check(4740, &[Internal, Internal, Sealed]), "");
        assert!(check(4740, &[Internal, Public]).ends_with("lower `timeout`"));
        assert!(check(2400, &[Internal, Internal, Internal, Public]).ends_with("use --jobs 3"));
    }
}
