//! Repositories of Pinhole's own making, in which nobody else's configuration applies.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{command, run};

/// An empty bare repository, removed when dropped.
pub struct Scratch(TempDir);

impl Scratch {
    /// No agent may be able to write to `parent`.
    pub fn new(parent: &Path) -> Result<Self> {
        Self::with_format(parent, "--object-format=sha1")
    }

    /// One that can hold `commit`, whose length tells which hash its repository uses.
    pub fn for_commit(parent: &Path, commit: &str) -> Result<Self> {
        match commit.len() {
            64 => Self::with_format(parent, "--object-format=sha256"),
            _ => Self::new(parent),
        }
    }

    fn with_format(parent: &Path, format: &str) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("pinhole-git-").tempdir_in(parent);
        let scratch =
            Self(folder.with_context(|| format!("cannot write to {}", parent.display()))?);
        scratch.run(&["init", "--quiet", "--bare", "--template=", format], b"")?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn command(&self) -> Command {
        let mut git = command();
        git.env("GIT_DIR", self.path());
        git
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        run(self.command().args(arguments), input)
    }

    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8(self.run(arguments, b"")?)?.trim_end().to_owned())
    }
}
