//! Private copies of a root file system.
//!
//! Opens of a shared file are a channel, so each live enclave has a copy to itself. The original
//! serves no repository.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Inventory, Recipe};
use crate::disclosure::Sensitivity;
use crate::progress;
use crate::store::tree::{self, Digest};
use crate::store::{State, make_once, open_lock};
use crate::values::{Engine, Tools};

/// A copy never changes class: what a metered enclave leaves in the page cache is private.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Class {
    Metered,
    Unmetered,
}

#[derive(Clone)]
pub struct Pool(PathBuf);

/// The use of one copy, until this is dropped or its process dies.
pub struct Lease {
    pub root: PathBuf,
    _lock: File,
}

/// For the shim that runs an enclave in a copy which its broker has leased. While the result is
/// held the copy goes to nobody else, even if that broker dies.
pub fn occupy(root: &Path) -> Result<File> {
    let lock = open_lock(&root.with_extension("occupied"))?;
    lock.lock().context("cannot lock the root file system")?;
    Ok(lock)
}

impl From<Sensitivity> for Class {
    fn from(sensitivity: Sensitivity) -> Self {
        if sensitivity.is_metered() { Self::Metered } else { Self::Unmetered }
    }
}

impl Pool {
    /// The pool for scripts, or for one engine. It is built on first use.
    pub fn open(
        state: &State,
        recipe: &Recipe,
        engine: Option<Engine>,
        tools: &Tools,
    ) -> Result<Self> {
        anyhow::ensure!(
            *tools == Tools::default(),
            "only the default root file system can be built"
        );
        let pool = Self(state.path().join("rootfs").join(recipe.key(engine)?));
        make_once(&pool.0, |folder| {
            let _spinner = progress::spinner("Building the root file system");
            let root = folder.join("original");
            tree::make_folder(&root)?;
            recipe.build(engine, &root)?;
            Ok(fs::write(folder.join("digest"), Digest::of(&root)?)?)
        })
        .context("cannot build the root file system")?;
        Ok(pool)
    }

    /// A pool that [`Pool::open`] has built, in this process or another.
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn original(&self) -> PathBuf {
        self.0.join("original")
    }

    pub fn inventory(&self) -> Result<Inventory> {
        Ok(Inventory { python: "3".into(), ..Inventory::default() })
    }

    pub fn digest(&self) -> Result<String> {
        Ok(fs::read_to_string(self.0.join("digest"))?)
    }

    /// Makes copies for `live` enclaves and a spare. It counts copies, not free ones: how long this
    /// takes is visible, and must not depend on how long an earlier enclave takes to die.
    pub fn stock(&self, class: Class, live: usize) -> Result<()> {
        (0..=live).try_for_each(|index| self.make_copy(&self.copy(class, index)))
    }

    /// Takes the first copy that is free, and makes another if none is.
    pub fn lease(&self, class: Class) -> Result<Lease> {
        let mut index = 0;
        loop {
            let root = self.copy(class, index);
            let lock = open_lock(&root.with_extension("lease"))?;
            // The enclave of a broker that has died may still be in the copy.
            let occupant = open_lock(&root.with_extension("occupied"))?;
            match lock.try_lock().and_then(|()| occupant.try_lock()) {
                Ok(()) => return self.make_copy(&root).map(|()| Lease { root, _lock: lock }),
                Err(fs::TryLockError::WouldBlock) => index += 1,
                Err(error) => return Err(error).context("cannot lease a root file system"),
            }
        }
    }

    fn copy(&self, class: Class, index: usize) -> PathBuf {
        let class = if class == Class::Metered { "metered" } else { "unmetered" };
        self.0.join(format!("{class}-{index}"))
    }

    fn make_copy(&self, root: &Path) -> Result<()> {
        make_once(root, |folder| tree::copy(&self.original(), folder, |_| true))
    }
}
