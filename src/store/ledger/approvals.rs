//! Requests that wait for the owner's consent.
//!
//! Guarantees that an approved request runs once, however the service ends. It relies on the broker
//! to use the approval up in the transaction that charges the request.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Admission, Ledger, now};
use crate::disclosure::Bits;
use crate::disclosure::json::excerpt;

/// For each caller.
pub const MAX_WAITING_APPROVALS: u32 = 16;
const VALID_FOR: Duration = Duration::from_secs(24 * 3600);

/// What the owner decides on.
#[derive(Debug, Serialize, Deserialize)]
pub struct Proposal {
    /// For a sweep, the names with commas between them.
    pub repo: String,
    /// The price, for each repository.
    pub bits: Bits,
    pub request: Value,
    /// The script or prompt of a named question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// Where a request stands that needs the owner's consent.
pub enum Approval {
    /// It had been given, and is now used up.
    Given,
    /// The request waits under this ID.
    Waiting(String),
    TooManyWaiting,
}

pub struct Waiting {
    pub id: String,
    pub caller: String,
    pub asked: Timestamp,
    pub proposal: Proposal,
}

impl Admission<'_> {
    /// Uses up the caller's approval of the request with this digest, or else asks for one.
    pub fn approval(&self, caller: &str, digest: &str, proposal: &Proposal) -> Result<Approval> {
        let view = self.view;
        let lapsed = view.stamp()? - VALID_FOR.as_millis() as i64;
        view.execute("DELETE FROM approvals WHERE approved < ?", [lapsed])?;

        let sql = "DELETE FROM approvals WHERE caller = ? AND digest = ? AND approved IS NOT NULL
                   RETURNING id";
        if view.find::<String>(sql, [caller, digest])?.is_some() {
            return Ok(Approval::Given);
        }
        let sql = "SELECT id FROM approvals WHERE caller = ? AND digest = ?";
        if let Some(id) = view.find(sql, [caller, digest])? {
            return Ok(Approval::Waiting(id));
        }
        let sql = "SELECT count(*) FROM approvals WHERE caller = ? AND approved IS NULL";
        if view.find(sql, [caller])? >= Some(MAX_WAITING_APPROVALS) {
            return Ok(Approval::TooManyWaiting);
        }
        let id = format!("{:012x}", getrandom::u64()? >> 16);
        let sql = "INSERT INTO approvals (id, caller, digest, shown, asked) VALUES (?, ?, ?, ?, ?)";
        view.execute(sql, params![id, caller, digest, serde_json::to_string(proposal)?, now()])?;
        Ok(Approval::Waiting(id))
    }
}

impl Ledger {
    /// The oldest first.
    pub fn waiting_approvals(&self) -> Result<Vec<Waiting>> {
        let sql = "SELECT id, caller, asked, shown FROM approvals WHERE approved IS NULL
                   ORDER BY asked, rowid";
        self.connection.prepare(sql)?.query_and_then([], Waiting::read)?.collect()
    }

    pub fn approve(&mut self, id: &str) -> Result<Waiting> {
        let sql = "UPDATE approvals SET approved = ?2 WHERE id = ?1 AND approved IS NULL
                   RETURNING id, caller, asked, shown";
        self.decide(id, sql, params![id, now()])
    }

    /// Also takes back an approval that has not been used.
    pub fn deny(&mut self, id: &str) -> Result<Waiting> {
        self.decide(
            id,
            "DELETE FROM approvals WHERE id = ? RETURNING id, caller, asked, shown",
            [id],
        )
    }

    fn decide(&mut self, id: &str, sql: &str, values: impl rusqlite::Params) -> Result<Waiting> {
        let mut decided: Vec<_> = self.transact(|connection| {
            connection.prepare(sql)?.query_and_then(values, Waiting::read)?.collect()
        })?;
        let shown = excerpt(id);
        ensure!(decided.len() == 1, "no request waits as {shown}; `pinhole approvals` lists them");
        Ok(decided.remove(0))
    }
}

impl Waiting {
    fn read(row: &rusqlite::Row) -> Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            caller: row.get(1)?,
            asked: Timestamp::from_millisecond(row.get(2)?)?,
            proposal: serde_json::from_str(row.get_ref(3)?.as_str()?)?,
        })
    }
}
