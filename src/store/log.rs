//! The private log: requests, causes, and what crossed each boundary. Only the operator reads it.
//!
//! Guarantees that a line is on disk once it is committed, and that none is changed or removed.
//! Relies on SQLite, and on the state directory's mode to keep other users out.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{Connection, Row, Transaction, TransactionBehavior, params};

use super::{CallId, State, database};
use crate::event::Record;
use crate::values::RunId;

pub(super) const FILE: &str = "private-log.db";
pub(super) const LAST_CALL: &str =
    "SELECT coalesce(max(call), 0) FROM events WHERE call IS NOT NULL";
const UNWRITABLE: &str = "cannot write the private log";
const MIGRATIONS: [&str; 2] = [
    "
    CREATE TABLE events (
        id       INTEGER PRIMARY KEY,
        run      TEXT NOT NULL,
        call     INTEGER,          -- the ledger's number, if the event belongs to a call
        at       INTEGER NOT NULL, -- microseconds since the epoch
        boundary TEXT NOT NULL,
        detail   TEXT NOT NULL     -- a JSON object
    ) STRICT;
    CREATE INDEX events_of_run ON events (run, at);
",
    "
    CREATE INDEX events_of_call ON events (call) WHERE call IS NOT NULL;
",
];

pub struct Log(Connection);

pub struct Line {
    pub call: Option<CallId>,
    pub record: Record,
}

/// Lines that are in the log only once they are committed. No other process can write meanwhile.
pub struct Draft<'a>(Transaction<'a>);

impl Log {
    pub fn open(state: &State) -> Result<Self> {
        database::open(&state.path().join(FILE), &MIGRATIONS).map(Self)
    }

    /// The lines are on disk when this returns.
    pub fn append(&mut self, run: &RunId, lines: impl IntoIterator<Item = Line>) -> Result<()> {
        let draft = self.draft()?;
        draft.add(run, lines)?;
        draft.commit()
    }

    pub fn draft(&mut self) -> Result<Draft<'_>> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate);
        transaction.map(Draft).context(UNWRITABLE)
    }

    /// Makes the file whole by itself, as closing it would.
    pub fn flush(&self) -> Result<()> {
        database::flush(&self.0)
    }

    /// Makes the next write quicker.
    pub fn warm_up(&self) -> Result<()> {
        database::warm_up(&self.0)
    }

    /// The highest number of any call, or 0.
    pub(super) fn last_call(&self) -> Result<i64> {
        self.0.query_row(LAST_CALL, [], |row| row.get(0)).context("cannot read the private log")
    }

    /// Visits the admission or refusal of each later call.
    pub(super) fn decisions_after(
        &self,
        call: CallId,
        mut visit: impl FnMut(&RunId, Line) -> Result<()>,
    ) -> Result<()> {
        let mut query = self.0.prepare(
            "SELECT call, at, boundary, detail, run FROM events
             WHERE call > ? AND boundary IN ('admit', 'refuse') GROUP BY call ORDER BY call",
        )?;
        let mut rows = query.query([call.0])?;
        while let Some(row) = rows.next()? {
            let run = row.get_ref(4)?.as_str()?.parse().map_err(anyhow::Error::msg)?;
            visit(&run, line(row)?)?;
        }
        Ok(())
    }

    /// Visits a run's lines in the order in which they happened.
    pub fn read(&self, run: &RunId, mut visit: impl FnMut(Line) -> Result<()>) -> Result<()> {
        let mut query = self.0.prepare(
            "SELECT call, at, boundary, detail FROM events WHERE run = ? ORDER BY at, id",
        )?;
        query.query_and_then([run], line)?.try_for_each(|line| visit(line?))
    }

    /// The lines of one call, in whichever run.
    pub fn of_call(&self, call: CallId) -> Result<Vec<Line>> {
        let mut query = self
            .0
            .prepare("SELECT call, at, boundary, detail FROM events WHERE call = ? ORDER BY id")?;
        query.query_and_then([call.0], line)?.collect()
    }
}

impl Draft<'_> {
    /// Also writes the lines out, so that a full disk shows now and not at the commit.
    pub fn add(&self, run: &RunId, lines: impl IntoIterator<Item = Line>) -> Result<()> {
        let write = || {
            let sql = "INSERT INTO events (run, call, at, boundary, detail) VALUES (?, ?, ?, ?, ?)";
            for Line { call, record } in lines {
                let (call, at) = (call.map(|call| call.0), record.at.as_microsecond());
                let row = params![run, call, at, record.boundary, record.detail.to_string()];
                self.0.prepare_cached(sql)?.execute(row)?;
            }
            self.0.cache_flush()
        };
        write().context(UNWRITABLE)
    }

    pub fn commit(self) -> Result<()> {
        self.0.commit().context(UNWRITABLE)
    }
}

fn line(row: &Row) -> Result<Line> {
    let record = Record {
        at: Timestamp::from_microsecond(row.get(1)?)?,
        boundary: row.get(2)?,
        detail: serde_json::from_str(row.get_ref(3)?.as_str()?)?,
    };
    Ok(Line { call: row.get::<_, Option<i64>>(0)?.map(CallId), record })
}
