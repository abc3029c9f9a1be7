//! How much of each cap is in use, over time. A charge counts against a cap from when it is made
//! until one window later, and then its bits *come back*. Times are milliseconds since the epoch.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::disclosure::{Allowance, Price};
use crate::store::{Ledger, Payment};
use crate::values::{Cap, RepoName};
use crate::workflow::Workflow;

/// What is shown of a repository that has no cap.
const WINDOW_WITHOUT_CAP: Duration = Duration::from_secs(30 * 24 * 3600);
const MINUTE: i64 = 60_000;

pub struct RepoUsage {
    pub name: RepoName,
    /// For all callers together. There is at least one.
    pub overall: Vec<Usage>,
    /// For each caller that has a cap of its own, and has spent under it.
    pub shares: Vec<(String, Usage)>,
}

pub struct Usage {
    pub cap: Option<Cap>,
    pub window: i64,
    pub now: i64,
    /// Those that have counted at any time during the last window; oldest first.
    payments: Vec<Payment>,
}

/// Each metered repository that can be asked, the one closest to a cap first.
pub fn read(
    ledger: &Ledger,
    workflow: &Workflow,
    common_cap: Option<&Cap>,
    now: Timestamp,
) -> Result<Vec<RepoUsage>> {
    let now = now.as_millisecond();
    let mut capped_callers = Vec::new();
    for caller in workflow.service.iter().flat_map(|service| &service.callers) {
        if let Some(cap) = &caller.cap {
            capped_callers.push((caller, cap, ledger.is_paid_by(&caller.name)?));
        }
    }
    let mut repos = Vec::new();
    for (name, repo) in workflow.repos() {
        if repo.budget().unwrap_or(0) == 0 {
            continue;
        }
        let usage = |cap: Option<&Cap>, counts: &dyn Fn(&Payment) -> bool| -> Result<Usage> {
            let window = cap.map_or(WINDOW_WITHOUT_CAP, |cap| cap.window).as_millis() as i64;
            let mut payments = ledger.payments(name, now - 2 * window)?;
            payments.retain(counts);
            Ok(Usage { cap: cap.cloned(), window, now, payments })
        };
        let mut caps: Vec<_> = repo.cap.iter().chain(common_cap).map(Some).collect();
        caps.resize(caps.len().max(1), None);
        let overall = caps.into_iter().map(|cap| usage(cap, &|_| true)).collect::<Result<_>>()?;
        let mut shares = Vec::new();
        for (caller, cap, is_its_own) in capped_callers.iter().filter(|it| it.0.is_granted(name)) {
            let share = usage(Some(cap), is_its_own)?;
            shares.extend((!share.is_idle()).then(|| (caller.name.clone(), share)));
        }
        repos.push(RepoUsage { name: name.clone(), overall, shares });
    }
    repos.sort_by(|a, b| b.fullest().fullness().total_cmp(&a.fullest().fullness()));
    Ok(repos)
}

impl RepoUsage {
    pub fn is_idle(&self) -> bool {
        self.overall.iter().all(Usage::is_idle) && self.shares.is_empty()
    }

    pub fn fullest(&self) -> &Usage {
        let fuller = |a: &&Usage, b: &&Usage| a.fullness().total_cmp(&b.fullness());
        self.overall.iter().max_by(fuller).expect("there is at least one")
    }
}

impl Usage {
    pub fn is_idle(&self) -> bool {
        self.payments.is_empty()
    }

    /// What counts against the cap now.
    pub fn spent(&self) -> Price {
        total(self.counting())
    }

    pub fn allowance(&self) -> Option<Allowance> {
        self.cap.as_ref().map(|cap| Allowance { bits: cap.bits, spent: self.spent() })
    }

    /// The part of the cap that is in use. It is above 1 if the cap has been lowered since.
    pub fn fullness(&self) -> f64 {
        let part = |cap: &Cap| self.spent().bits().as_f64() / f64::from(cap.bits.max(1));
        self.cap.as_ref().map_or(0.0, part)
    }

