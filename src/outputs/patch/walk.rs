//! Which of the workspace's files belong in a commit.
//!
//! git applies the ignore rules, but is never run in the workspace. It runs in a private mirror
//! that has only the workspace's folders and `.gitignore` files. The walk goes one level at a time,
//! so it never enters an ignored folder.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::folder::{Folder, Kind};
use super::workspace::{SUBMODULE, Tree};
use crate::git::{self, Scratch};

const MAX_DEPTH: usize = 64;
const MAX_NEW_ENTRIES: usize = 100_000;
/// The limit on all `.gitignore` files together.
const MAX_RULE_BYTES: u64 = 4 << 20;

/// The files and links that `tree` has, and the others that are not ignored.
pub fn files(root: &Folder, tree: &Tree, scratch: &Scratch) -> Result<Vec<(PathBuf, Kind)>> {
    let mirror = scratch.path().join("mirror");
    fs::create_dir(&mirror)?;
    let (mut room, mut rule_room) = (tree.len() + MAX_NEW_ENTRIES, MAX_RULE_BYTES);
    let (mut files, mut level) = (Vec::new(), vec![PathBuf::new()]);
    for _ in 0..MAX_DEPTH {
        let mut entries = Vec::new();
        for folder in std::mem::take(&mut level) {
            entries.extend(root.list(&folder, room - entries.len())?);
        }
        room -= entries.len();
        entries.retain(|(path, _)| {
            let is_git = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"));
            !is_git && tree.get(path).is_none_or(|entry| entry.mode != SUBMODULE)
        });
        for (path, kind) in &entries {
            if *kind == Kind::Folder {
                fs::create_dir(mirror.join(path))?;
            } else if *kind == Kind::File && path.ends_with(".gitignore") {
                let (rules, _) = root.read(path, rule_room)?;
                rule_room -= rules.len() as u64;
                fs::write(mirror.join(path), rules)?;
            }
        }
        let untracked =
            entries.iter().map(|(path, _)| path).filter(|path| !tree.contains_key(*path));
        let ignored = ignored(scratch, &mirror, untracked)?;
        for (path, kind) in entries.into_iter().filter(|(path, _)| !ignored.contains(path)) {
            match kind {
                Kind::Folder => level.push(path),
                Kind::File | Kind::Link => files.push((path, kind)),
            }
        }
        if level.is_empty() {
            break;
        }
    }
    ensure!(level.is_empty(), "folders are nested more than {MAX_DEPTH} deep");
    Ok(files)
}

fn ignored<'a>(
    scratch: &Scratch,
    mirror: &Path,
    paths: impl Iterator<Item = &'a PathBuf>,
) -> Result<HashSet<PathBuf>> {
    // The `./` keeps a name that starts with a colon from being read as a pattern.
    let input: Vec<u8> =
        paths.flat_map(|path| [b"./", path.as_os_str().as_bytes(), b"\0"].concat()).collect();
    let mut git = scratch.command();
    git.current_dir(mirror).args(["--work-tree=.", "check-ignore", "--no-index", "--stdin", "-z"]);
    let listing = git::run(&mut git, &input)?;
    let paths = git::records(&listing).map(|path| path.strip_prefix(b"./").unwrap_or(path));
    Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
}
