//! Makes a folder that several processes want, once.
//!
//! Guarantees that the folder appears whole or not at all, and that it is on the disk before it
//! appears, so that neither a kill nor a power cut leaves half of one in its place. Relies on
//! `flock` and on an atomic `rename`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::state::{open_lock, remove_all};

/// Whoever makes or removes a folder holds this file in the folder above.
pub(super) const LOCK: &str = ".lock";
/// Where a folder is made, beside its final place.
pub(super) const UNFINISHED: &str = ".unfinished";
/// Starts the name under which a damaged folder is set aside: `.damaged-NAME-RANDOM`.
pub(super) const DAMAGED: &str = ".damaged-";
/// Up to this many files and folders are flushed one by one.
const FEW_ENTRIES: usize = 32;

/// Makes the folder `target` unless `is_intact` accepts it. `make` fills an empty folder.
///
/// A damaged folder is only moved aside, since another process may be reading it. Its new path
/// is returned, for the caller to remove when that is safe.
pub fn make_intact(
    target: &Path,
    is_intact: impl Fn(&Path) -> bool,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<Option<PathBuf>> {
    if is_intact(target) {
        return Ok(None);
    }
    let (parent, name) =
        target.parent().zip(target.file_name()).context("nothing is made at the root")?;
    fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
    let lock = open_lock(&parent.join(LOCK))?;
    lock.lock()?;
    // Another process may have made it while this one waited.
    if is_intact(target) {
        return Ok(None);
    }
    let unfinished = parent.join(UNFINISHED);
    remove_all(&unfinished)?;
    super::tree::make_folder(&unfinished)?;
    let flushed = || flush(&unfinished).context("cannot write the copy to the disk");
    if let Err(error) = make(&unfinished).and_then(|()| flushed()) {
        return remove_all(&unfinished).and(Err(error));
    }
    let mut damaged = None;
    if target.symlink_metadata().is_ok() {
        let aside = parent.join(format!("{DAMAGED}{}-{:x}", name.display(), getrandom::u64()?));
        fs::rename(target, damaged.insert(aside))?;
    }
    fs::rename(&unfinished, target)?;
    File::open(parent)?.sync_all()?;
    Ok(damaged)
}

/// Writes everything below `folder` to the disk.
///
/// Each `fsync` waits for the disk, which would take minutes for a large tree. One `syncfs` does
/// not, but it also waits for whatever other programs have written to the same file system.
fn flush(folder: &Path) -> Result<()> {
    let entries: Vec<_> =
        WalkDir::new(folder).into_iter().take(FEW_ENTRIES + 1).collect::<Result<_, _>>()?;
    if entries.len() > FEW_ENTRIES {
        return Ok(nix::unistd::syncfs(File::open(folder)?)?);
    }
    // A link cannot be opened. It is written with its folder.
    for entry in entries.iter().filter(|entry| !entry.path_is_symlink()) {
        File::open(entry.path())?.sync_all()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_failure_leaves_nothing_in_place() {
        let parent = tempfile::tempdir().unwrap();
        let target = parent.path().join("copy");
        let failing = |folder: &Path| {
            fs::write(folder.join("half"), "")?;
            anyhow::bail!("no more")
        };
        assert!(make_intact(&target, Path::exists, failing).is_err());
        assert!(!target.exists() && !parent.path().join(UNFINISHED).exists());
    }

    #[test]
    fn a_damaged_folder_is_replaced_once_and_kept_for_its_readers() {
        let parent = tempfile::tempdir().unwrap();
        let target = parent.path().join("copy");
        make_intact(&target, Path::exists, |folder| Ok(fs::write(folder.join("old"), "")?))
            .unwrap();
        let made = AtomicUsize::new(0);
        let make = |folder: &Path| {
            made.fetch_add(1, Ordering::Relaxed);
            Ok(fs::write(folder.join("new"), "")?)
        };
        let results = crate::parallel::map(vec![(); 8], 8, |()| {
            make_intact(&target, |folder| folder.join("new").exists(), make).unwrap()
        });
        let aside: Vec<_> = results.into_iter().flatten().collect();
        assert_eq!((made.into_inner(), aside.len()), (1, 1));
        assert!(aside[0].join("old").exists() && !target.join("old").exists());
    }
}
