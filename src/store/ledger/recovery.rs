//! Noticing that the ledger has lost charges, and putting them back.
//!
//! The private log has a line for every call, under the ledger's number for it. So a ledger that is
//! missing, cut short or restored from an old copy ends at a lower number than the log does. If both
//! are rolled back together, nothing here can tell.

use anyhow::{Result, bail};
use rusqlite::params;

use super::{Account, Counter, FILE, Ledger, View};
use crate::disclosure::Price;
use crate::event::Event;
use crate::store::{CallId, Line, Log, State};

pub(super) fn open_if_complete(state: &State) -> Result<Ledger> {
    // The log is written after the ledger, so beside a live broker it must be read first.
    let logged = Log::open(state)?.last_call()?;
    let path = state.path().join(FILE);
    let problem = if logged > 0 && !path.exists() {
        "is missing".to_owned()
    } else {
        let ledger = Ledger::open_unchecked(state)?;
        match ledger.last_call()? {
            last if last >= logged => return Ok(ledger),
            last => format!("ends at call {last}"),
        }
    };
    bail!(
        "the ledger {} {problem}, but the private log beside it goes on to call {logged}. Going on \
         would refill budgets and caps; put the newest ledger back, or run `pinhole recover`, which \
         enters the lost charges again from the log",
        path.display()
    )
}

impl Ledger {
    /// Enters each call that only the private log has, and returns how many there were.
    pub fn recover(state: &State) -> Result<u64> {
        let (log, mut ledger) = (Log::open(state)?, Self::open_unchecked(state)?);
        let (last, mut entered) = (ledger.last_call()?, 0);
        ledger.transact(|connection| {
            log.decisions_after(CallId(last), |run, line| {
                entered += 1;
                View { connection, run }.enter_again(line)
            })?;
            if entered > 0 {
                // One of the lost calls may have used an approval up.
                connection.execute("DELETE FROM approvals WHERE approved IS NOT NULL", [])?;
            }
            Ok(entered)
        })
    }

    fn last_call(&self) -> Result<i64> {
        let sql = "SELECT coalesce(max(id), 0) FROM calls";
        Ok(self.connection.query_row(sql, [], |row| row.get(0))?)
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
