//! What has been spent within the window of a cap.
//!
//! Guarantees the exact product of every charge in the window, under all the names that the
//! repository and the caller have had. Relies on `identities` for those names.

use std::time::Duration;

use anyhow::Result;
use rusqlite::params;

use super::identities::all_names_of_caller;
use super::{View, now, parsed};
use crate::disclosure::Price;
use crate::values::RepoName;

/// How often the repository ?1 has been charged each price since the time ?2: by the caller ?3, or
/// by anyone if that is null. A window can hold tens of thousands of charges, but few prices. So
/// this steps from one price to the next in the index `charges`, and counts only the window of each.
const CHARGES_BY_PRICE: &str = "
    WITH RECURSIVE prices (one) AS (
        SELECT min(price) FROM calls WHERE repo = ?1 AND price IS NOT NULL
        UNION ALL
        SELECT (SELECT min(price) FROM calls WHERE repo = ?1 AND price > one)
        FROM prices WHERE one IS NOT NULL
    )
    SELECT one, (
        SELECT count(*) FROM calls
        WHERE repo = ?1 AND price = one AND reserved > ?2 AND (?3 IS NULL OR caller = ?3)
    ) FROM prices WHERE one IS NOT NULL";

impl View<'_> {
    /// All that was charged to the repository within `window` of now: in any run, or in those of `caller`.
    pub fn spent_lately(
        self,
        repo: &RepoName,
        window: Duration,
        caller: Option<&str>,
    ) -> Result<Price> {
        let payers = match caller {
            Some(caller) => {
                all_names_of_caller(self.connection, caller)?.into_iter().map(Some).collect()
            }
            None => vec![None],
        };
        let since = now().saturating_sub(window.as_millis().try_into()?);
        let mut query = self.connection.prepare_cached(CHARGES_BY_PRICE)?;
        let mut spent = Price::free();
        for name in self.all_names(repo.as_str())? {
            for payer in &payers {
                let mut prices = query.query(params![name, since, payer])?;
                while let Some(row) = prices.next()? {
                    spent = spent.and(&parsed::<Price>(row, 0)?.times(row.get(1)?));
                }
            }
        }
        Ok(spent)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Ledger, MIGRATIONS, caller_name};
    use super::*;
    use crate::store::database;

    const HOUR: Duration = Duration::from_secs(3600);

    /// The prices are primes, so a product shows just which charges were counted.
    fn ledger(folder: &std::path::Path) -> Ledger {
        let path = folder.join("ledger.db");
        let (recent, old) = (now() - 1000, now() - 2 * HOUR.as_millis() as i64);
        let charges = format!(
            "INSERT INTO runs (id, caller, started, last_used)
                 VALUES ('a', 'ann', 0, 0), ('b', 'bob', 0, 0), ('c', NULL, 0, 0);
             INSERT INTO calls (kind, run, repo, reserved, price) SELECT 'script', * FROM (VALUES
                 ('a', 'o/x', {recent}, '2'), ('a', 'o/x', {recent}, '2'), ('a', 'o/x', {old}, '2'),
                 ('b', 'o/x', {recent}, '2'), ('b', 'o/x', {recent}, '11'), ('a', 'o/x', {old}, '13'),
                 ('c', 'o/x', {recent}, '3'), ('a', 'o/x', {recent}, NULL), ('a', 'o/y', {recent}, '5'));
             UPDATE calls SET caller = (SELECT caller FROM runs WHERE id = run)"
        );
        let connection = database::open(&path, &MIGRATIONS).unwrap();
        connection.execute_batch(&charges).unwrap();
        Ledger { connection }
    }

    fn spent(ledger: &Ledger, repo: &str, hours: u32, caller: Option<&str>) -> u64 {
        let (run, repo) = ("any".parse().unwrap(), repo.parse().unwrap());
        let spent = ledger.view(&run).spent_lately(&repo, HOUR * hours, caller);
        spent.unwrap().to_string().parse().unwrap()
    }

    #[test]
    fn each_charge_in_the_window_counts_once_under_any_name() {
        let folder = tempfile::tempdir().unwrap();
        let mut ledger = ledger(folder.path());
        assert_eq!(spent(&ledger, "o/x", 1, None), 2 * 2 * 2 * 11 * 3);
        assert_eq!(spent(&ledger, "o/x", 1, Some("ann")), 2 * 2);
        assert_eq!(spent(&ledger, "o/x", 3, Some("ann")), 2 * 2 * 2 * 13);
        assert_eq!(spent(&ledger, "o/y", 1, Some("bob")), 1);
        assert_eq!(spent(&ledger, "o/z", 1, None), 1);

        let repos = ["o/x", "o/y"].map(|name| (name.into(), "repository".into()));
        let callers = ["ann", "bob"].map(|name| (caller_name(name), "token".into()));
        ledger.link(repos.into_iter().chain(callers)).unwrap();
        assert_eq!(spent(&ledger, "o/y", 1, Some("bob")), 2 * 2 * 2 * 11 * 5);
    }

    #[test]
    fn a_cap_is_worked_out_from_the_index_alone() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = ledger(folder.path());
        let explain = format!("EXPLAIN QUERY PLAN {CHARGES_BY_PRICE}");
        let mut query = ledger.connection.prepare(&explain).unwrap();
        let steps = query.query_map(params!["o/x", 0, "ann"], |row| row.get::<_, String>(3));
        let mut steps: Vec<_> = steps.unwrap().map(Result::unwrap).collect();
        steps.retain(|step| step.contains(" calls"));
        assert_eq!(steps.len(), 3, "{steps:?}");
        assert!(steps.iter().all(|step| step.contains("COVERING INDEX charges")), "{steps:?}");
        assert!(steps.iter().any(|step| step.ends_with("price=? AND reserved>?)")), "{steps:?}");
    }
}
