//! The transaction in which a turn's calls are counted and charged.
//!
//! Guarantees that a [`Permit`] for a metered repository is made only with a charge that fits the
//! run's budget. Relies on the broker to check the caps, and to use no permit unless the
//! transaction has been committed.

use std::fmt;

use anyhow::{Context, Result};
use rusqlite::params;

use super::{Account, Counter, Ledger, OpenTurn, View};
use crate::disclosure::{Kind, Price, Sensitivity};
use crate::values::{RepoName, RunId};
use crate::workflow::Repo;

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
    /// Opens a turn, along with whatever `decide` records.
    pub fn admit<T>(
        &mut self,
        run: &RunId,
        kind: Kind,
        turn: &OpenTurn,
        decide: impl FnOnce(&Admission) -> Result<T>,
    ) -> Result<T> {
        self.write(run, |view| {
            view.set_turn(turn)?;
            decide(&Admission { view, kind })
        })
    }
}

impl Admission<'_> {
    pub fn count_invocation(&self) -> Result<()> {
        self.view.count(Counter::Calls(self.kind))
    }

    /// Charges `price`, which only an unmetered repository goes without. Nothing undoes a charge.
    pub fn reserve(&self, name: &RepoName, repo: &Repo, price: Option<&Price>) -> Result<Permit> {
        let account = self.view.account(name, repo)?;
        let call = self.record(Some(&account), price)?;
        if let Some(allowance) = account.allowance() {
            let price = price.filter(|price| allowance.admits(price));
            self.view.charge(name, price.context("a charge does not fit its budget")?)?;
        }
        Ok(Permit { call, repo: account.repo, sensitivity: account.sensitivity })
    }

    /// Records a refusal, which costs no bits.
    pub fn refuse(&self, account: Option<&Account>) -> Result<CallId> {
        self.record(account, None)
    }

    fn record(&self, account: Option<&Account>, price: Option<&Price>) -> Result<CallId> {
        account.map(|account| self.view.save_terms(account)).transpose()?;
        self.view.insert_call(None, self.kind, account, price, self.view.stamp()?)
    }
}

impl View<'_> {
    /// Without a `number`, the call gets the next.
    pub(super) fn insert_call(
        self,
        number: Option<CallId>,
        kind: Kind,
        account: Option<&Account>,
        price: Option<&Price>,
        at: i64,
    ) -> Result<CallId> {
        let (repo, sensitivity) = account.map(|a| (a.repo.as_str(), a.sensitivity.name())).unzip();
        let (number, price) = (number.map(|call| call.0), price.map(Price::to_string));
        self.execute(
            "INSERT INTO calls (id, run, kind, repo, sensitivity, reserved, price, caller)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, (SELECT caller FROM runs WHERE id = ?2))",
            params![number, self.run, kind.name(), repo, sensitivity, at, price],
        )?;
        Ok(CallId(self.connection.last_insert_rowid()))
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
