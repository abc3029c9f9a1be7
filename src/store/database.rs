//! Opens a versioned SQLite file that several processes share.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ToSql};

use super::state::open_lock;
use crate::values::RunId;

/// `migrations[n]` takes the format from version n to n + 1. A released one is never edited.
pub fn open(path: &Path, migrations: &[&str]) -> Result<Connection> {
    connect(path, migrations).with_context(|| format!("cannot open {}", path.display()))
}

fn connect(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    ensure!(!connection.is_readonly(rusqlite::MAIN_DB)?, "it is not writable");
    connection.busy_timeout(Duration::from_secs(30))?;
    // Closing follows the release of a reply, so it must not take longer after a busier enclave.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;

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

impl ToSql for RunId {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.as_str().to_sql(assign)
    }
}
