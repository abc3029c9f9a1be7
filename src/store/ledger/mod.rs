//! Charges and balances.
//!
//! The ledger holds only what the caller knows already, and is written only at admission,
//! cancellation and release. So whatever reads it, and however long that takes, shows nothing of a running enclave.

mod admission;
mod statement;

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

pub use admission::{Admission, CallId, Permit};
pub use statement::Statement;

use super::{State, database};
use crate::disclosure::{Allowance, Kind, Price, Sensitivity};
use crate::values::{RepoName, RunId};

const MIGRATIONS: [&str; 1] = [include_str!("1.sql")];

pub struct Ledger {
    connection: Connection,
}

/// One repository in one run.
#[derive(Clone, Debug)]
pub struct Account {
    pub repo: RepoName,
    /// The strictest that any workflow has given it in this run.
    pub sensitivity: Sensitivity,
    pub commit: Option<String>,
    pub spent: Price,
}

/// What the next broker must know to end a turn properly, should this one die.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenTurn {
    /// The kernel's boot ID, which `started` counts from.
    pub boot: String,
    pub started: Duration,
    pub deadline: Option<Duration>,
    /// The mark by which every enclave of the turn has timed out.
    pub latest_mark: Duration,
}

/// Reads one run's part of the ledger, inside an admission or outside.
#[derive(Clone, Copy)]
pub struct View<'a> {
    connection: &'a Connection,
    run: &'a RunId,
}

impl Ledger {
    pub fn open(state: &State) -> Result<Self> {
        Ok(Self { connection: database::open(&state.path().join("ledger.db"), &MIGRATIONS)? })
    }

    /// The run that was last started or charged.
    pub fn latest_run(&self) -> Result<Option<RunId>> {
        let sql = "SELECT id FROM runs ORDER BY last_used DESC, rowid DESC LIMIT 1";
        Ok(self.connection.query_row(sql, [], |row| parsed(row, 0)).optional()?)
    }

    pub fn view<'a>(&'a self, run: &'a RunId) -> View<'a> {
        View { connection: &self.connection, run }
    }

    /// Starts the run unless it exists, with an account for each repository. A sensitivity may be
    /// tightened here, and is never loosened.
    pub fn begin(
        &mut self,
        run: &RunId,
        repos: impl IntoIterator<Item = (RepoName, Sensitivity)>,
    ) -> Result<()> {
        self.write(run, |view| {
            let sql = "INSERT OR IGNORE INTO runs (id, started, last_used) VALUES (?1, ?2, ?2)";
            view.execute(sql, params![view.run, now()])?;
            for (repo, asked) in repos {
                match view.find_account(&repo)?.map(|account| account.sensitivity) {
                    Some(held) if held == asked => {}
                    Some(held) if held > asked => tracing::warn!(
                        "{repo} stays {held} in run {}; --run starts another, in which it is {asked}",
                        view.run
                    ),
                    _ => view.execute(
                        "INSERT INTO accounts (run, repo, sensitivity) VALUES (?1, ?2, ?3)
                         ON CONFLICT DO UPDATE SET sensitivity = ?3",
                        params![view.run, repo.as_str(), asked.name()],
                    )?,
                }
            }
            Ok(())
        })
    }

    /// Fixes the repository's commit unless it is fixed already, and returns the one that holds.
    pub fn pin(&mut self, run: &RunId, repo: &RepoName, commit: &str) -> Result<String> {
        self.write(run, |view| {
            let sql = "UPDATE accounts SET commit_id = ?3 WHERE run = ?1 AND repo = ?2 AND commit_id IS NULL";
            view.execute(sql, params![view.run, repo.as_str(), commit])?;
            view.account(repo)?.commit.context("the commit was not recorded")
        })
    }

    pub fn amend_turn(&mut self, run: &RunId, turn: &OpenTurn) -> Result<()> {
        let sql = "UPDATE runs SET open_turn = ?2 WHERE id = ?1";
        self.write(run, |view| view.execute(sql, params![view.run, serde_json::to_string(turn)?]))
    }

