//! Reads a folder that a hostile process is changing.
//!
//! The kernel resolves each path in one step, below the folder and through no link, and what was
//! opened is examined through its descriptor. So there is no moment at which a swap could help.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Take};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::dir::Dir;
use nix::fcntl::{AtFlags, OFlag, OpenHow, ResolveFlag, openat2, readlinkat};
use nix::sys::stat::{SFlag, fstatat};

use crate::disclosure::json::excerpt;

pub struct Folder(File);

/// The kinds of entry that git can store. Pipes, sockets and devices are skipped.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Executable,
    Link,
    Folder,
}

/// What a listing says of an entry. Any write to a file changes it.
#[derive(Clone, Copy, PartialEq)]
pub struct Status {
    pub kind: Kind,
    pub size: u64,
    /// The `mtime`, in seconds and nanoseconds.
    pub modified: (i64, i64),
    /// The `ctime`, which no program can set.
    pub changed: (i64, i64),
    inode: u64,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        File::open(path).map(Self).with_context(|| format!("cannot open {}", path.display()))
    }

    pub fn enter(&self, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(self.below(path.as_ref(), OFlag::O_DIRECTORY)?.into()))
    }

    /// The entries of `path`. More than `most` of them is an error.
    pub fn list(&self, path: &Path, most: usize) -> Result<Vec<(PathBuf, Status)>> {
        let folder = self.below(path, OFlag::O_DIRECTORY)?;
        let mut names: Vec<OsString> = Vec::new();
        for entry in Dir::from_fd(folder.try_clone()?)?.iter() {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                ensure!(names.len() < most, "there are too many files; add some to .gitignore");
                names.push(name.to_owned());
            }
        }
        let examine = |name: OsString| {
            let status = fstatat(&folder, name.as_os_str(), AtFlags::AT_SYMLINK_NOFOLLOW).ok()?;
            let kind = match SFlag::from_bits_truncate(status.st_mode) & SFlag::S_IFMT {
                SFlag::S_IFREG if status.st_mode & 0o100 != 0 => Kind::Executable,
                SFlag::S_IFREG => Kind::File,
                SFlag::S_IFLNK => Kind::Link,
                SFlag::S_IFDIR => Kind::Folder,
                _ => return None,
            };
            let status = Status {
                kind,
                size: status.st_size as u64,
                modified: (status.st_mtime, status.st_mtime_nsec),
                changed: (status.st_ctime, status.st_ctime_nsec),
                inode: status.st_ino,
            };
            Some((path.join(name), status))
        };
        Ok(names.into_iter().filter_map(examine).collect())
    }

    /// A regular file of up to `most` bytes. What is appended later is not read.
    pub fn file(&self, path: &Path, most: u64) -> Result<Take<File>> {
        let file = File::from(self.below(path, OFlag::empty())?);
        let status = file.metadata()?;
        ensure!(status.is_file(), "{} is not a regular file", shown(path));
        ensure!(status.len() <= most, "{} is too large, or still growing", shown(path));
        Ok(file.take(status.len()))
    }

    pub fn read(&self, path: impl AsRef<Path>, most: u64) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.file(path.as_ref(), most)?.read_to_end(&mut content)?;
        Ok(content)
    }

    pub fn read_link(&self, path: &Path) -> Result<Vec<u8>> {
        let parent = self.below(path.parent().unwrap_or(path), OFlag::O_DIRECTORY)?;
        let target = readlinkat(parent, path.file_name().unwrap_or_default());
        Ok(target.with_context(|| format!("cannot read {}", shown(path)))?.into_vec())
    }

    fn below(&self, path: &Path, flags: OFlag) -> Result<OwnedFd> {
        let flags =
            flags | OFlag::O_RDONLY | OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        let resolve = ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_SYMLINKS;
        let opened = openat2(
            &self.0,
            &Path::new(".").join(path),
            OpenHow::new().flags(flags).resolve(resolve),
        );
        opened.with_context(|| format!("cannot read {}", shown(path)))
    }
}

/// A path as a message quotes it.
pub fn shown(path: &Path) -> String {
    excerpt(&path.to_string_lossy())
}
