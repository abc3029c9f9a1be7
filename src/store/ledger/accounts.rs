//! An account is one repository in one run: its budget, its commit, and what has been spent.
//!
//! Guarantees that within a run an account is only ever made stricter, whatever the workflow says
//! later and whatever the repository is called by then. Relies on `identities` for its other names.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{OptionalExtension, Row, params};

use super::{Ledger, View, now, parsed};
use crate::disclosure::{Allowance, Price, Sensitivity};
use crate::values::{RepoName, RunId};
use crate::workflow::Repo;

/// A run that has made no call for this long no longer keeps its snapshots on disk.
const RUN_IS_IDLE: Duration = Duration::from_secs(24 * 3600);

pub(super) const COLUMNS: &str = "repo, sensitivity, commit_id, spent, bits";

#[derive(Clone, Debug)]
pub struct Account {
    pub repo: RepoName,
    /// The strictest that any workflow has given it in this run.
    pub sensitivity: Sensitivity,
    /// The smallest budget that any workflow has given it in this run; `None` if it is unmetered.
    pub bits: Option<u32>,
    pub commit: Option<String>,
    pub spent: Price,
}

impl Ledger {
    /// Records the workflow's terms for each repository, and warns where the run holds it to stricter ones.
    pub fn open_accounts<'a>(
        &mut self,
        run: &RunId,
        repos: impl IntoIterator<Item = (&'a RepoName, &'a Repo)>,
    ) -> Result<()> {
        self.write(run, |view| {
            for (name, repo) in repos {
                let account = view.account(name, repo)?;
                view.save_terms(&account)?;
                let (held, asked) = match (account.bits, repo.budget()) {
                    _ if account.sensitivity != repo.sensitivity => {
                        (account.sensitivity.to_string(), repo.sensitivity.to_string())
                    }
                    (Some(held), Some(asked)) if held != asked => {
                        (format!("at {held} bits"), format!("at {asked}"))
                    }
                    _ => continue,
                };
                tracing::warn!(
                    "{name} stays {held} in run {run}; --run starts another, in which it is {asked}"
                );
            }
            Ok(())
        })
    }

    /// Fixes the account's commit unless it is fixed already, and returns the one that holds.
    pub fn pin(&mut self, run: &RunId, account: &Account, commit: &str) -> Result<String> {
        self.write(run, |view| {
            view.save_terms(account)?;
            view.set_commit(&account.repo, commit)
        })
    }

    /// The commits of the runs that have been used within the last day.
    pub fn commits_in_use(&self) -> Result<HashSet<(RepoName, String)>> {
        let sql = "SELECT repo, commit_id FROM runs JOIN accounts ON run = id
                   WHERE last_used > ?1 AND commit_id IS NOT NULL";
        let mut query = self.connection.prepare(sql)?;
        let since = now() - RUN_IS_IDLE.as_millis() as i64;
        let rows = query.query_map([since], |row| Ok((parsed(row, 0)?, row.get(1)?)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

impl View<'_> {
    /// The stricter of what the workflow says and what the run holds, under any of the repository's names.
    pub fn account(self, name: &RepoName, repo: &Repo) -> Result<Account> {
        let mut account = Account {
            repo: name.clone(),
            sensitivity: repo.sensitivity,
            bits: repo.budget(),
            commit: None,
            spent: Price::free(),
        };
        for name in self.all_names(name.as_str())? {
            let Some(held) = self.stored_account(&name)? else { continue };
            account.sensitivity = account.sensitivity.max(held.sensitivity);
            account.bits = account.bits.into_iter().chain(held.bits).min();
            account.commit = account.commit.or(held.commit);
            account.spent = account.spent.and(&held.spent);
        }
        Ok(account)
    }

    /// Stores the account's sensitivity and budget, where they are stricter than those stored.
    pub(super) fn save_terms(self, account: &Account) -> Result<()> {
        let (name, mut sensitivity, mut bits) =
            (account.repo.as_str(), account.sensitivity, account.bits);
        if let Some(held) = self.stored_account(name)? {
            sensitivity = sensitivity.max(held.sensitivity);
            bits = bits.into_iter().chain(held.bits).min();
            if (sensitivity, bits) == (held.sensitivity, held.bits) {
                return Ok(());
            }
        }
        self.execute(
            "INSERT INTO accounts (run, repo, sensitivity, bits) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET sensitivity = ?3, bits = ?4",
            params![self.run, name, sensitivity.name(), bits],
        )
    }

    /// Returns the commit that holds, which is an earlier one if there was one.
    pub(super) fn set_commit(self, repo: &RepoName, commit: &str) -> Result<String> {
        let sql = "UPDATE accounts SET commit_id = coalesce(commit_id, ?3)
                   WHERE run = ?1 AND repo = ?2 RETURNING commit_id";
        self.find(sql, params![self.run, repo.as_str(), commit])?.context("the account is not open")
    }

    /// Adds to what has been spent under this name.
    pub(super) fn charge(self, repo: &RepoName, price: &Price) -> Result<()> {
        let held = self.stored_account(repo.as_str())?.context("the account is not open")?;
        let sql = "UPDATE accounts SET spent = ?3 WHERE run = ?1 AND repo = ?2";
        self.execute(sql, params![self.run, repo.as_str(), held.spent.and(price).to_string()])
    }

    fn stored_account(self, name: &str) -> Result<Option<Account>> {
        let sql = format!("SELECT {COLUMNS} FROM accounts WHERE run = ?1 AND repo = ?2");
        let mut query = self.connection.prepare_cached(&sql)?;
        Ok(query.query_row(params![self.run, name], Account::read).optional()?)
    }
}

impl Account {
    /// `None` if the repository is unmetered.
    pub fn allowance(&self) -> Option<Allowance> {
        self.bits.map(|bits| Allowance { bits, spent: self.spent.clone() })
    }

    pub(super) fn read(row: &Row) -> rusqlite::Result<Self> {
        let sensitivity: Sensitivity = parsed(row, 1)?;
        Ok(Self {
            repo: parsed(row, 0)?,
            sensitivity,
            commit: row.get(2)?,
            spent: parsed(row, 3)?,
            bits: row.get::<_, Option<u32>>(4)?.or(sensitivity.budget()),
        })
    }
}
