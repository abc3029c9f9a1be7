//! Puts the content of Git LFS files in place of their *pointers*, the short texts that git holds.
//!
//! Guarantees that each content has the size and SHA-256 that its pointer gives, and that the
//! repository's `.lfsconfig`, which could name any server, is never read.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::Objects;
use super::objects::Origin;
use crate::git;
use crate::store::Sources;

/// By the specification, a pointer is shorter than this.
const MAX_POINTER_BYTES: u64 = 1024;

struct Pointer {
    file: PathBuf,
    sha256: String,
    size: u64,
}

/// `root` holds the files of the commit in `objects`.
pub fn fill(sources: &Sources, objects: &Objects, root: &Path) -> Result<()> {
    let pointers = pointers(objects, root)?;
    if pointers.is_empty() {
        return Ok(());
    }
    let (store, fetched) = match &objects.origin {
        Origin::Clone(git_dir) => (store_of(git_dir)?, Ok(())),
        Origin::Url(url) => (objects.scratch.path().join("lfs"), fetch(sources, objects, url)),
    };
    // git-lfs also tries to fetch for a file that only looks like a pointer, and then fails. So its
    // failure counts only if content that is needed is missing.
    if pointers.iter().any(|pointer| !pointer.content_in(&store).is_file()) {
        fetched?;
        bail!(
            "{} lacks the content of LFS files; run `git lfs fetch` in the source",
            store.display()
        );
    }
    pointers.iter().try_for_each(|pointer| pointer.replace(&store))
}

/// The pointers among the files that `.gitattributes` gives to LFS.
fn pointers(objects: &Objects, root: &Path) -> Result<Vec<Pointer>> {
    // git-lfs would find `.lfsconfig` through an index in the usual place.
    let git = || {
        let mut git = objects.scratch.command();
        git.env("GIT_INDEX_FILE", objects.scratch.path().join("files"));
        git.current_dir(root).arg("--work-tree=.");
        git
    };
    git::run(git().args(["read-tree", &objects.commit]), b"")?;
    let listing = git::run(git().args(["ls-files", "-z", ":(attr:filter=lfs)"]), b"")?;
    let mut pointers = Vec::new();
    for file in git::records(&listing).map(|path| root.join(OsStr::from_bytes(path))) {
        let status = file.symlink_metadata()?;
        if status.is_file() && status.len() < MAX_POINTER_BYTES {
            pointers.extend(Pointer::parse(&String::from_utf8_lossy(&fs::read(&file)?), file)?);
        }
    }
    Ok(pointers)
}

/// The folder in which a clone keeps LFS content.
fn store_of(git_dir: &Path) -> Result<PathBuf> {
    let mut git = git::as_operator(git_dir);
    let named = git::run(git.args(["config", "-z", "--path", "lfs.storage"]), b"")?;
    Ok(git_dir.join(OsStr::from_bytes(git::records(&named).next().unwrap_or(b"lfs"))))
}

/// Downloads the commit's LFS content into the scratch repository. That has no work tree, index or
/// `HEAD` in which git-lfs could find `.lfsconfig`.
fn fetch(sources: &Sources, objects: &Objects, url: &str) -> Result<()> {
    which::which("git-lfs")
        .ok()
        .context("`lfs` needs git-lfs, which is not on PATH; install it")?;
    let mut git = sources.git_for(url, objects.scratch.path())?;
    git.current_dir(objects.scratch.path()).args(["-c", &format!("remote.origin.url={url}")]);
    // The operator's own settings could keep private content elsewhere, or leave some out.
    for setting in ["storage=lfs", "fetchinclude=", "fetchexclude=", "fetchrecentalways=false"] {
        git.args(["-c", &format!("lfs.{setting}")]);
    }
    let fetched = git::run_untimed(git.args(["lfs", "fetch", "origin", &objects.commit]), b"");
    // git-lfs names files in its messages, and those names are private.
    let fetched = fetched.inspect_err(|error| tracing::debug!("{error:#}")).ok();
    fetched.map(drop).context("cannot fetch the content of LFS files; PINHOLE_LOG=debug says why")
}

impl Pointer {
    /// `None` for a file that was committed with its content.
    fn parse(text: &str, file: PathBuf) -> Result<Option<Self>> {
        let versions = ["https://git-lfs.github.com/spec/v1", "https://hawser.github.com/spec/v1"];
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key));
        if !value("version ").is_some_and(|version| versions.contains(&version)) {
            return Ok(None);
        }
        ensure!(value("ext-").is_none(), "an LFS file needs an extension, and staging runs none");
        let is_hash = |hash: &&str| hash.len() == 64 && hex::decode(hash).is_ok();
        let sha256 = value("oid sha256:").filter(is_hash).map(str::to_owned);
        let size = value("size ").and_then(|size| size.parse().ok());
        Ok(sha256.zip(size).map(|(sha256, size)| Self { file, sha256, size }))
    }

    fn content_in(&self, store: &Path) -> PathBuf {
        let hash = &self.sha256;
        store.join("objects").join(&hash[..2]).join(&hash[2..4]).join(hash)
    }

    fn replace(&self, store: &Path) -> Result<()> {
        let copy = || -> io::Result<(u64, String)> {
            let (mut from, mut to) =
                (File::open(self.content_in(store))?, File::create(&self.file)?);
            let (mut hasher, mut buffer) = (Sha256::new(), [0; 32768]);
            while let count @ 1.. = from.read(&mut buffer)? {
                hasher.update(&buffer[..count]);
                to.write_all(&buffer[..count])?;
            }
            Ok((to.metadata()?.len(), hex::encode(hasher.finalize())))
        };
        let (size, sha256) =
            copy().with_context(|| format!("cannot fill {}", self.file.display()))?;
        let is_right = size == self.size && sha256 == self.sha256;
        ensure!(is_right, "the content of an LFS file in {} is damaged", store.display());
        Ok(())
    }
}
