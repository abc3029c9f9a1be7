//! Private folders in which a run keeps the commit of its workspace.
//!
//! A run holds a lock on its folder, which the kernel releases however the run ends. So a folder
//! without a lock was left by a run that was killed, and can be removed.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::state::{State, remove_all};

const FOLDER: &str = "checkouts";

/// An empty folder, removed when dropped.
pub struct Checkout {
    folder: TempDir,
    _lock: File,
}

impl Checkout {
    pub fn new(state: &State) -> Result<Self> {
        let parent = state.folder(FOLDER)?;
        // Until the new folder has its own lock, it looks abandoned.
        let _making = locked(&parent)?;
        let folder = tempfile::Builder::new().prefix("run-").tempdir_in(&parent)?;
        Ok(Self { _lock: locked(folder.path())?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Removes the folders of runs that are over.
    pub fn remove_abandoned(state: &State) -> Result<()> {
        let parent = state.path().join(FOLDER);
        if !parent.exists() {
            return Ok(());
        }
        let _removing = locked(&parent)?;
        for entry in fs::read_dir(&parent)? {
            let path = entry?.path();
            if path.is_dir() && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
                remove_all(&path)?;
            }
        }
        Ok(())
    }
}

fn locked(folder: &Path) -> Result<File> {
    let file = File::open(folder).and_then(|file| file.lock().map(|()| file));
    file.with_context(|| format!("cannot lock {}", folder.display()))
}
