//! Private copies of a root file system.
//!
//! Opens of a shared file are a channel, so each live enclave has a copy to itself. The original
//! serves no repository. Guarantees that a leased copy is whole, on the disk and in nobody else's
//! use, and that a copy which has served a metered repository never serves an unmetered one.
//! Relies on `flock`, and on [`seal`] to notice damage.
//!
//! ```text
//! rootfs/KEY.lock                shared by every process that has the pool open
//! rootfs/KEY/original            beside it original.seal, and original.building
//! rootfs/KEY/metered-0           beside it metered-0.seal, .lease and .occupied
//! ```

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::builder::{Root, copy_root};
use super::recipe::Plan;
use super::watch::Watch;
use super::{Inventory, Recipe, unused};
use crate::disclosure::Sensitivity;
use crate::progress;
use crate::store::tree::Digest;
use crate::store::{State, make_intact, open_lock, remove_all, seal};
use crate::values::{Engine, Tools};

/// Held by every process that writes a pool's original, the helper processes of a build included.
pub(super) const BUILD_LOCK: &str = "original.building";

/// A copy never changes class: what a metered enclave leaves in the page cache is private.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Class {
    Metered,
    Unmetered,
}

#[derive(Clone)]
pub struct Pool {
    folder: PathBuf,
    /// Absent in a process that was only told the pool's path.
    opened: Option<Arc<Opened>>,
}

struct Opened {
    plan: Plan,
    /// Keeps the pool from being removed as unused.
    _in_use: File,
}

/// The use of one copy, until this is dropped or its process dies.
pub struct Lease {
    pub root: PathBuf,
    /// Of the copy's contents.
    pub digest: String,
    /// Present if the copy was intact when this began.
    watch: Option<Watch>,
    _lock: File,
}

impl Lease {
    /// Makes a later [`Pool::is_sound`] quick, if the kernel can watch that many folders.
    pub fn watched(self) -> Self {
        Self { watch: Watch::start(&self.root).ok().filter(|_| is_intact(&self.root)), ..self }
    }

    /// The kernel takes many milliseconds to end a watch, so that is left to another thread.
    pub fn stop_watching(&mut self) {
        if let Some(watch) = self.watch.take() {
            drop(std::thread::Builder::new().spawn(move || drop(watch)));
        }
    }
}

/// For the shim that runs an enclave in a copy which its broker has leased. While the result is
/// held the copy goes to nobody else, even if that broker dies.
pub fn occupy(root: &Path) -> Result<File> {
    let lock = open_lock(&root.with_extension("occupied"))?;
    lock.lock().context("cannot lock the root file system")?;
    Ok(lock)
}

/// Locks a copy, unless it is leased or the enclave of a broker that has died is still in it.
pub(super) fn try_reserve(copy: &Path) -> Result<Option<File>> {
    let lock = open_lock(&copy.with_extension("lease"))?;
    let occupant = open_lock(&copy.with_extension("occupied"))?;
    match lock.try_lock().and_then(|()| occupant.try_lock()) {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(error) => Err(error).context("cannot lock a root file system"),
    }
}

impl From<Sensitivity> for Class {
    fn from(sensitivity: Sensitivity) -> Self {
        if sensitivity.is_metered() { Self::Metered } else { Self::Unmetered }
    }
}

impl Class {
    pub(super) fn prefix(self) -> &'static str {
        if self == Self::Metered { "metered-" } else { "unmetered-" }
    }
}

impl Pool {
    /// The pool for scripts, or for one engine. Its original is built if it is missing or damaged.
    pub fn open(
        state: &State,
        recipe: &Recipe,
        engine: Option<Engine>,
        tools: &Tools,
    ) -> Result<Self> {
        let pool = Self::for_leases(state, recipe, engine, tools)?;
        pool.make_original().map(|()| pool)
    }

