//! Temporary folders in the state directory, which a killed process does not leave behind for good.
//!
//! A process holds a lock on its folder, which the kernel releases however the process ends. So a
//! folder without a lock was left by one that was killed, and can be removed.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::state::{State, remove_all};

const CHECKOUTS: &str = "checkouts";
const REHEARSALS: &str = "rehearsals";

/// An empty folder, removed when dropped.
pub struct TempFolder {
    folder: TempDir,
    _lock: File,
}

impl TempFolder {
    /// For the commit of a run's workspace.
    pub fn for_checkout(state: &State) -> Result<Self> {
        Self::new(&state.path().join(CHECKOUTS))
    }

    /// For the files of a rehearsal. `state` is the state directory.
    pub fn for_rehearsal(state: &Path) -> Result<Self> {
        Self::new(&state.join(REHEARSALS))
    }

    fn new(parent: &Path) -> Result<Self> {
        fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
        // Until the new folder has its own lock, it looks abandoned.
        let _making = locked(parent)?;
        let folder = tempfile::Builder::new().prefix("run-").tempdir_in(parent)?;
        Ok(Self { _lock: locked(folder.path())?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Removes the folders of processes that were killed.
    pub fn remove_abandoned(state: &State) -> Result<()> {
        let parents = [CHECKOUTS, REHEARSALS].map(|name| state.path().join(name));
        for parent in parents.iter().filter(|parent| parent.exists()) {
            let _removing = locked(parent)?;
            for entry in fs::read_dir(parent)? {
                let path = entry?.path();
                if path.is_dir() && File::open(&path).is_ok_and(|it| it.try_lock().is_ok()) {
                    remove_all(&path)?;
                }
            }
        }
        Ok(())
    }
}

fn locked(folder: &Path) -> Result<File> {
    let file = File::open(folder).and_then(|file| file.lock().map(|()| file));
    file.with_context(|| format!("cannot lock {}", folder.display()))
}

#[test]
fn only_a_folder_that_no_process_holds_is_removed() {
    let top = tempfile::tempdir().unwrap();
    let state = State::open(Some(top.path())).unwrap();
    let held = [TempFolder::for_checkout(&state), TempFolder::for_rehearsal(state.path())];
    let held = held.map(Result::unwrap);
    let left = held.each_ref().map(|folder| folder.path().with_file_name("left"));
    left.iter().for_each(|folder| fs::create_dir(folder).unwrap());
    TempFolder::remove_abandoned(&state).unwrap();
    assert_eq!(held.each_ref().map(|folder| folder.path().exists()), [true; 2]);
    assert_eq!(left.map(|folder| folder.exists()), [false; 2]);
}
