//! A run's charges and balances, read together.
//!
//! Guarantees that both are from one moment, and that they hold only what the asker has been told,
//! so a report of them is safe to publish. Relies on the ledger to hold no cause of a failure.

use anyhow::Result;
use rusqlite::Row;

use super::accounts::COLUMNS;
use super::{Account, Ledger, parsed};
use crate::disclosure::{Bits, Price, Sensitivity};
use crate::values::RunId;

pub struct Statement {
    pub run: RunId,
    pub accounts: Vec<Account>,
    pub calls: Vec<Charge>,
}

pub struct Charge {
    /// `script` or `agent`.
    pub enclave: String,
    pub repo: Option<String>,
    pub sensitivity: Option<Sensitivity>,
    pub bits: Bits,
    pub ok: bool,
    /// `None` if the call was never released.
    pub mark_ms: Option<u32>,
}

impl Ledger {
    pub fn statement(&mut self, run: &RunId) -> Result<Statement> {
        self.view(run).started()?;
        let reading = self.connection.transaction()?;
        let sql = format!("SELECT {COLUMNS} FROM accounts WHERE run = ?1 ORDER BY rowid");
        let accounts =
            reading.prepare(&sql)?.query_map([run], Account::read)?.collect::<Result<_, _>>()?;
        let sql = "SELECT kind, repo, sensitivity, coalesce(price, '1'), ok, mark FROM calls WHERE run = ?1 ORDER BY id";
        let calls =
            reading.prepare(sql)?.query_map([run], Charge::read)?.collect::<Result<_, _>>()?;
        Ok(Statement { run: run.clone(), accounts, calls })
    }
}

impl Charge {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        let repo: Option<String> = row.get(1)?;
        Ok(Self {
            enclave: row.get(0)?,
            sensitivity: repo.is_some().then(|| parsed(row, 2)).transpose()?,
            repo,
            bits: parsed::<Price>(row, 3)?.bits(),
            ok: row.get(4)?,
            mark_ms: row.get(5)?,
        })
    }
}
