//! Makes a commit of a patch in a repository of Pinhole's own, and pushes it.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;

use super::{CountSecrets, Patch, check_contents};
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
        let fetch =
            |commit| self.run(&["fetch", "--quiet", "--depth=1", "--no-tags", &self.url, commit]);
        fetch(parent)?;
        self.scratch.run(&["read-tree", parent], b"")?;
        let apply =
            |how| self.scratch.run(&["apply", "--cached", "--whitespace=nowarn", how], &patch.diff);
        if parent == patch.commit {
            apply("--no-3way")?;
        } else {
            // GitHub may have dropped the merge commit. Without its files, git matches lines.
            let _ = fetch(&patch.commit);
            if apply("--3way").is_err() {
                return Ok(None);
            }
        }
        self.scratch.line(&["write-tree"]).map(Some)
    }

    /// Checks what the patch really changed: before, only its text could be checked.
    pub fn check(
        &self,
        patch: &Patch,
        parent: &str,
        tree: &str,
        count_secrets: &CountSecrets<'_>,
    ) -> Result<()> {
        let changed = ["diff-tree", "-r", "--name-only", "--no-renames", "-z", parent, tree];
        git::records(&self.scratch.run(&changed, b"")?)
            .try_for_each(|path| patch.check_path(&String::from_utf8_lossy(path)))?;
        check_contents(&self.scratch, parent, tree, count_secrets)
    }

    /// Commits `tree` and pushes it to `branch`, which must be new or hold that very commit.
    pub fn push(&self, parent: &str, tree: &str, branch: &str, message: &str) -> Result<()> {
        // With its parent's date, the commit is the same each time, so a second push changes nothing.
        let date = self.scratch.line(&["log", "-1", "--format=@%ct +0000", parent])?;
        let mut commit = self.scratch.command();
        commit.args(["-c", "user.name=Pinhole", "-c", "user.email=pinhole@invalid", "commit-tree"]);
        commit.envs([("GIT_AUTHOR_DATE", &date), ("GIT_COMMITTER_DATE", &date)]);
        commit.args([tree, "-p", parent]);
        let commit = String::from_utf8(git::run(&mut commit, format!("{message}\n").as_bytes())?)?;
        // With no commit after the colon, the push fails if the branch exists.
        let lease = format!("--force-with-lease=refs/heads/{branch}:");
        let update = format!("{}:refs/heads/{branch}", commit.trim());
        self.run(&["push", "--quiet", &lease, &self.url, &update])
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
