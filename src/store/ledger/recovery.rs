//! Noticing that the ledger has lost charges, and putting them back.
//!
//! Guarantees that a ledger which has vanished, or is older than the private log, is refused. It
//! relies on the log, which has a line for every call under the ledger's number for it: a ledger that
//! is cut short or restored from an old copy ends at a lower number than the log does. If both are
//! rolled back together, nothing here can tell.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use rusqlite::params;

use super::{Account, Counter, FILE, Ledger, View};
use crate::disclosure::Price;
use crate::event::Event;
use crate::store::{CallId, Line, Log, State, database, log};

const LAST_CALL: &str = "SELECT coalesce(max(id), 0) FROM calls";
const WAY_OUT: &str = "Going on would refill budgets and caps; put the newest ledger back, or run \
                       `pinhole recover`, which enters the lost charges again from the private log";

pub(super) fn open_if_complete(state: &State) -> Result<Ledger> {
    // The log is written after the ledger, so beside a live broker it must be read first.
    let (path, logged) = (state.path().join(FILE), Log::open(state)?.last_call()?);
    require_present(&path, logged)?;
    let ledger = Ledger::open_unchecked(state)?;
    require_current(&path, ledger.last_call()?, logged).map(|()| ledger)
}

/// `logged` is the number of the private log's last call.
fn require_present(path: &Path, logged: i64) -> Result<()> {
    let is_missing = database::has_vanished(path) || (logged > 0 && !path.exists());
    ensure!(!is_missing, "the ledger {} is missing. {WAY_OUT}", path.display());
    Ok(())
}

fn require_current(path: &Path, last: i64, logged: i64) -> Result<()> {
    ensure!(
        last >= logged,
        "the ledger {} ends at call {last}, but the private log beside it goes on to call \
         {logged}. {WAY_OUT}",
        path.display()
    );
    Ok(())
}

impl Ledger {
    /// Refuses what [`Ledger::open`] would, but upgrades neither database.
    pub fn check(state: &State) -> Result<()> {
        let logged = database::peek(&state.path().join(log::FILE), log::LAST_CALL)?;
        let path = state.path().join(FILE);
        require_present(&path, logged)?;
        require_current(&path, database::peek(&path, LAST_CALL)?, logged)
    }

    /// Enters each call that only the private log has, and returns how many there were.
    pub fn recover(state: &State) -> Result<i64> {
        let (log, mut ledger) = (Log::open(state)?, Self::open_unchecked(state)?);
        let (logged, last, mut entered) = (log.last_call()?, ledger.last_call()?, 0);
        ledger.transact(|connection| {
            log.decisions_after(CallId(last), |run, line| {
                entered += 1;
                View { connection, run }.enter_again(line)
            })?;
            if entered > 0 {
                // One of the lost calls may have used an approval up.
                connection.execute("DELETE FROM approvals WHERE approved IS NOT NULL", [])?;
            }
            Ok(())
        })?;
        if (logged, last) == (0, 0) {
            tracing::warn!(
                "neither the ledger nor the private log has any call, so every budget and cap is \
                 full; if there were charges, only a backup has them"
            );
        }
        let unknown = logged - last - entered;
        if unknown > 0 {
            tracing::warn!(
                "{unknown} of the calls after call {last} are in neither the ledger nor the private \
                 log, so their charges are lost; a newer backup of the ledger may have them"
            );
        }
        Ok(entered)
    }

    fn last_call(&self) -> Result<i64> {
        Ok(self.connection.query_row(LAST_CALL, [], |row| row.get(0))?)
    }
}

impl View<'_> {
    /// The log has prices only to a thousandth of a bit, so each is rounded up to whole bits.
    fn enter_again(self, Line { call, record }: Line) -> Result<()> {
        let at = record.at.as_millisecond();
        let (kind, account, price) = match record.event()? {
            Event::Admit(admitted) => {
                self.begin(admitted.caller.as_deref(), at)?;
                let account = Account {
                    repo: admitted.repo,
                    sensitivity: admitted.sensitivity,
                    bits: admitted.budget.or(admitted.sensitivity.budget()),
                    commit: None,
                    spent: Price::free(),
                };
                self.save_terms(&account)?;
                self.set_commit(&account.repo, &admitted.commit)?;
                let price =
                    account.bits.map(|_| Price::of_bits(admitted.bits.as_f64().ceil() as u64));
                price.iter().try_for_each(|price| self.charge(&account.repo, price))?;
                (admitted.kind, Some(account), price)
            }
            Event::Refuse { kind, caller, .. } => {
                self.begin(caller.as_deref(), at)?;
                (kind, None, None)
            }
            _ => bail!("the private log has an event where an admission should be"),
        };
        self.count(Counter::Calls(kind))?;
        self.execute("UPDATE runs SET last_used = ?2 WHERE id = ?1", params![self.run, at])?;
        self.insert_call(call, kind, account.as_ref(), price.as_ref(), at).map(drop)
    }
}
