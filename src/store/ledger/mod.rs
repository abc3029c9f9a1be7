//! Charges and balances.
//!
//! The ledger guarantees that a charge is on disk before its [`Permit`] exists, and that nothing
//! undoes one. It holds only what callers know already, and is written only before a launch, on
//! cancellation and at release. So whatever reads it, and however long that takes, shows nothing of
//! a running enclave. It relies on SQLite, and on a disk that keeps what it has acknowledged.

mod accounts;
mod admission;
mod approvals;
mod caps;
mod identities;
mod recovery;
mod replies;
mod runs;
mod spending;
mod statement;

use std::str::FromStr;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};

pub use accounts::Account;
pub use admission::{Admission, CallId, Permit};
pub use approvals::{Approval, MAX_WAITING_APPROVALS, Proposal, Waiting};
pub use identities::caller_name;
pub use runs::{Counter, OpenTurn};
pub use spending::{Payment, RunSummary};
pub use statement::Statement;

use super::{State, database};
use crate::values::RunId;

pub(super) const FILE: &str = "ledger.db";
const MIGRATIONS: [&str; 2] = [include_str!("1.sql"), include_str!("2.sql")];

pub struct Ledger {
    connection: Connection,
}

/// Reads one run's part of the ledger, inside an admission or outside.
#[derive(Clone, Copy)]
pub struct View<'a> {
    connection: &'a Connection,
    run: &'a RunId,
}

impl Ledger {
    /// Refuses a ledger that has lost charges, as far as the private log can tell.
    pub fn open(state: &State) -> Result<Self> {
        recovery::open_if_complete(state)
    }

    fn open_unchecked(state: &State) -> Result<Self> {
        Ok(Self { connection: database::open(&state.path().join(FILE), &MIGRATIONS)? })
    }

    pub fn view<'a>(&'a self, run: &'a RunId) -> View<'a> {
        View { connection: &self.connection, run }
    }

    /// Makes the file whole by itself, as closing it would.
    pub fn flush(&self) -> Result<()> {
        database::flush(&self.connection)
    }

    /// Makes the next write quicker.
    pub fn warm_up(&self) -> Result<()> {
        database::warm_up(&self.connection)
    }

    /// One transaction, which is on disk when this returns.
    fn transact<T>(&mut self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let commit = || -> Result<T> {
            let transaction =
                self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = change(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        commit().context("cannot write the ledger")
    }

    fn write<T>(&mut self, run: &RunId, change: impl FnOnce(View) -> Result<T>) -> Result<T> {
        self.transact(|connection| change(View { connection, run }))
    }
}

impl View<'_> {
    fn execute(self, sql: &str, parameters: impl rusqlite::Params) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute(parameters)?;
        Ok(())
    }

    /// The first column of the first row, if there is a row.
    fn find<T: rusqlite::types::FromSql>(
        self,
        sql: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Option<T>> {
        let mut query = self.connection.prepare_cached(sql)?;
        Ok(query.query_row(parameters, |row| row.get(0)).optional()?)
    }

    /// The time to record for a new call. It is never before that of the last, so a charge made
    /// while the clock is set back does not leave a cap's window early.
    fn stamp(self) -> Result<i64> {
        let last = self.find("SELECT reserved FROM calls ORDER BY id DESC LIMIT 1", [])?;
        Ok(now().max(last.unwrap_or_default()))
    }
}

#[cfg(test)]
thread_local! {
    /// If a test sets it, the time that ledgers see on its thread, in milliseconds since the epoch.
    pub static PRETENDED_TIME: std::cell::Cell<Option<i64>> = const { std::cell::Cell::new(None) };
}

fn now() -> i64 {
    #[cfg(test)]
    if let Some(time) = PRETENDED_TIME.get() {
        return time;
    }
    Timestamp::now().as_millisecond()
}

fn parsed<T: FromStr>(row: &Row, column: usize) -> rusqlite::Result<T> {
    let damaged =
        rusqlite::Error::InvalidColumnType(column, "text".into(), rusqlite::types::Type::Text);
    row.get_ref(column)?.as_str()?.parse().map_err(|_| damaged)
}
