//! The snapshots on the disk. A *snapshot* is a repository's files at one commit, as an enclave
//! sees them, and to *stage* one is to make it.
//!
//! Guarantees that a snapshot is whole and sealed before it can be found, that it stays while a
//! [`Snapshot`] value for it lives, and that two repositories share no file, even at one commit.
//!
//! ```text
//! OWNER/NAME/COMMIT[+CONTENTS]/tree    what the enclave mounts
//! OWNER/NAME/COMMIT[+CONTENTS]/seal    how damage to the tree is noticed
//! OWNER/NAME/COMMIT[+CONTENTS]/used    an empty file, written whenever a run uses the snapshot
//! OWNER/NAME/.newest[+CONTENTS]        a link to the snapshot of the last refresh
//! ```
//!
//! `CONTENTS` is a hash of the workflow's `history`, `lfs` and `submodules`, where any is set.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::in_use::{Hold, InUse};
use super::tree::{self, Digest};
use super::{State, make_intact, seal};
use crate::values::{Contents, RepoName};

pub(super) const NEWEST: &str = ".newest";
const TREE: &str = "tree";
const SEAL: &str = "seal";
const USED: &str = "used";
/// Release 0.1.0 kept this file in place of the seal.
const OLD_DIGEST: &str = "digest";
/// Starts what takes the place of a commit's ID, for a folder that is no repository.
pub(super) const FOLDER_PREFIX: &str = "folder-";

pub struct Snapshots {
    path: PathBuf,
    pub(super) in_use: Arc<InUse>,
}

#[derive(Clone)]
pub struct Snapshot {
    /// For a folder that is no repository, a name for its present state.
    pub commit: String,
    pub tree: PathBuf,
    pub digest: String,
    pub(super) repo: RepoName,
    pub(super) contents: Contents,
    _hold: Arc<Hold>,
}

/// Which snapshot is meant.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub repo: &'a RepoName,
    pub contents: &'a Contents,
    pub commit: &'a str,
}

/// How closely a snapshot that is already on the disk is looked at.
#[derive(Clone, Copy)]
pub(super) enum Check {
    /// Its seal can be read.
    Finished,
    /// Every file still matches the seal.
    Intact,
}