    /// Ends the open turn. `released` is each call whose reply goes out, with its status.
    pub fn release(
        &mut self,
        run: &RunId,
        released: &[(CallId, bool)],
        mark: Duration,
    ) -> Result<()> {
        self.write(run, |view| {
            for (call, ok) in released {
                let sql = "UPDATE calls SET ok = ?2, mark = ?3 WHERE id = ?1";
                view.execute(sql, params![call.0, ok, mark.as_millis() as i64])?;
            }
            view.execute("UPDATE runs SET open_turn = NULL WHERE id = ?1", [view.run])
        })
    }

    /// One transaction, which is on disk when this returns.
    fn write<T>(&mut self, run: &RunId, change: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let commit = || -> Result<T> {
            let transaction =
                self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = change(View { connection: &transaction, run })?;
            transaction.commit()?;
            Ok(value)
        };
        commit().context("cannot write the ledger")
    }
}

impl View<'_> {
    pub fn account(self, repo: &RepoName) -> Result<Account> {
        self.find_account(repo)?
            .ok_or_else(|| anyhow!("run {} has no account for {repo}", self.run))
    }

    fn find_account(self, repo: &RepoName) -> Result<Option<Account>> {
        let sql =
            "SELECT repo, sensitivity, commit_id, spent FROM accounts WHERE run = ?1 AND repo = ?2";
        let mut query = self.connection.prepare_cached(sql)?;
        Ok(query.query_row(params![self.run, repo.as_str()], Account::read).optional()?)
    }

    /// Everything charged to the repository, in any run, within `window` of now.
    pub fn spent_lately(self, repo: &RepoName, window: Duration) -> Result<Price> {
        let sql = "SELECT price FROM calls WHERE repo = ?1 AND reserved > ?2 AND price IS NOT NULL";
        let since = now().saturating_sub(window.as_millis().try_into()?);
        let mut query = self.connection.prepare_cached(sql)?;
        let mut prices = query.query_map(params![repo.as_str(), since], |row| parsed(row, 0))?;
        prices.try_fold(Price::free(), |spent, price| Ok(spent.and(&price?)))
    }

    pub fn invocations(self, kind: Kind) -> Result<u64> {
        Ok(self.of_run::<i64>(counter(kind))?.try_into()?)
    }

    pub fn started(self) -> Result<Timestamp> {
        Ok(Timestamp::from_millisecond(self.of_run("started")?)?)
    }

    pub fn open_turn(self) -> Result<Option<OpenTurn>> {
        Ok(self
            .of_run::<Option<String>>("open_turn")?
            .as_deref()
            .map(serde_json::from_str)
            .transpose()?)
    }

    fn of_run<T: rusqlite::types::FromSql>(self, column: &'static str) -> Result<T> {
        let mut query =
            self.connection.prepare_cached(&format!("SELECT {column} FROM runs WHERE id = ?1"))?;
        let value = query.query_row([self.run], |row| row.get(0)).optional()?;
        value.with_context(|| format!("there is no run {} in this state directory", self.run))
    }

    fn execute(self, sql: &str, parameters: impl rusqlite::Params) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute(parameters)?;
        Ok(())
    }
}

impl Account {
    /// `None` if the repository is unmetered.
    pub fn allowance(&self) -> Option<Allowance> {
        self.sensitivity.budget().map(|bits| Allowance { bits, spent: self.spent.clone() })
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            repo: parsed(row, 0)?,
            sensitivity: parsed(row, 1)?,
            commit: row.get(2)?,
            spent: parsed(row, 3)?,
        })
    }
}

fn counter(kind: Kind) -> &'static str {
    match kind {
        Kind::Script => "script_calls",
        Kind::Agent => "agent_calls",
    }
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn parsed<T: FromStr>(row: &Row, column: usize) -> rusqlite::Result<T> {
    let damaged =
        rusqlite::Error::InvalidColumnType(column, "text".into(), rusqlite::types::Type::Text);
    row.get_ref(column)?.as_str()?.parse().map_err(|_| damaged)
}
