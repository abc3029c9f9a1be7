//! The transaction in which a turn's calls are counted and charged.

use std::fmt;

use anyhow::{Result, ensure};
use rusqlite::params;

use super::{Account, Ledger, OpenTurn, View, counter, now};
use crate::disclosure::{Kind, Price, Sensitivity};
use crate::values::{RepoName, RunId};

/// A call's number, unique in a state directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct CallId(pub i64);

/// The right to run one enclave over one repository. Only [`Admission::reserve`] makes one, it
/// cannot be copied, and running the enclave uses it up. So nothing metered runs uncharged.
#[derive(Debug)]
pub struct Permit {
    call: CallId,
    repo: RepoName,
    sensitivity: Sensitivity,
}

pub struct Admission<'a> {
    pub view: View<'a>,
    kind: Kind,
}

impl Ledger {
    /// Opens a turn and counts one invocation, along with whatever `decide` records.
    pub fn admit<T>(
        &mut self,
        run: &RunId,
        kind: Kind,
        turn: &OpenTurn,
        decide: impl FnOnce(&Admission) -> Result<T>,
    ) -> Result<T> {
        self.write(run, |view| {
            let decided = decide(&Admission { view, kind })?;
            let calls = counter(kind);
            let sql = format!("UPDATE runs SET {calls} = {calls} + 1, open_turn = ?2, last_used = ?3 WHERE id = ?1");
            view.execute(&sql, params![view.run, serde_json::to_string(turn)?, now()])?;
            Ok(decided)
        })
    }
}

impl Admission<'_> {
    /// Charges `price`, which only an unmetered repository goes without. Nothing undoes a charge.
    pub fn reserve(&self, account: &Account, price: Option<&Price>) -> Result<Permit> {
        if let Some(allowance) = account.allowance() {
            let price = price.filter(|price| allowance.admits(price));
            let Some(price) = price else { anyhow::bail!("a charge does not fit its budget") };
            let sql = "UPDATE accounts SET spent = ?4 WHERE run = ?1 AND repo = ?2 AND spent = ?3";
            let (before, after) = (account.spent.to_string(), account.spent.and(price).to_string());
            self.view.execute(sql, params![self.view.run, account.repo.as_str(), before, after])?;
            ensure!(self.view.connection.changes() == 1, "an account changed during its admission");
        }
        let call = self.record(Some(account), price)?;
        Ok(Permit { call, repo: account.repo.clone(), sensitivity: account.sensitivity })
    }

    /// Records a refusal, which costs no bits.
    pub fn refuse(&self, account: Option<&Account>) -> Result<CallId> {
        self.record(account, None)
    }

    fn record(&self, account: Option<&Account>, price: Option<&Price>) -> Result<CallId> {
        let (repo, sensitivity) = account.map(|a| (a.repo.as_str(), a.sensitivity.name())).unzip();
        self.view.execute(
            "INSERT INTO calls (run, kind, repo, sensitivity, reserved, price) VALUES (?, ?, ?, ?, ?, ?)",
            params![self.view.run, self.kind.name(), repo, sensitivity, now(), price.map(Price::to_string)],
        )?;
        Ok(CallId(self.view.connection.last_insert_rowid()))
    }
}

impl Permit {
    pub fn call(&self) -> CallId {
        self.call
    }

    pub fn repo(&self) -> &RepoName {
        &self.repo
    }

    pub fn is_metered(&self) -> bool {
        self.sensitivity.is_metered()
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
