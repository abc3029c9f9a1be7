//! Makes a commit of a patch in a repository of Pinhole's own, and pushes it.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;

use super::{CountSecrets, FileRules, Patch, changed_paths, check_contents};
use crate::git::{self, Scratch};
use crate::github::Client;
use crate::values::RepoName;

/// A repository on GitHub, and a local one for what is fetched from it.
pub struct Remote {
    scratch: Scratch,
    url: String,
    header: String,
}

impl Remote {
    pub fn new(client: &Client, repo: &RepoName) -> Result<Self> {
        let token = client.token().context("there is no token")?.expose_secret();
        let credentials = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
        Ok(Self {
            scratch: Scratch::new(&std::env::temp_dir())?,
            url: client.git_url(repo),
            header: format!("Authorization: Basic {credentials}"),
        })
    }

    /// The tree that `patch` gives on `parent`. `None` if that is not the commit that the patch was
    /// made on, and the two conflict.
    pub fn apply(&self, patch: &Patch, parent: &str) -> Result<Option<String>> {
        self.fetch(parent)?;
        if parent == patch.commit {
            return self.tree(parent, &patch.diff, "--no-3way").map(Some);
        }
        // GitHub may have dropped a merge commit. Without its files, git matches lines.
        let _ = self.fetch(&patch.commit);
        Ok(self.tree(parent, &patch.diff, "--3way").ok())
    }

    /// The tree of a commit that a patch was applied to.
    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.scratch.line(&["rev-parse", &format!("{commit}^{{tree}}")])
    }

    /// What `tree` changes in `parent`, for a person to read. `None` if that takes over `most` bytes.
    pub fn diff(&self, parent: &str, tree: &str, most: usize) -> Result<Option<String>> {
        let mut diff = self.scratch.command();
        diff.args(["diff-tree", "--patch", "--find-renames", parent, tree]);
        let diff = git::stream(&mut diff, most, |_| Ok(()))?;
        Ok((diff.len() <= most).then(|| String::from_utf8_lossy(&diff).into()))
    }

    fn tree(&self, parent: &str, diff: &[u8], how: &str) -> Result<String> {
        self.scratch.run(&["read-tree", parent], b"")?;
        if !diff.is_empty() {
            self.scratch.run(&["apply", "--cached", "--whitespace=nowarn", how], diff)?;
        }
        self.scratch.line(&["write-tree"])
    }

    /// Checks what the patch really changed: before, only its text could be checked. Returns
    /// the protected files among that.
    pub fn check(
        &self,
        patch: &Patch,
        files: &FileRules,
        (parent, tree): (&str, &str),
        count_secrets: &CountSecrets<'_>,
    ) -> Result<Vec<String>> {
        let changed = changed_paths(&self.scratch, parent, tree)?;
        let paths = changed.iter().map(|path| path.to_string_lossy().into());
        let protected = patch.protected(paths, files)?;
        check_contents(&self.scratch, parent, tree, count_secrets)?;
        Ok(protected)
    }

    /// Commits `tree` and pushes it to `branch`, which must be new or hold that very commit.
    pub fn create(&self, parent: &str, tree: &str, branch: &str, message: &str) -> Result<()> {
        // With its parent's date, the commit is the same each time, so a second push changes nothing.
        let date = self.scratch.line(&["log", "-1", "--format=@%ct +0000", parent])?;
        self.push(&self.commit(parent, tree, message, &date)?, branch, "")
    }

    /// Commits `tree` and adds it to `branch`, which must still end at `parent`. Returns the commit.
    pub fn extend(&self, parent: &str, tree: &str, branch: &str, message: &str) -> Result<String> {
        let date = format!("@{} +0000", jiff::Timestamp::now().as_second());
        let commit = self.commit(parent, tree, message, &date)?;
        self.push(&commit, branch, parent).map(|()| commit)
    }

    fn commit(&self, parent: &str, tree: &str, message: &str, date: &str) -> Result<String> {
        let mut commit = self.scratch.command();
        commit.args(["-c", "user.name=Pinhole", "-c", "user.email=pinhole@invalid", "commit-tree"]);
        commit.envs([("GIT_AUTHOR_DATE", date), ("GIT_COMMITTER_DATE", date)]);
        commit.args([tree, "-p", parent]);
        let commit = String::from_utf8(git::run(&mut commit, format!("{message}\n").as_bytes())?)?;
        Ok(commit.trim().into())
    }

    /// Fails unless `branch` is at `expected`, which is empty for one that does not exist. That is
    /// all the lease is for: the commit is a child of `expected`, so nothing is ever overwritten.
    fn push(&self, commit: &str, branch: &str, expected: &str) -> Result<()> {
        let lease = format!("--force-with-lease=refs/heads/{branch}:{expected}");
        self.run(&["push", "--quiet", &lease, &self.url, &format!("{commit}:refs/heads/{branch}")])
    }

    fn fetch(&self, commit: &str) -> Result<()> {
        self.run(&["fetch", "--quiet", "--depth=1", "--no-tags", &self.url, commit])
    }

    fn run(&self, arguments: &[&str]) -> Result<()> {
        let mut git = self.scratch.command();
        git.args([
            "-c",
            "http.followRedirects=false",
            "--config-env=http.extraHeader=PINHOLE_HEADER",
        ]);
        git::run(git.env("PINHOLE_HEADER", &self.header).args(arguments), b"").map(drop)
    }
}
