//! Trees of files that an enclave's user can read whatever the umask, and their digests.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use sha2::{Digest as _, Sha256};
use walkdir::{DirEntry, WalkDir};

/// 2000-01-01 00:00 UTC. Some programs take 0 for no time, and ZIP has none before 1980.
const FIXED_TIME: TimeSpec = TimeSpec::new(946_684_800, 0);

/// Makes one folder, which must not exist.
pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir(path)
        .and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o755)))
        .with_context(|| format!("cannot make {}", path.display()))
}

/// Makes a folder and those above it, where they are missing.
pub fn make_folders(path: &Path) -> Result<()> {
    let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    missing.into_iter().rev().try_for_each(make_folder)
}

/// Makes one file, which must not exist, not even as a link.
pub fn make_file(path: &Path, executable: bool) -> Result<File> {
    let mode = Permissions::from_mode(if executable { 0o755 } else { 0o644 });
    File::create_new(path)
        .and_then(|file| file.set_permissions(mode).map(|()| file))
        .with_context(|| format!("cannot make {}", path.display()))
}

/// Keeps the modification time, on which Python's bytecode may depend.
pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let copy = || -> Result<()> {
        let mut source = File::open(from)?;
        let status = source.metadata()?;
        let mut target = make_file(to, is_executable(&status))?;
        io::copy(&mut source, &mut target)?;
        Ok(target.set_modified(status.modified()?)?)
    };
    copy().with_context(|| format!("cannot copy {}", from.display()))
}

/// Copies what `keep` accepts of the folder `from` into `to`. Links stay links.
pub fn copy(from: &Path, to: &Path, keep: impl FnMut(&DirEntry) -> bool) -> Result<()> {
    make_folders(to)?;
    for entry in WalkDir::new(from).min_depth(1).into_iter().filter_entry(keep) {
        let entry = entry?;
        let (source, kind) = (entry.path(), entry.file_type());
        let target = to.join(source.strip_prefix(from)?);
        if target.symlink_metadata().is_ok() {
            // An earlier part of a root file system has brought it.
        } else if kind.is_dir() {
            make_folder(&target)?;
        } else if kind.is_file() {
            copy_file(source, &target)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(source)?, &target)?;
        } else {
            // Even on a read-only mount, it would lead out of the enclave.
            tracing::warn!("{} is a socket, pipe or device, and is left out", source.display());
        }
    }
    Ok(())
}

/// Gives every file, link and folder the same modification time, so that no answer depends on
/// when the tree was made.
pub fn set_fixed_time(root: &Path) -> Result<()> {
    for entry in WalkDir::new(root) {
        // The cause alone, since the name of a file may be private.
        let entry =
            entry.map_err(|error| io::Error::from(error).kind()).map_err(io::Error::from)?;
        utimensat(
            AT_FDCWD,
            entry.path(),
            &FIXED_TIME,
            &FIXED_TIME,
            UtimensatFlags::NoFollowSymlink,
        )
        .context("cannot set the time of a file")?;
    }
    Ok(())
}

pub fn is_executable(status: &fs::Metadata) -> bool {
    status.mode() & 0o100 != 0
}

/// A folder's name that stands for `bytes`.
pub fn name_for(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

/// Changes when anything at or below `path` does, without reading a file.
pub fn fingerprint(path: &Path, keep: impl FnMut(&DirEntry) -> bool) -> Result<String> {
    let mut hasher = Sha256::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(keep) {
        let entry = entry?;
        hasher.update(entry.path().as_os_str().as_bytes());
        let status = fs::metadata(entry.path()).ok().filter(|_| entry.depth() == 0);
        let status = status.map_or_else(|| entry.metadata(), Ok)?;
        if !status.is_dir() {
            hasher.update(format!(
                "\0{} {} {}",
                status.size(),
                status.ctime(),
                status.ctime_nsec()
            ));
        }
        hasher.update([0]);
    }
    Ok(hex::encode(&hasher.finalize()[..12]))
}

/// What a path in a tree is, by git's modes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    File = 0o100644,
    Executable = 0o100755,
    Link = 0o120000,
}

/// The digest of a tree's files and links: their paths, modes and contents, and nothing else.
#[derive(Default)]
pub struct Digest(Vec<(PathBuf, Mode, String)>);

impl Digest {
    pub fn of(root: &Path) -> Result<String> {
        let mut digest = Self::default();
        // git packs the same history into different bytes each time. The commit's ID stands for it.
        let is_history = |entry: &DirEntry| entry.depth() == 1 && entry.file_name() == ".git";
        for entry in WalkDir::new(root).into_iter().filter_entry(|entry| !is_history(entry)) {
            let entry = entry?;
            let (path, name) = (entry.path(), entry.path().strip_prefix(root)?);
            if entry.file_type().is_symlink() {
                digest.add(
                    name,
                    Mode::Link,
                    fs::read_link(path)?.as_os_str().as_bytes(),
                    io::sink(),
                )?;
            } else if entry.file_type().is_file() {
                let mode =
                    if is_executable(&entry.metadata()?) { Mode::Executable } else { Mode::File };
                digest.add(name, mode, File::open(path)?, io::sink())?;
            }
        }
        Ok(digest.finish())
    }

    /// Adds an entry, while passing its content on to `copy`.
    pub fn add(
        &mut self,
        name: &Path,
        mode: Mode,
        mut content: impl Read,
        mut copy: impl io::Write,
    ) -> io::Result<()> {
        let (mut hasher, mut buffer) = (Sha256::new(), [0; 32768]);
        while let count @ 1.. = content.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
            copy.write_all(&buffer[..count])?;
        }
        self.0.push((name.to_owned(), mode, hex::encode(hasher.finalize())));
        Ok(())
    }

    /// SHA-256 over `MODE SHA256 PATH\0` for each entry, in the byte order of the paths.
    pub fn finish(mut self) -> String {
        self.0.sort_by(|(a, ..), (b, ..)| a.as_os_str().cmp(b.as_os_str()));
        let mut hasher = Sha256::new();
        for (name, mode, content) in self.0 {
            hasher.update(format!("{:o} {content} ", mode as u32));
            hasher.update(name.as_os_str().as_bytes());
            hasher.update([0]);
        }
        format!("sha256:{}", hex::encode(hasher.finalize()))
    }
}
