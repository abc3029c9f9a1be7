//! What has been spent over all runs, for the owner to read.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;

use super::identities::{all_names, all_names_of_caller};
use super::{Ledger, parsed};
use crate::disclosure::Price;
use crate::values::{RepoName, RunId};

pub struct RunSummary {
    pub id: RunId,
    /// Only a service's runs have one.
    pub caller: Option<String>,
    pub started: Timestamp,
    pub last_used: Timestamp,
    /// Refused calls included.
    pub calls: u32,
    /// Each repository that the run has been charged for.
    pub spent: Vec<(RepoName, Price)>,
}

/// The charge for one call.
#[derive(Clone)]
pub struct Payment {
    /// In milliseconds since the epoch.
    pub at: i64,
    pub caller: Option<String>,
    pub price: Price,
}

impl Ledger {
    /// The `most` runs that were used last, newest first: of anyone, or of `caller`.
    pub fn recent_runs(&self, most: u32, caller: Option<&str>) -> Result<Vec<RunSummary>> {
        let sql = "SELECT id, caller, started, last_used,
                       (SELECT count(*) FROM calls WHERE run = runs.id)
                   FROM runs WHERE ?2 IS NULL OR caller = ?2
                   ORDER BY last_used DESC, rowid DESC LIMIT ?1";
        let mut runs = self.connection.prepare(sql)?;
        let sql = "SELECT repo, spent FROM accounts WHERE run = ?1 AND spent != '1' ORDER BY repo";
        let mut accounts = self.connection.prepare(sql)?;
        let summaries = runs.query_and_then(params![most, caller], |row| {
            let id: RunId = parsed(row, 0)?;
            let spent = accounts.query_map([&id], |row| Ok((parsed(row, 0)?, parsed(row, 1)?)))?;
            Ok(RunSummary {
                spent: spent.collect::<Result<_, _>>()?,
                id,
                caller: row.get(1)?,
                started: Timestamp::from_millisecond(row.get(2)?)?,
                last_used: Timestamp::from_millisecond(row.get(3)?)?,
                calls: row.get(4)?,
            })
        })?;
        summaries.collect()
    }

    /// The charges to a repository, under any of its names, that came after `since`; oldest first.
    pub fn payments(&self, repo: &RepoName, since: i64) -> Result<Vec<Payment>> {
        let sql = "SELECT reserved, caller, price FROM calls
                   WHERE repo = ?1 AND reserved > ?2 AND price IS NOT NULL";
        let mut query = self.connection.prepare_cached(sql)?;
        let mut payments = Vec::new();
        for name in all_names(&self.connection, repo.as_str())? {
            let mut rows = query.query(params![name, since])?;
            while let Some(row) = rows.next()? {
                payments.push(Payment {
                    at: row.get(0)?,
                    caller: row.get(1)?,
                    price: parsed(row, 2)?,
                });
            }
        }
        payments.sort_by_key(|payment| payment.at);
        Ok(payments)
    }

    /// Tells which payments count against this caller's own cap, whatever it was called then.
    pub fn is_paid_by(&self, caller: &str) -> Result<impl Fn(&Payment) -> bool + use<>> {
        let names = all_names_of_caller(&self.connection, caller)?;
        Ok(move |payment: &Payment| {
            payment.caller.as_ref().is_some_and(|payer| names.contains(payer))
        })
    }
}
