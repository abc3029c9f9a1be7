//! The writes that each run proposed, and the workflow that they were proposed under.

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{State, database};
use crate::values::RunId;

pub(super) const FILE: &str = "proposals.db";
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE runs (
        id       TEXT PRIMARY KEY,
        workflow TEXT NOT NULL -- the front matter
    ) STRICT;
    CREATE TABLE proposals (
        id       INTEGER PRIMARY KEY,
        run      TEXT NOT NULL REFERENCES runs,
        kind     TEXT NOT NULL,
        proposal TEXT NOT NULL -- JSON, as in an export
    ) STRICT;
    CREATE INDEX proposals_of_run ON proposals (run, kind);
"];

/// One run's proposals.
pub struct Proposals {
    connection: Connection,
    run: RunId,
}

impl Proposals {
    pub fn open(state: &State, run: &RunId) -> Result<Self> {
        let connection = database::open(&state.path().join(FILE), &MIGRATIONS)?;
        Ok(Self { connection, run: run.clone() })
    }

    /// Records the workflow. A run keeps its first, so that a later one cannot allow more.
    pub fn begin(&self, workflow: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO runs (id, workflow) VALUES (?, ?)";
        self.connection.execute(sql, params![self.run, workflow])?;
        ensure!(
            self.workflow()?.as_deref() == Some(workflow),
            "run {} began under another workflow; --run starts a new one",
            self.run
        );
        Ok(())
    }

    pub fn workflow(&self) -> Result<Option<String>> {
        let sql = "SELECT workflow FROM runs WHERE id = ?";
        Ok(self.connection.query_row(sql, [&self.run], |row| row.get(0)).optional()?)
    }

    pub fn count(&self, kind: &str) -> Result<usize> {
        count(&self.connection, &self.run, kind)
    }

    /// Stores a proposal unless the run has `max` of its kind. Returns how many more it may have.
    pub fn add(
        &mut self,
        kind: &str,
        max: usize,
        proposal: &impl Serialize,
    ) -> Result<Option<usize>> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let left = max.checked_sub(count(&transaction, &self.run, kind)? + 1);
        if left.is_some() {
            let sql = "INSERT INTO proposals (run, kind, proposal) VALUES (?, ?, ?)";
            transaction.execute(sql, params![self.run, kind, serde_json::to_string(proposal)?])?;
        }
        transaction.commit().context("cannot store the proposal")?;
        Ok(left)
    }

    /// In the order in which they were made.
    pub fn all<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let sql = "SELECT proposal FROM proposals WHERE run = ? ORDER BY id";
        let parse = |row: &rusqlite::Row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?);
        self.connection.prepare(sql)?.query_and_then([&self.run], parse)?.collect()
    }
}

fn count(connection: &Connection, run: &RunId, kind: &str) -> Result<usize> {
    let sql = "SELECT count(*) FROM proposals WHERE run = ? AND kind = ?";
    Ok(connection.query_row(sql, params![run, kind], |row| row.get::<_, u32>(0))? as usize)
}
