//! Removes the snapshots that nothing needs, which is called *pruning*.
//!
//! Guarantees to leave every snapshot that a live process holds, and every folder that Pinhole
//! did not name: the operator's volume may have others. A snapshot is renamed before it is
//! removed, so an interruption leaves no part of one under its own name. Relies on `in_use`.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::once::{DAMAGED, LOCK, UNFINISHED};
use super::snapshots::{FOLDER_PREFIX, NEWEST, commit_in, last_use};
use super::{Snapshots, open_lock, remove_all};
use crate::values::RepoName;

/// Starts the name of a folder that is being removed.
const TRASH: &str = ".trash-";
/// For this long after a refresh or a run wanted a snapshot, it is likely to be wanted again.
const RECENT: Duration = Duration::from_secs(24 * 60 * 60);

impl Snapshots {
    /// Prunes every repository, but keeps the commits in `keep`. Returns how many snapshots went.
    pub(super) fn prune(&self, keep: &HashSet<(RepoName, String)>) -> Result<usize> {
        let mut removed = 0;
        for owner in names_in(self.path())? {
            for name in names_in(&self.path().join(&owner))? {
                let Ok(repo) = format!("{owner}/{name}").parse::<RepoName>() else { continue };
                let is_kept =
                    |commit: &str, _: &Path| keep.contains(&(repo.clone(), commit.into()));
                removed += self.prune_repo(&repo, is_kept)?;
            }
        }
        Ok(removed)
    }

    /// Prunes one repository that has moved on. Nobody asked for this, so it keeps what a run has
    /// used recently. It also keeps a plain folder's snapshot that a run has ever used, because
    /// that cannot be staged again once the folder has changed.
    pub(super) fn prune_superseded(&self, repo: &RepoName) -> Result<usize> {
        self.prune_repo(repo, |commit, folder| {
            last_use(folder)
                .is_some_and(|used| is_recent(&used) || commit.starts_with(FOLDER_PREFIX))
        })
    }

    /// `is_kept` is given a snapshot's commit and folder. A snapshot that a recent refresh found
    /// to be the newest is kept in any case.
    fn prune_repo(&self, repo: &RepoName, is_kept: impl Fn(&str, &Path) -> bool) -> Result<usize> {
        let folder = self.path().join(repo.as_str());
        let mut removed = 0;
        for name in names_in(&folder)? {
            let path = folder.join(&name);
            let damaged = name.strip_prefix(DAMAGED).and_then(|rest| rest.rsplit_once('-'));
            if let Some((snapshot, _)) = damaged {
                self.remove_unless(repo, snapshot, &path, || false)?;
            } else if let Some(commit) = commit_in(&name) {
                let link = folder.join(name.replacen(commit, NEWEST, 1));
                let is_needed = || is_recent_link(&link, &name) || is_kept(commit, &path);
                removed += usize::from(self.remove_unless(repo, &name, &path, is_needed)?);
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

fn is_recent_link(link: &Path, target: &str) -> bool {
    fs::read_link(link).is_ok_and(|to| to == Path::new(target))
        && link.symlink_metadata().is_ok_and(|status| is_recent(&status))
}

/// A time in the future, after the clock was set back, counts as recent.
fn is_recent(status: &fs::Metadata) -> bool {
    let age = status.modified().ok().and_then(|time| time.elapsed().ok());
    age.is_none_or(|age| age < RECENT)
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
