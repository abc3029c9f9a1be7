//! Removes pools and copies that nothing uses, while other processes go on using the rest.
//!
//! Each is removed under the lock that its next user would take. A removal that is cut short
//! leaves a damaged root, which is noticed and made again like any other.

use std::fs::{self, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::builder::{is_real_folder, remove};
use super::pool::{BUILD_LOCK, Class, seal_of, try_reserve};
use crate::store::{State, open_lock, remove_all};

const CLASSES: [Class; 2] = [Class::Metered, Class::Unmetered];
/// An open pool keeps this many copies of each class: one for a call, and a spare.
const KEPT_COPIES: usize = 2;
/// A copy beyond those goes when it has not been wanted for this long.
const COPY_LIFE: Duration = Duration::from_secs(10 * 60);
/// A pool goes when it has not been opened for this long.
const POOL_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Removes every pool that no process has open, and the idle extra copies of the others.
pub fn remove_unused(state: &State) -> Result<()> {
    for pool in folders(&state.path().join("rootfs")) {
        if !remove_pool(&pool)? {
            let mut extra = CLASSES.into_iter().flat_map(|class| copies(&pool, class, KEPT_COPIES));
            extra.try_for_each(|copy| remove_copy(&copy))?;
            remove_leftovers(&pool)?;
        }
    }
    Ok(())
}

/// The caller does not wait: how long a removal takes may depend on what an enclave read there.
pub(super) fn shrink_in_background(pool: &Path, class: Class) {
    let mut idle = copies(pool, class, KEPT_COPIES);
    idle.retain(|copy| is_older(&copy.with_extension("lease"), COPY_LIFE));
    if !idle.is_empty() {
        std::thread::spawn(move || idle.iter().for_each(|copy| warn(remove_copy(copy))));
    }
}

/// A new pool usually takes the place of an old one, so this runs when `new` is built.
pub(super) fn remove_forgotten_pools(new: &Path) {
    let pools = new.parent().map(folders).unwrap_or_default();
    for pool in pools.iter().filter(|pool| is_older(&pool.with_extension("lock"), POOL_LIFE)) {
        warn(remove_pool(pool).map(drop));
    }
}

/// Says whether the pool was unused, and so is gone. Its lock file stays, since another process
/// may be waiting on it.
fn remove_pool(pool: &Path) -> Result<bool> {
    let in_use = open_lock(&pool.with_extension("lock"))?;
    match in_use.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(false),
        locked => locked.with_context(|| format!("cannot lock {}", pool.display()))?,
    }
    for copy in CLASSES.into_iter().flat_map(|class| copies(pool, class, 0)) {
        if try_reserve(&copy)?.is_none() {
            return Ok(false);
        }
    }
    remove(pool).map(|()| true)
}

fn remove_copy(copy: &Path) -> Result<()> {
    let Some(_reserved) = try_reserve(copy)? else { return Ok(()) };
    remove(&seal_of(copy))?;
    remove(copy)
}

/// Removes the half-made and damaged roots that a killed process has left, unless one is being made.
fn remove_leftovers(pool: &Path) -> Result<()> {
    let locks = [open_lock(&pool.join(BUILD_LOCK))?, open_lock(&pool.join(".lock"))?];
    if locks.iter().any(|lock| lock.try_lock().is_err()) {
        return Ok(());
    }
    let is_hidden =
        |path: &&PathBuf| path.file_name().is_some_and(|n| n.as_encoded_bytes()[0] == b'.');
    folders(pool).iter().filter(is_hidden).try_for_each(|folder| remove_all(folder))
}

/// The pool's copies of one class, from the number `first` up.
fn copies(pool: &Path, class: Class, first: usize) -> Vec<PathBuf> {
    let number = |copy: &Path| {
        copy.file_name()?.to_str()?.strip_prefix(class.prefix())?.parse::<usize>().ok()
    };
    let all = folders(pool).into_iter();
    all.filter(|copy| number(copy).is_some_and(|number| number >= first)).collect()
}

fn folders(parent: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| is_real_folder(path)).collect()
}

fn is_older(lock: &Path, age: Duration) -> bool {
    let modified = lock.metadata().and_then(|status| status.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

fn warn(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("an unused root file system was left behind: {error:#}");
    }
}
