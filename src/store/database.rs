//! Opens a versioned SQLite file that several processes share.
//!
//! Changes go first to a write-ahead log, the `-wal` file beside the database. The last connection
//! to close moves them into the database, which is then whole by itself.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::types::{Assign, ToSql};
use rusqlite::{Connection, Error, ErrorCode, Transaction, TransactionBehavior};

use super::state::open_lock;
use crate::values::RunId;

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(30);

/// `migrations[n]` takes the format from version n to n + 1. A released one is never edited.
pub fn open(path: &Path, migrations: &[&str]) -> Result<Connection> {
    connect(path, migrations).map_err(|error| unopened(path, error))
}

/// The number that `sql` selects, or 0 if the database is missing or has no tables yet. Unlike
/// [`open`], this leaves an older format as it is.
pub fn peek(path: &Path, sql: &str) -> Result<i64> {
    let read = || -> Result<i64> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(PATIENCE)?;
        if version(&connection)? == 0 {
            return Ok(0);
        }
        Ok(connection.query_row(sql, [], |row| row.get(0))?)
    };
    if path.exists() { read().map_err(|error| unopened(path, error)) } else { Ok(0) }
}

/// Whether the database has been opened before, and is now gone. Its lock file shows that, since
/// it is made after the database.
pub fn has_vanished(path: &Path) -> bool {
    path.with_extension("lock").exists() && !path.exists()
}

fn version(connection: &Connection) -> Result<u32> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

/// Names the file, and the way out if it is damaged.
fn unopened(path: &Path, error: anyhow::Error) -> anyhow::Error {
    let (file, code) = (path.display(), error.downcast_ref().and_then(Error::sqlite_error_code));
    match code {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => anyhow!(
            "{file} is damaged; move it away with its -wal and -shm files, put its newest backup \
             in its place if there is one, and run `pinhole recover`"
        ),
        _ => error.context(format!("cannot open {file}")),
    }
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
    let version = version(&connection)?;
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

/// The first change after a [`flush`] waits for the disk twice: for the header of the write-ahead
/// log, and for itself. This does the first in advance, by writing a value that is there already, so
/// the database stays whole by itself. It gives up if another process is writing.
pub fn warm_up(connection: &Connection) -> Result<()> {
    let log = format!("{}-wal", connection.path().context("the database has no file")?);
    if std::fs::metadata(log)?.len() > 0 {
        return Ok(());
    }
    connection.busy_timeout(Duration::ZERO)?;
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate);
    connection.busy_timeout(PATIENCE)?;
    let transaction = transaction?;
    transaction.pragma_update(None, "user_version", version(&transaction)?)?;
    Ok(transaction.commit()?)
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

#[test]
fn warming_up_starts_the_log_once_and_leaves_the_database_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (path, alone) = (folder.path().join("a.db"), folder.path().join("alone.db"));
    let migrations = ["CREATE TABLE t (n); INSERT INTO t VALUES (7);"];
    let (connection, other) =
        (open(&path, &migrations).unwrap(), open(&path, &migrations).unwrap());
    let log_bytes = || folder.path().join("a.db-wal").metadata().unwrap().len();
    flush(&connection).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(warm_up(&connection).is_err());
    other.execute_batch("ROLLBACK").unwrap();
    assert_eq!(log_bytes(), 0);

    let sizes = [(); 2].map(|()| warm_up(&connection).map(|()| log_bytes()).unwrap());
    assert!(sizes[0] > 0 && sizes[0] == sizes[1]);
    assert_eq!(version(&connection).unwrap(), 1);
    std::fs::copy(&path, &alone).unwrap();
    assert_eq!(peek(&alone, "SELECT n FROM t").unwrap(), 7);
}
