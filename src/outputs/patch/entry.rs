//! What git records of a path, and the names that it gives to content.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ring::digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY};

use super::folder::{Folder, Kind, Status};
use crate::git::{self, Scratch};

pub const FOLDER: u32 = 0o040000;
pub const SUBMODULE: u32 = 0o160000;
pub const EMPTY_BLOB: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

/// A commit's files and folders.
pub type Tree = HashMap<PathBuf, Entry>;

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub mode: u32,
    pub id: String,
}

impl Entry {
    /// The entry of a file or link if git stored it as it is, with no conversion.
    pub fn of_file(root: &Folder, path: &Path, status: &Status) -> Result<Self> {
        if status.kind == Kind::Link {
            return Ok(Self { mode: 0o120000, id: blob_id(&root.read_link(path)?)? });
        }
        let file = root.file(path, status.size)?;
        let header = format!("blob {}\0", file.limit());
        let id = hash(&SHA1_FOR_LEGACY_USE_ONLY, header.as_bytes().chain(file))?;
        Ok(Self { mode: if status.kind == Kind::Executable { 0o100755 } else { 0o100644 }, id })
    }

    /// Whether it is a file or a link.
    pub fn is_blob(&self) -> bool {
        !matches!(self.mode, FOLDER | SUBMODULE)
    }

    /// A record for `git update-index -z --index-info`.
    pub fn record(&self, path: &Path) -> Vec<u8> {
        [format!("{:o} {}\t", self.mode, self.id).as_bytes(), &record(path)].concat()
    }
}

pub fn list_tree(scratch: &Scratch, id: &str) -> Result<Tree> {
    // Each record is `MODE TYPE ID\tPATH`.
    let entry = |record: &[u8]| {
        let (head, name) = record.split_at(record.iter().position(|&byte| byte == b'\t')?);
        let mut words = std::str::from_utf8(head).ok()?.split(' ');
        let mode = u32::from_str_radix(words.next()?, 8).ok()?;
        Some((path(&name[1..]), Entry { mode, id: words.nth(1)?.to_owned() }))
    };
    let listing = scratch.run(&["ls-tree", "-r", "-t", "-z", id], b"")?;
    git::records(&listing).map(entry).collect::<Option<_>>().context("git listed an odd tree")
}

pub fn blob_id(content: &[u8]) -> Result<String> {
    let header = format!("blob {}\0", content.len());
    Ok(hash(&SHA1_FOR_LEGACY_USE_ONLY, header.as_bytes().chain(content))?)
}

pub fn hash(algorithm: &'static Algorithm, mut content: impl Read) -> io::Result<String> {
    let (mut context, mut buffer) = (digest::Context::new(algorithm), [0; 32768]);
    while let count @ 1.. = content.read(&mut buffer)? {
        context.update(&buffer[..count]);
    }
    Ok(hex::encode(context.finish()))
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// A path as git reads it under `-z`.
pub fn record(path: &Path) -> Vec<u8> {
    [path.as_os_str().as_bytes(), b"\0"].concat()
}