impl Snapshots {
    /// In the state directory, or else in the operator's `volume`.
    pub fn new(state: &State, volume: Option<&Path>) -> Result<Self> {
        let path = volume.map_or_else(|| state.folder("snapshots"), open_volume)?;
        Ok(Self { in_use: InUse::new(&path), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Finds the snapshot, and makes it if it is missing or fails `check`.
    ///
    /// `fill` writes the files into its first argument, may use its second as a scratch folder, and
    /// returns the files' digest.
    pub(super) fn find_or_make(
        &self,
        key: Key,
        check: Check,
        fill: impl FnOnce(&Path, &Path) -> Result<String>,
    ) -> Result<Snapshot> {
        let name = format!("{}/{}", key.repo, key.name());
        let hold = self.in_use.hold(&name)?;
        let folder = self.path.join(name);
        let passes = |folder: &Path| match check {
            Check::Finished => seal::digest(&folder.join(SEAL)).is_some(),
            Check::Intact => seal::is_intact(&folder.join(TREE), &folder.join(SEAL)),
        };
        // A damaged folder is only set aside here. Pruning removes it once nobody reads it.
        make_intact(&folder, passes, |new| {
            let (root, scratch) = (new.join(TREE), new.join("scratch"));
            tree::make_folder(&root)?;
            fs::create_dir(&scratch)?;
            let digest = if let Some(digest) = unsealed_digest(&folder) {
                tree::copy(&folder.join(TREE), &root, |_| true).map(|()| digest)?
            } else {
                if folder.exists() {
                    tracing::warn!(
                        "the snapshot of {} is damaged, and must be staged again",
                        key.repo
                    );
                }
                fill(&root, &scratch)?
            };
            super::remove_all(&scratch)?;
            if last_use(&folder).is_some() {
                // The run that used the folder which this one replaces still needs it.
                File::create(new.join(USED))?;
            }
            tree::set_fixed_time(&root)?;
            seal::write(&root, &new.join(SEAL), &digest)
        })?;
        let digest = seal::digest(&folder.join(SEAL));
        Ok(Snapshot {
            commit: key.commit.to_owned(),
            tree: folder.join(TREE),
            digest: digest.context("the snapshot is damaged; run `pinhole clean`")?,
            repo: key.repo.clone(),
            contents: key.contents.clone(),
            _hold: Arc::new(hold),
        })
    }

    pub(super) fn is_finished(&self, key: Key) -> bool {
        seal::digest(&self.path.join(key.repo.as_str()).join(key.name()).join(SEAL)).is_some()
    }

    /// The commit that [`Snapshots::set_newest`] last named, in any process.
    pub(super) fn newest(&self, repo: &RepoName, contents: &Contents) -> Option<String> {
        let name = fs::read_link(self.newest_link(repo, contents)).ok()?;
        commit_in(name.to_str()?).map(str::to_owned)
    }

    /// The link is made anew even if it is right already, because pruning goes by its age.
    pub(super) fn set_newest(&self, key: Key) -> Result<()> {
        let link = self.newest_link(key.repo, key.contents);
        let draft = link.with_file_name(format!(".link-{:x}", getrandom::u64()?));
        symlink(key.name(), &draft)
            .and_then(|()| fs::rename(&draft, &link))
            .with_context(|| format!("cannot write {}", link.display()))
    }

    fn newest_link(&self, repo: &RepoName, contents: &Contents) -> PathBuf {
        self.path.join(repo.as_str()).join(format!("{NEWEST}{}", suffix(contents)))
    }
}

impl Snapshot {
    /// Records that a run needs this snapshot, so that it is not pruned as soon as it is superseded.
    pub(super) fn record_use(&self) -> Result<()> {
        let file = self.tree.with_file_name(USED);
        File::create(&file).map(drop).with_context(|| format!("cannot write {}", file.display()))
    }
}

/// A file whose time is that at which a run last used the snapshot in `folder`, if one ever did.
/// Release 0.1.0 kept no such record, so its snapshots count as used when they were made.
pub(super) fn last_use(folder: &Path) -> Option<fs::Metadata> {
    [USED, OLD_DIGEST].into_iter().find_map(|name| folder.join(name).metadata().ok())
}

impl Key<'_> {
    /// The name of the snapshot's folder.
    fn name(&self) -> String {
        format!("{}{}", self.commit, suffix(self.contents))
    }
}

/// The commit in the name of a snapshot's folder. `None` for any other name.
pub(super) fn commit_in(name: &str) -> Option<&str> {
    let commit = name.split('+').next()?;
    let digits = commit.strip_prefix(FOLDER_PREFIX).unwrap_or(commit);
    (digits.len() >= 24 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(commit)
}

/// What `contents` adds to the name of a snapshot's folder.
fn suffix(contents: &Contents) -> String {
    if *contents == Contents::default() {
        return String::new();
    }
    let Contents { history, lfs, submodules } = contents;
    let mut names: Vec<_> = submodules.iter().map(RepoName::as_str).collect();
    names.sort_unstable();
    format!("+{}", tree::name_for(format!("{history} {lfs} {}", names.join(" ")).as_bytes()))
}

/// The digest of a snapshot of release 0.1.0, if its tree still matches it. Such a snapshot is
/// copied and sealed, not staged again, since its source may no longer have the commit.
fn unsealed_digest(folder: &Path) -> Option<String> {
    let recorded = fs::read_to_string(folder.join(OLD_DIGEST)).ok()?;
    Digest::of(&folder.join(TREE)).ok().filter(|digest| *digest == recorded)
}

fn open_volume(volume: &Path) -> Result<PathBuf> {
    let unusable = || format!("cannot use {} for snapshots", volume.display());
    if volume.metadata().with_context(unusable)?.mode() & 0o001 != 0 {
        tracing::warn!("any user can read the snapshots in {}; `chmod o-rx` it", volume.display());
    }
    volume.canonicalize().with_context(unusable)
}
