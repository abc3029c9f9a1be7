//! A private stand-in for the workspace, in which git does its work.
//!
//! It has the workspace's folders, its `.gitignore` and `.gitattributes` files, and the files that
//! are copied to it. The repository, its index and its configuration are Pinhole's own.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::entry;
use super::folder::{Folder, Kind, Status};
use super::settings::Settings;
use crate::git::{self, Scratch};

pub struct Mirror<'a> {
    pub scratch: Scratch,
    settings: &'a Settings,
    top: PathBuf,
}

impl<'a> Mirror<'a> {
    /// It can read the objects of `base`, and adds none to it.
    pub fn new(base: &Scratch, settings: &'a Settings) -> Result<Self> {
        let scratch = Scratch::new(base.path())?;
        fs::write(scratch.path().join("objects/info/alternates"), "../../objects\n")?;
        fs::write(scratch.path().join("excludes"), &settings.excludes)?;
        fs::write(scratch.path().join("attributes"), &settings.attributes)?;
        fs::create_dir(scratch.path().join("info"))?;
        fs::write(scratch.path().join("info/attributes"), &settings.clone_attributes)?;
        let top = scratch.path().join("mirror");
        fs::create_dir(&top)?;
        Ok(Self { scratch, settings, top })
    }

    pub fn command(&self) -> Command {
        let mut git = self.scratch.command();
        git.current_dir(&self.top).arg("--work-tree=.");
        git.args([
            "-c",
            "core.excludesFile=../excludes",
            "-c",
            "core.attributesFile=../attributes",
        ]);
        git.args(self.settings.switches.iter().flat_map(|switch| ["-c", switch]));
        git
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        git::run(self.command().args(arguments), input)
    }

    /// Leaves git only the rules that are in the index, as a clean clone of the result would.
    pub fn empty(&self) -> Result<()> {
        fs::remove_file(self.scratch.path().join("info/attributes"))?;
        fs::remove_dir_all(&self.top)?;
        Ok(fs::create_dir(&self.top)?)
    }

    /// Copies one entry of `root`, whose folder is here already. A folder is made empty.
    pub fn copy(&self, root: &Folder, path: &Path, status: &Status) -> Result<()> {
        match status.kind {
            Kind::Folder => Ok(fs::create_dir(self.top.join(path))?),
            Kind::Link => Ok(symlink(entry::path(&root.read_link(path)?), self.top.join(path))?),
            _ => self.write(path, status.kind, root.file(path, status.size)?),
        }
    }

    pub fn write(&self, path: &Path, kind: Kind, mut from: impl std::io::Read) -> Result<()> {
        let path = self.top.join(path);
        // A file of rules is here already. Creating it anew follows no link.
        let _ = fs::remove_file(&path);
        let mut file = File::create_new(path)?;
        std::io::copy(&mut from, &mut file)?;
        let mode = if kind == Kind::Executable { 0o700 } else { 0o600 };
        Ok(file.set_permissions(PermissionsExt::from_mode(mode))?)
    }

    /// Those of `paths` that the rules would ignore, were they not tracked.
    pub fn ignored<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Result<HashSet<PathBuf>> {
        // The `./` keeps a name that starts with a colon from being read as a pattern.
        let input: Vec<_> =
            paths.flat_map(|path| entry::record(&Path::new(".").join(path))).collect();
        if input.is_empty() {
            return Ok(HashSet::new());
        }
        let listing = self.run(&["check-ignore", "--no-index", "--stdin", "-z"], &input)?;
        let paths = git::records(&listing).map(|path| path.strip_prefix(b"./").unwrap_or(path));
        Ok(paths.map(entry::path).collect())
    }

    /// The `filter` attribute of each of `paths`.
    pub fn filters<'p>(
        &self,
        paths: impl Iterator<Item = &'p Path>,
    ) -> Result<HashMap<PathBuf, String>> {
        let input: Vec<_> = paths.flat_map(entry::record).collect();
        let listing = self.run(&["check-attr", "--stdin", "-z", "filter"], &input)?;
        let fields: Vec<_> = listing.split(|&byte| byte == 0).collect();
        ensure!(fields.len() % 3 == 1, "git listed attributes in an unknown form");
        let filter = |row: &[&[u8]]| (entry::path(row[0]), String::from_utf8_lossy(row[2]).into());
        Ok(fields.chunks_exact(3).map(filter).collect())
    }
}