    /// Each caller's calls and spending that count now, the largest first.
    pub fn by_caller(&self) -> Vec<(Option<&str>, usize, Price)> {
        let mut callers = BTreeMap::<_, Vec<_>>::new();
        for payment in self.counting() {
            callers.entry(payment.caller.as_deref()).or_default().push(payment);
        }
        let sum = |(caller, own): (_, Vec<_>)| (caller, own.len(), total(own));
        let mut rows: Vec<_> = callers.into_iter().map(sum).collect();
        rows.sort_by(|a, b| b.2.cmp(&a.2));
        rows
    }

    /// Each minute by which some bits come back, with what still counts after it; soonest first.
    pub fn returns(&self) -> Vec<(i64, Price)> {
        let (mut returns, mut later) = (Vec::new(), Price::free());
        for payment in self.counting().iter().rev() {
            let minute = (payment.at + self.window + MINUTE - 1) / MINUTE * MINUTE;
            if returns.last().is_none_or(|(last, _)| *last != minute) {
                returns.push((minute, later.clone()));
            }
            later = later.and(&payment.price);
        }
        returns.reverse();
        returns
    }

    /// The bits that count from each moment on at which that changes, in order of time.
    pub fn steps(&self) -> Vec<(i64, f64)> {
        let mut changes = BTreeMap::<i64, f64>::new();
        for payment in &self.payments {
            let bits = payment.price.bits().as_f64();
            // A charge is dated after now if the clock has been set back, and counts already.
            *changes.entry(payment.at.min(self.now)).or_default() += bits;
            *changes.entry(payment.at + self.window).or_default() -= bits;
        }
        let add = |sum: &mut f64, (at, change): (i64, f64)| {
            *sum += change;
            Some((at, sum.max(0.0)))
        };
        changes.into_iter().scan(0.0, add).collect()
    }

    fn counting(&self) -> &[Payment] {
        let first = self.payments.partition_point(|payment| payment.at <= self.now - self.window);
        &self.payments[first..]
    }
}

fn total<'a>(payments: impl IntoIterator<Item = &'a Payment>) -> Price {
    payments.into_iter().fold(Price::free(), |sum, payment| sum.and(&payment.price))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A cap of 32 bits in 10 minutes, at minute 100. A payment is its minute, caller and bits.
    fn usage(payments: &[(i64, &str, u64)]) -> Usage {
        let payment = |&(minute, caller, bits): &(i64, &str, u64)| Payment {
            at: minute * MINUTE,
            caller: Some(caller.into()),
            price: Price::of_bits(bits),
        };
        let (cap, payments) = ("32/10m".parse().ok(), payments.iter().map(payment).collect());
        Usage { cap, window: 10 * MINUTE, now: 100 * MINUTE, payments }
    }

    fn in_minutes(steps: Vec<(i64, f64)>) -> Vec<(i64, f64)> {
        steps.into_iter().map(|(at, bits)| (at / MINUTE, bits)).collect()
    }

    #[test]
    fn a_charge_counts_for_exactly_one_window() {
        let usage = usage(&[(90, "a", 5), (93, "a", 6), (93, "b", 7), (98, "b", 8)]);
        assert_eq!(usage.spent(), Price::of_bits(21));
        assert_eq!(
            usage.by_caller(),
            [(Some("b"), 2, Price::of_bits(15)), (Some("a"), 1, Price::of_bits(6))]
        );
        assert_eq!(
            usage.returns(),
            [(103 * MINUTE, Price::of_bits(8)), (108 * MINUTE, Price::free())]
        );
        assert_eq!(
            in_minutes(usage.steps()),
            [(90, 5.0), (93, 18.0), (98, 26.0), (100, 21.0), (103, 8.0), (108, 0.0)]
        );
    }

    #[test]
    fn a_charge_dated_after_now_counts_already() {
        let usage = usage(&[(104, "a", 6)]);
        assert_eq!(usage.spent(), Price::of_bits(6));
        assert_eq!(in_minutes(usage.steps()), [(100, 6.0), (114, 0.0)]);
    }
}
