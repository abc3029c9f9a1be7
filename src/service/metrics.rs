//! What `/metrics` shows.
//!
//! Guarantees that every figure changes only when a turn starts or is released, and only by what
//! its caller is told. So even a caller that could read them would learn nothing of a repository.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::broker::{Outcome, Refusal};

type Labels<const N: usize> = [(&'static str, String); N];
type Sum = Counter<f64, AtomicU64>;

#[derive(Default)]
pub struct Metrics {
    calls: Family<Labels<2>, Counter>,
    repo_bits: Family<Labels<1>, Sum>,
    caller_bits: Family<Labels<1>, Sum>,
    open_turns: Gauge,
    turn_seconds: Sum,
}

impl Metrics {
    pub fn turn_started(&self) {
        self.open_turns.inc();
    }

    pub fn turn_ended(&self, took: Duration) {
        self.open_turns.dec();
        self.turn_seconds.inc_by(took.as_secs_f64());
    }

    pub fn released(&self, caller: &str, outcomes: &[Outcome]) {
        let by_caller = || ("caller", caller.to_owned());
        for Outcome { repo, reply, refusal, charged, .. } in outcomes {
            let status = match (refusal, charged) {
                (Some(Refusal::Unapproved(_)), _) => "unapproved",
                (Some(_), _) => "refused",
                (None, Some(_)) if reply.is_ok() => "ok",
                (None, Some(_)) => "error",
                // A kept reply was counted when it was first released.
                (None, None) => continue,
            };
            self.calls.get_or_create(&[by_caller(), ("status", status.into())]).inc();
            if let (Some(repo), Some(bits)) = (repo, charged) {
                self.repo_bits.get_or_create(&[("repo", repo.to_string())]).inc_by(bits.as_f64());
                self.caller_bits.get_or_create(&[by_caller()]).inc_by(bits.as_f64());
            }
        }
    }

    /// In the OpenMetrics text format, which Prometheus reads.
    pub fn text(&self) -> Result<String, std::fmt::Error> {
        let mut all = Registry::with_prefix("pinhole");
        all.register("calls", "Requests to one repository, by how they ended", self.calls.clone());
        all.register("repo_bits", "Bits charged, by repository", self.repo_bits.clone());
        all.register("caller_bits", "Bits charged, by caller", self.caller_bits.clone());
        all.register("open_turns", "Turns that have yet to be released", self.open_turns.clone());
        all.register("turn_seconds", "Time for which turns were held", self.turn_seconds.clone());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &all).map(|()| text)
    }
}
