//! Opens a versioned SQLite file that several processes share.
//!
//! Changes go first to a write-ahead log, the `-wal` file beside the database. The last connection
//! to close moves them into the database, which is then whole by itself.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use rusqlite::types::{Assign, ToSql};

use super::state::open_lock;
use crate::values::RunId;

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(30);

/// `migrations[n]` takes the format from version n to n + 1. A released one is never edited.
pub fn open(path: &Path, migrations: &[&str]) -> Result<Connection> {
    connect(path, migrations).with_context(|| format!("cannot open {}", path.display()))
}

fn connect(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    ensure!(!connection.is_readonly(rusqlite::MAIN_DB)?, "it is not writable");
    connection.busy_timeout(PATIENCE)?;

    // SQLite does not wait for others while it changes the journal mode.
    let lock = open_lock(&path.with_extension("lock"))?;
    lock.lock()?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA wal_autocheckpoint = 100; PRAGMA cache_size = -256;",
    )?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let pending = migrations.get(version as usize..);
    let pending =
        pending.with_context(|| format!("its format, {version}, needs a newer pinhole"))?;
    if !pending.is_empty() {
        let transaction = connection.transaction()?;
        pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
        transaction.commit()?;
    }
    Ok(connection)
}

/// Empties the write-ahead log into the database, as far as that can be done without waiting for others.
pub fn flush(connection: &Connection) -> Result<()> {
    connection.busy_timeout(Duration::ZERO)?;
    let flushed = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    connection.busy_timeout(PATIENCE)?;
    Ok(flushed?)
}

/// Writes the database as it is at one moment, whoever is using it, to a new file.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copy = || -> Result<()> {
        let connection = Connection::open(from)?;
        connection.busy_timeout(PATIENCE)?;
        connection.execute("VACUUM INTO ?", [to.to_str().context("the path is not UTF-8")?])?;
        Ok(File::open(to)?.sync_all()?)
    };
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

impl ToSql for RunId {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.as_str().to_sql(assign)
    }
}