    /// As [`Pool::open`], but leaves the original unchecked until a lease has to copy it.
    pub fn for_leases(
        state: &State,
        recipe: &Recipe,
        engine: Option<Engine>,
        tools: &Tools,
    ) -> Result<Self> {
        let plan = Plan::new(recipe, engine, tools)?;
        let folder = state.folder("rootfs")?.join(plan.key()?);
        let in_use = open_lock(&folder.with_extension("lock"))?;
        in_use.lock_shared()?;
        note_use(&in_use)?;
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Self { folder, opened: Some(Arc::new(Opened { plan, _in_use: in_use })) })
    }

    /// A pool that another process has open.
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, opened: None }
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    pub fn original(&self) -> PathBuf {
        self.folder.join("original")
    }

    pub fn inventory(&self) -> Result<Inventory> {
        self.make_original()?;
        Inventory::of(&Root::at(&self.original())?, self.plan()?.notable_programs())
    }

    pub fn digest(&self) -> Result<String> {
        seal::digest(&seal_of(&self.original())).context("the root file system is damaged")
    }

    /// Makes copies for `live` enclaves and a spare, and lets go of others that have long been idle.
    /// It counts copies, not free ones: how long this takes is visible, and must not depend on how
    /// long an earlier enclave takes to die.
    pub fn stock(&self, class: Class, live: usize) -> Result<()> {
        for copy in (0..=live).map(|index| self.copy(class, index)) {
            note_use(&open_lock(&copy.with_extension("lease"))?)?;
            self.make_copy(&copy, Path::exists)?;
        }
        unused::shrink_in_background(&self.folder, class);
        Ok(())
    }

    /// Takes the first copy that is free. One that is missing or damaged is made again.
    pub fn lease(&self, class: Class) -> Result<Lease> {
        self.lease_if(class, is_intact)
    }

    /// For a caller that will use no result from the copy until it has asked [`Pool::is_sound`].
    pub fn lease_unchecked(&self, class: Class) -> Result<Lease> {
        self.lease_if(class, Path::exists)
    }

    fn lease_if(&self, class: Class, will_do: fn(&Path) -> bool) -> Result<Lease> {
        let mut index = 0;
        loop {
            let root = self.copy(class, index);
            if let Some(lock) = try_reserve(&root)? {
                note_use(&lock)?;
                self.make_copy(&root, |root| self.is_current(root) && will_do(root))?;
                let digest =
                    seal::digest(&seal_of(&root)).context("the root file system is damaged")?;
                return Ok(Lease { root, digest, watch: None, _lock: lock });
            }
            index += 1;
        }
    }

    /// Whether a leased copy is undamaged now.
    pub fn is_sound(&self, Lease { root, watch, .. }: &Lease) -> bool {
        self.is_current(root) && (watch.as_ref().is_some_and(Watch::is_quiet) || is_intact(root))
    }

    /// An original that was built again may differ from the one that was copied.
    fn is_current(&self, copy: &Path) -> bool {
        seal::digest(&seal_of(copy))
            .is_some_and(|copied| self.digest().is_ok_and(|now| now == copied))
    }

    fn copy(&self, class: Class, index: usize) -> PathBuf {
        self.folder.join(format!("{}{index}", class.prefix()))
    }

    fn plan(&self) -> Result<&Plan> {
        Ok(&self.opened.as_ref().context("this process did not open the pool")?.plan)
    }

    fn make_original(&self) -> Result<()> {
        let original = self.original();
        if is_intact(&original) {
            return Ok(());
        }
        let _spinner = progress::spinner("Building the root file system");
        unused::remove_forgotten_pools(&self.folder);
        let build_lock = open_lock(&self.folder.join(BUILD_LOCK))?;
        build_lock.lock()?;
        let built = replace(&original, is_intact, |folder| {
            self.plan()?.build(folder, &build_lock)?;
            Digest::of(folder)
        });
        built.context("cannot build the root file system")
    }

    fn make_copy(&self, copy: &Path, will_do: impl Fn(&Path) -> bool) -> Result<()> {
        if will_do(copy) {
            return Ok(());
        }
        self.make_original()?;
        let copied = replace(copy, will_do, |folder| {
            copy_root(&self.original(), folder)?;
            ensure!(is_intact(&self.original()), "the original was changed meanwhile");
            self.digest()
        });
        copied.context("cannot copy the root file system")
    }
}

/// Makes and seals `root`, unless it `will_do`. `fill` gives the digest of what it has written.
fn replace(
    root: &Path,
    will_do: impl Fn(&Path) -> bool,
    fill: impl FnOnce(&Path) -> Result<String>,
) -> Result<()> {
    let damaged =
        make_intact(root, will_do, |folder| seal::write(folder, &seal_of(root), &fill(folder)?))?;
    damaged.map_or(Ok(()), |old| remove_all(&old))
}

fn is_intact(root: &Path) -> bool {
    seal::is_intact(root, &seal_of(root))
}

pub(super) fn seal_of(root: &Path) -> PathBuf {
    root.with_extension("seal")
}

/// A lock file's modification time is when its pool or copy was last wanted.
fn note_use(lock: &File) -> Result<()> {
    lock.set_modified(SystemTime::now()).context("cannot write to the state directory")
}
