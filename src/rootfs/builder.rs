//! Puts files into a root that is being built.
//!
//! Guarantees that nothing is read or written outside the root because of a link inside it: every
//! path is resolved as the enclave will resolve it. Relies on nobody else writing there meanwhile.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use crate::store::tree;

/// The `PATH` of an enclave.
const PROGRAM_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// A root's folder on the host. Its methods take paths as an enclave sees them.
pub struct Root(PathBuf);

/// Copies files of the host into a root. What the root already has at a path stays.
pub struct Builder<'a> {
    pub root: &'a Root,
    /// Every file of the host that was copied. Their shared libraries are added last.
    pub copied: Vec<PathBuf>,
    /// Where each file went, by its device and inode on the host.
    placed: HashMap<(u64, u64), PathBuf>,
}

impl Root {
    pub fn at(folder: &Path) -> Result<Self> {
        folder.canonicalize().map(Self).with_context(|| format!("cannot read {}", folder.display()))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// The host's path for `path`, with every link followed. It need not exist.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        Ok(safe_path::scoped_join(&self.0, path)?)
    }

    /// As [`Root::resolve`], but gives the path that an enclave sees.
    pub fn canonical(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        Ok(Path::new("/").join(self.resolve(path)?.strip_prefix(&self.0)?))
    }

    /// As [`Root::resolve`], but a link in the last place is not followed.
    pub fn entry(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = path.as_ref();
        match path.parent().zip(path.file_name()) {
            Some((folder, name)) => Ok(self.resolve(folder)?.join(name)),
            None => self.resolve(path),
        }
    }

    /// As [`Root::entry`], and makes the folders above.
    pub fn make_way(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let entry = self.entry(path)?;
        entry.parent().map_or(Ok(()), tree::make_folders)?;
        Ok(entry)
    }

    /// Where an enclave finds the program `name`.
    pub fn which(&self, name: &str) -> Option<PathBuf> {
        let runs = |path: &PathBuf| {
            let status = self.resolve(path).ok().and_then(|file| file.metadata().ok());
            status.is_some_and(|status| status.is_file() && tree::is_executable(&status))
        };
        PROGRAM_FOLDERS.iter().map(|folder| Path::new(folder).join(name)).find(runs)
    }

    /// Makes a symbolic link, unless something is at `path`.
    pub fn link(&self, path: impl AsRef<Path>, target: &Path) -> Result<()> {
        let path = self.make_way(path)?;
        if is_taken(&path) { Ok(()) } else { Ok(symlink(target, path)?) }
    }

    /// Adds `text` to the end of a file, which is made if it is missing.
    pub fn append(&self, path: impl AsRef<Path>, text: &str) -> Result<()> {
        let path = self.make_way(self.canonical(path)?)?;
        let mut file = if is_taken(&path) {
            fs::File::options().append(true).open(&path)?
        } else {
            tree::make_file(&path, false)?
        };
        Ok(file.write_all(text.as_bytes())?)
    }
}

impl<'a> Builder<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self { root, copied: Vec::new(), placed: HashMap::new() }
    }

    /// Copies a file or folder, less the names in it that start with one of `excludes`.
    pub fn add(&mut self, from: &Path, to: &Path, excludes: &[String]) -> Result<()> {
        if !from.is_dir() {
            return self.add_file(from, to);
        }
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !excludes.iter().any(|start| name.starts_with(start))
        };
        for entry in WalkDir::new(from).sort_by_file_name().into_iter().filter_entry(is_wanted) {
            let entry = entry?;
            let (source, kind) = (entry.path(), entry.file_type());
            let target = to.join(source.strip_prefix(from)?);
            if kind.is_dir() || entry.depth() == 0 {
                tree::make_folders(&self.root.resolve(&target)?)?;
            } else if kind.is_file() {
                self.add_file(source, &target)?;
            } else if kind.is_symlink() {
                self.root.link(&target, &fs::read_link(source)?)?;
            } else {
                // Even on a read-only mount, it would lead out of the enclave.
                tracing::warn!("{} is a socket, pipe or device, and is left out", source.display());
            }
        }
        Ok(())
    }

    /// A file that is wanted under several names is copied once. Some hosts have all of coreutils
    /// in one program, which refuses to run through a symbolic link, so the names are hard links.
    fn add_file(&mut self, from: &Path, to: &Path) -> Result<()> {
        let target = self.root.make_way(to)?;
        if is_taken(&target) {
            return Ok(());
        }
        let status = from.metadata().with_context(|| format!("cannot read {}", from.display()))?;
        anyhow::ensure!(status.is_file(), "{} is a socket, pipe or device", from.display());
        let inode = (status.dev(), status.ino());
        if let Some(first) = self.placed.get(&inode).filter(|first| **first != target) {
            return Ok(fs::hard_link(first, target)?);
        }
        tree::copy_file(from, &target)?;
        self.placed.insert(inode, target);
        self.copied.push(from.canonicalize()?);
        Ok(())
    }
}

/// Copies a whole root into the empty folder `to`. Names that share a file in `from` share one in
/// `to`, and no file is shared between the two.
pub fn copy_root(from: &Path, to: &Path) -> Result<()> {
    let (mut first_names, mut links) = (HashMap::new(), Vec::new());
    tree::copy(from, to, |entry| {
        let status = entry.metadata().ok().filter(|status| status.is_file() && status.nlink() > 1);
        let Some(status) = status else { return true };
        let name = entry.path().to_owned();
        let first = first_names.entry((status.dev(), status.ino())).or_insert(name.clone());
        let is_first = *first == name;
        if !is_first {
            links.push((first.clone(), name));
        }
        is_first
    })?;
    for (first, name) in links {
        fs::hard_link(to.join(first.strip_prefix(from)?), to.join(name.strip_prefix(from)?))?;
    }
    Ok(())
}

/// Removes the file, link or folder at a path of the host, if there is one.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(status) if status.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

/// Unlike [`Path::is_dir`], this is false for a link to a folder.
pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|status| status.is_dir())
}

fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
