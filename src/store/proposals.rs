//! The writes that each run proposed, and the workflow that they were proposed under.

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{State, database};
use crate::values::RunId;
use crate::workflow::Record;

pub(super) const FILE: &str = "proposals.db";
const MIGRATIONS: [&str; 3] = [
    "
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
",
    "
    -- Counts from 1 within a run. The agent knows a proposal by it.
    ALTER TABLE proposals ADD COLUMN number INTEGER NOT NULL DEFAULT 0;
    UPDATE proposals SET number =
        (SELECT count(*) FROM proposals AS p WHERE p.run = proposals.run AND p.id <= proposals.id);
    -- `open`, `withdrawn`, or `final` once it may have been posted, as any older one may.
    ALTER TABLE proposals ADD COLUMN state TEXT NOT NULL DEFAULT 'final';
",
    "
    -- JSON: the imports and the values of expressions. An older run had neither.
    ALTER TABLE runs ADD COLUMN settings TEXT NOT NULL DEFAULT '{}';
    -- The agent's exit status, once it has ended.
    ALTER TABLE runs ADD COLUMN status INTEGER;
",
];

/// One run's proposals.
pub struct Proposals {
    connection: Connection,
    run: RunId,
}

/// What is recorded of a run besides its proposals.
pub struct Recorded {
    /// The front matter.
    pub workflow: String,
    pub settings: Record,
    pub status: Option<u8>,
}

impl Proposals {
    pub fn open(state: &State, run: &RunId) -> Result<Self> {
        let connection = database::open(&state.path().join(FILE), &MIGRATIONS)?;
        Ok(Self { connection, run: run.clone() })
    }

    /// Records the workflow. A run keeps its first, so that a later one cannot allow more.
    pub fn begin(&self, workflow: &str, settings: &Record) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO runs (id, workflow, settings) VALUES (?, ?, ?)";
        self.connection
            .execute(sql, params![self.run, workflow, serde_json::to_string(settings)?])?;
        let is_same = |first: Recorded| {
            first.workflow == workflow
                && (first.settings == *settings
                    || (first.settings.is_empty() && settings.is_empty()))
        };
        ensure!(
            self.recorded()?.is_some_and(is_same),
            "run {} began under another workflow, or with other imports or values; --run starts a new one",
            self.run
        );
        Ok(())
    }

    pub fn end(&self, status: u8) -> Result<()> {
        let sql = "UPDATE runs SET status = ? WHERE id = ?";
        Ok(self.connection.execute(sql, params![status, self.run]).map(drop)?)
    }

    pub fn recorded(&self) -> Result<Option<Recorded>> {
        let sql = "SELECT workflow, settings, status FROM runs WHERE id = ?";
        let read = |row: &rusqlite::Row| {
            let settings = serde_json::from_str(row.get_ref(1)?.as_str()?)?;
            Ok(Recorded { workflow: row.get(0)?, settings, status: row.get(2)? })
        };
        self.connection.prepare(sql)?.query_and_then([&self.run], read)?.next().transpose()
    }

    pub fn count(&self, kind: &str) -> Result<usize> {
        count(&self.connection, &self.run, kind)
    }

    /// Those of one kind, but for the one whose number is `except`.
    pub fn of_kind<T: DeserializeOwned>(&self, kind: &str, except: Option<u32>) -> Result<Vec<T>> {
        let sql = "SELECT proposal FROM proposals
                   WHERE run = ? AND kind = ? AND number IS NOT ? AND state != 'withdrawn'";
        let values = params![self.run, kind, except];
        self.connection.prepare(sql)?.query_and_then(values, parse)?.collect()
    }

    /// Stores a proposal unless the run has `max` of its kind. Returns its number.
    pub fn add(
        &mut self,
        kind: &str,
        max: usize,
        proposal: &impl Serialize,
    ) -> Result<Option<u32>> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if count(&transaction, &self.run, kind)? >= max {
            return Ok(None);
        }
        let sql = "INSERT INTO proposals (run, kind, proposal, state, number)
                   SELECT ?1, ?2, ?3, 'open', count(*) + 1 FROM proposals WHERE run = ?1
                   RETURNING number";
        let values = params![self.run, kind, serde_json::to_string(proposal)?];
        let number = transaction.query_row(sql, values, |row| row.get(0))?;
        transaction.commit().context("cannot store the proposal")?;
        Ok(Some(number))
    }

    /// Puts `proposal` in the place of an open one of its kind.
    pub fn replace(&self, number: u32, kind: &str, proposal: &impl Serialize) -> Result<()> {
        let sql = "UPDATE proposals SET proposal = ?
                   WHERE run = ? AND number = ? AND kind = ? AND state = 'open'";
        let values = params![serde_json::to_string(proposal)?, self.run, number, kind];
        if self.connection.execute(sql, values)? == 0 {
            bail!(self.why_unchanged(number)?);
        }
        Ok(())
    }

    /// The row stays, so that its number is not given out again.
    pub fn withdraw(&self, number: u32) -> Result<()> {
        let sql = "UPDATE proposals SET state = 'withdrawn', proposal = 'null'
                   WHERE run = ? AND number = ? AND state = 'open'";
        if self.connection.execute(sql, params![self.run, number])? == 0 {
            bail!(self.why_unchanged(number)?);
        }
        Ok(())
    }

    fn why_unchanged(&self, number: u32) -> Result<String> {
        let sql = "SELECT state, kind FROM proposals WHERE run = ? AND number = ?";
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
        let row: Option<(String, String)> =
            self.connection.query_row(sql, params![self.run, number], read).optional()?;
        Ok(match row.as_ref().map(|(state, kind)| (&**state, kind)) {
            None => format!("there is no proposal {number}"),
            Some(("withdrawn", _)) => format!("proposal {number} is withdrawn"),
            Some(("final", _)) => format!("proposal {number} may already be posted, so it stays"),
            Some((_, kind)) => format!("proposal {number} was made with {kind}"),
        })
    }

    /// In the order in which they were made. With `is_final`, none of them can be replaced or
    /// withdrawn afterwards, which would let a run post more than its `max`.
    pub fn all<T: DeserializeOwned>(&mut self, is_final: bool) -> Result<Vec<T>> {
        let transaction = self.connection.transaction()?;
        if is_final {
            let sql = "UPDATE proposals SET state = 'final' WHERE run = ? AND state = 'open'";
            transaction.execute(sql, [&self.run])?;
        }
        let sql =
            "SELECT proposal FROM proposals WHERE run = ? AND state != 'withdrawn' ORDER BY id";
        let all = transaction.prepare(sql)?.query_and_then([&self.run], parse)?.collect();
        transaction.commit()?;
        all
    }
}

fn parse<T: DeserializeOwned>(row: &rusqlite::Row) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
}

fn count(connection: &Connection, run: &RunId, kind: &str) -> Result<usize> {
    let sql = "SELECT count(*) FROM proposals WHERE run = ? AND kind = ? AND state != 'withdrawn'";
    Ok(connection.query_row(sql, params![run, kind], |row| row.get::<_, u32>(0))? as usize)
}
