//! The private log: requests, causes, and what crossed each boundary. Only the operator reads it.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{Connection, Row, TransactionBehavior, params};

use super::{CallId, State, database};
use crate::event::Record;
use crate::values::RunId;

const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE events (
        id       INTEGER PRIMARY KEY,
        run      TEXT NOT NULL,
        call     INTEGER,          -- the ledger's number, if the event belongs to a call
        at       INTEGER NOT NULL, -- microseconds since the epoch
        boundary TEXT NOT NULL,
        detail   TEXT NOT NULL     -- a JSON object
    ) STRICT;
    CREATE INDEX events_of_run ON events (run, at);
"];

pub struct Log(Connection);

pub struct Line {
    pub call: Option<CallId>,
    pub record: Record,
}

impl Log {
    pub fn open(state: &State) -> Result<Self> {
        database::open(&state.path().join("private-log.db"), &MIGRATIONS).map(Self)
    }

    /// The lines are on disk when this returns.
    pub fn append(&mut self, run: &RunId, lines: impl IntoIterator<Item = Line>) -> Result<()> {
        let write = || -> rusqlite::Result<()> {
            let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let sql = "INSERT INTO events (run, call, at, boundary, detail) VALUES (?, ?, ?, ?, ?)";
            for Line { call, record } in lines {
                let (call, at) = (call.map(|call| call.0), record.at.as_microsecond());
                let row = params![run, call, at, record.boundary, record.detail.to_string()];
                transaction.prepare_cached(sql)?.execute(row)?;
            }
            transaction.commit()
        };
        write().context("cannot write the private log")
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

fn line(row: &Row) -> Result<Line> {
    let record = Record {
        at: Timestamp::from_microsecond(row.get(1)?)?,
        boundary: row.get(2)?,
        detail: serde_json::from_str(row.get_ref(3)?.as_str()?)?,
    };
    Ok(Line { call: row.get::<_, Option<i64>>(0)?.map(CallId), record })
}
