//! What the ledger keeps for a run as a whole: its counters, its images and its open turn.
//!
//! Guarantees that a counter never goes down, and that a run keeps an image's first digest. Relies
//! on the broker to record a release only once its mark has come.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{CallId, Ledger, View, now, parsed};
use crate::disclosure::{Kind, Reply};
use crate::values::RunId;

/// Something that a run may do only so many times.
#[derive(Clone, Copy)]
pub enum Counter {
    Calls(Kind),
    Rehearsals,
}

/// What the next broker must know to end a turn properly, should this one die.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenTurn {
    /// The kernel's boot ID, which `started` counts from.
    pub boot: String,
    pub started: Duration,
    pub deadline: Option<Duration>,
    /// The mark by which every enclave of the turn has timed out.
    pub latest_mark: Duration,
}

impl Counter {
    fn column(self) -> &'static str {
        match self {
            Self::Calls(Kind::Script) => "script_calls",
            Self::Calls(Kind::Agent) => "agent_calls",
            Self::Rehearsals => "rehearsals",
        }
    }
}

impl Ledger {
    /// The run that was last started or charged.
    pub fn latest_run(&self) -> Result<Option<RunId>> {
        let sql = "SELECT id FROM runs ORDER BY last_used DESC, rowid DESC LIMIT 1";
        Ok(self.connection.query_row(sql, [], |row| parsed(row, 0)).optional()?)
    }

    /// Starts the run unless it exists. Only a service's runs have a caller.
    pub fn begin(&mut self, run: &RunId, caller: Option<&str>) -> Result<()> {
        self.write(run, |view| view.begin(caller, now()))
    }

    /// The digest at which the run holds an image. On first use, that is what `pin` gives.
    pub fn pin_image(
        &mut self,
        run: &RunId,
        reference: &str,
        pin: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        let held = |view: View| {
            let sql = "SELECT pinned FROM images WHERE run = ?1 AND reference = ?2";
            view.find(sql, params![run, reference])
        };
        if let Some(pinned) = held(self.view(run))? {
            return Ok(pinned);
        }
        let pinned = pin()?;
        self.write(run, |view| {
            let sql = "INSERT OR IGNORE INTO images (run, reference, pinned) VALUES (?, ?, ?)";
            view.execute(sql, params![run, reference, pinned])?;
            held(view)?.context("the image's digest was not recorded")
        })
    }

    /// Counts a rehearsal and returns true, unless the run has had `most`.
    pub fn count_rehearsal(&mut self, run: &RunId, most: u64) -> Result<bool> {
        self.write(run, |view| match view.counted(Counter::Rehearsals)? < most {
            true => view.count(Counter::Rehearsals).map(|()| true),
            false => Ok(false),
        })
    }

    pub fn amend_turn(&mut self, run: &RunId, turn: &OpenTurn) -> Result<()> {
        self.write(run, |view| view.set_turn(turn))
    }

    /// Ends the open turn. `released` is each call whose reply goes out.
    pub fn release<'a>(
        &mut self,
        run: &RunId,
        released: impl IntoIterator<Item = (CallId, &'a Reply)>,
        mark: Duration,
    ) -> Result<()> {
        self.write(run, |view| {
            for (call, reply) in released {
                let sql = "UPDATE calls SET ok = ?2, mark = ?3 WHERE id = ?1";
                view.execute(sql, params![call.0, reply.is_ok(), mark.as_millis() as i64])?;
                view.replace_kept_reply(call, reply)?;
            }
            view.execute("UPDATE runs SET open_turn = NULL WHERE id = ?1", [view.run])
        })
    }
}

impl View<'_> {
    pub fn counted(self, counter: Counter) -> Result<u64> {
        Ok(self.of_run::<i64>(counter.column())?.unwrap_or_default().try_into()?)
    }

    pub fn started(self) -> Result<Timestamp> {
        let missing = || format!("there is no run {} in this state directory", self.run);
        Ok(Timestamp::from_millisecond(self.of_run("started")?.with_context(missing)?)?)
    }

    pub fn open_turn(self) -> Result<Option<OpenTurn>> {
        let written: Option<String> = self.of_run("open_turn")?.flatten();
        Ok(written.as_deref().map(serde_json::from_str).transpose()?)
    }

    pub(super) fn begin(self, caller: Option<&str>, at: i64) -> Result<()> {
        let sql =
            "INSERT OR IGNORE INTO runs (id, caller, started, last_used) VALUES (?1, ?2, ?3, ?3)";
        self.execute(sql, params![self.run, caller, at])
    }

    pub(super) fn count(self, counter: Counter) -> Result<()> {
        let column = counter.column();
        self.execute(&format!("UPDATE runs SET {column} = {column} + 1 WHERE id = ?1"), [self.run])
    }

    pub(super) fn set_turn(self, turn: &OpenTurn) -> Result<()> {
        let sql = "UPDATE runs SET open_turn = ?2, last_used = ?3 WHERE id = ?1";
        self.execute(sql, params![self.run, serde_json::to_string(turn)?, now()])
    }

    fn of_run<T: rusqlite::types::FromSql>(self, column: &'static str) -> Result<Option<T>> {
        self.find(&format!("SELECT {column} FROM runs WHERE id = ?1"), [self.run])
    }
}
