//! Which names have meant the same repository, or the same caller, so that a rename refills nothing.
//!
//! An *identity* is whatever outlasts a name, such as GitHub's ID of a repository or a caller's
//! credential. Names that have ever shared one are counted together for good. Relies on `catalog`
//! and the service to record each name's identity before anything is charged under it.

use anyhow::Result;
use rusqlite::Connection;

use super::{Ledger, View};

/// No repository's name has a space.
const CALLER: &str = "caller ";

/// A caller's name as [`Ledger::link`] takes it.
pub fn caller_name(name: &str) -> String {
    format!("{CALLER}{name}")
}

impl Ledger {
    /// Records each name beside an identity that it has now.
    pub fn link(&mut self, pairs: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        self.transact(|connection| {
            let sql = "INSERT OR IGNORE INTO identities (name, identity) VALUES (?, ?)";
            let mut insert = connection.prepare(sql)?;
            Ok(pairs.into_iter().try_for_each(|pair| insert.execute(pair).map(drop))?)
        })
    }

    /// Every name, beside each identity that it has had.
    pub fn links(&self) -> Result<Vec<(String, String)>> {
        let mut query = self.connection.prepare("SELECT name, identity FROM identities")?;
        let pairs = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(pairs.collect::<Result<_, _>>()?)
    }

    /// Every name that has been recorded beside `identity`.
    pub fn names_of(&self, identity: &str) -> Result<Vec<String>> {
        let sql = "SELECT name FROM identities WHERE identity = ? ORDER BY name";
        let mut query = self.connection.prepare_cached(sql)?;
        let names = query.query_map([identity], |row| row.get(0))?;
        Ok(names.collect::<Result<_, _>>()?)
    }
}

impl View<'_> {
    pub(super) fn all_names(self, name: &str) -> Result<Vec<String>> {
        all_names(self.connection, name)
    }
}

/// Every name that `caller` has had, as its runs record it.
pub(super) fn all_names_of_caller(connection: &Connection, caller: &str) -> Result<Vec<String>> {
    let names = all_names(connection, &caller_name(caller))?;
    Ok(names.iter().filter_map(|name| name.strip_prefix(CALLER)).map(String::from).collect())
}

/// `name` first, and then every name that is linked to it.
pub(super) fn all_names(connection: &Connection, name: &str) -> Result<Vec<String>> {
    let sql = "WITH RECURSIVE same (name) AS (
                   SELECT ?1
                   UNION SELECT other.name FROM same
                       JOIN identities own ON own.name = same.name
                       JOIN identities other ON other.identity = own.identity
               ) SELECT name FROM same";
    let mut query = connection.prepare_cached(sql)?;
    let names = query.query_map([name], |row| row.get(0))?;
    Ok(names.collect::<Result<_, _>>()?)
}
