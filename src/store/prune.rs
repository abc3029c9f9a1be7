//! Removes the snapshots that nothing needs.
//!
//! Guarantees to leave every snapshot that a live process holds, and every folder that Pinhole
//! did not name: the operator's volume may have others. A snapshot is renamed before it is
//! removed, so an interruption leaves no part of one under its own name.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use super::once::{DAMAGED, LOCK, UNFINISHED};
use super::snapshots::{NEWEST, commit_in};
use super::{Snapshots, open_lock, remove_all};
use crate::values::RepoName;

/// Starts the name of a folder that is being removed.
const TRASH: &str = ".trash-";

impl Snapshots {
    /// Returns how many snapshots it removed.
    pub(super) fn prune(&self, keep: &HashSet<(RepoName, String)>) -> Result<usize> {
        let mut removed = 0;
        for owner in names_in(self.path())? {
            for name in names_in(&self.path().join(&owner))? {
                if let Ok(repo) = format!("{owner}/{name}").parse() {
                    removed += self.prune_repo(&repo, keep)?;
                }
            }
        }
        Ok(removed)
    }

    fn prune_repo(&self, repo: &RepoName, keep: &HashSet<(RepoName, String)>) -> Result<usize> {
        let folder = self.path().join(repo.as_str());
        let mut removed = 0;
        for name in names_in(&folder)? {
            let path = folder.join(&name);
            let damaged = name.strip_prefix(DAMAGED).and_then(|rest| rest.rsplit_once('-'));
            if let Some((snapshot, _)) = damaged {
                self.remove_unless(repo, snapshot, &path, || false)?;
            } else if let Some(commit) = commit_in(&name) {
                let link = folder.join(name.replacen(commit, NEWEST, 1));
                let is_newest = || fs::read_link(&link).is_ok_and(|to| to == Path::new(&name));
                if !keep.contains(&(repo.clone(), commit.to_owned())) {
                    removed += usize::from(self.remove_unless(repo, &name, &path, is_newest)?);
                }
            } else if name.starts_with(TRASH) {
                remove_all(&path)?;
            } else if name == UNFINISHED {
                // Whoever is staging holds the lock, so without one this was left by a kill.
                let lock = open_lock(&folder.join(LOCK))?;
                if lock.try_lock().is_ok() {
                    remove_all(&path)?;
                }
            }
        }
        Ok(removed)
    }

    /// Removes `path` unless `snapshot` is held or `is_needed`, and says whether it did.
    /// `is_needed` is asked while nobody can take a hold, so no refresh can change its answer.
    fn remove_unless(
        &self,
        repo: &RepoName,
        snapshot: &str,
        path: &Path,
        is_needed: impl FnOnce() -> bool,
    ) -> Result<bool> {
        let trash = path.with_file_name(format!("{TRASH}{:x}", getrandom::u64()?));
        let rename = || (!is_needed()).then(|| fs::rename(path, &trash));
        match self.in_use.if_unused(&format!("{repo}/{snapshot}"), rename)?.flatten() {
            Some(Ok(())) => remove_all(&trash).map(|()| true),
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
                Err(error).with_context(|| format!("cannot remove {}", path.display()))
            }
            _ => Ok(false),
        }
    }
}

/// Empty for a file, and for a folder of somebody else's, such as `lost+found`.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    match fs::read_dir(folder) {
        Ok(entries) => {
            Ok(entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect())
        }
        Err(error) if matches!(error.kind(), NotADirectory | NotFound | PermissionDenied) => {
            Ok(Vec::new())
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {}", folder.display())),
    }
}
