//! A pull request's changes: taken from a hostile workspace, checked, and pushed.

mod folder;
mod walk;
mod workspace;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use workspace::Workspace;

use crate::disclosure::json::excerpt;
use crate::git::{self, Scratch};
use crate::github::{Client, is_commit_id, is_ref_name};
use crate::values::RepoName;

#[derive(Clone, Copy)]
pub struct PatchLimits {
    pub bytes: usize,
    pub files: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Patch {
    /// The commit that was checked out when the run began, and its branch if it had one.
    pub commit: String,
    pub branch: Option<String>,
    /// The names that the workflow's file has in the repository.
    pub workflow_paths: Vec<String>,
    /// In git's format. Files need not be UTF-8, so it is stored as Base64.
    #[serde(serialize_with = "encode", deserialize_with = "decode")]
    pub diff: Vec<u8>,
}

impl Patch {
    /// Returns the paths that it touches.
    pub fn check(&self, limits: PatchLimits) -> Result<Vec<String>> {
        let plain = is_commit_id(&self.commit) && self.branch.as_deref().is_none_or(is_ref_name);
        ensure!(plain, "the patch's base is not a commit and a branch");
        ensure!(!self.diff.is_empty(), "the workspace has no changes");
        check_size(self.diff.len(), limits)?;
        let mut paths = BTreeSet::new();
        // git lists a renamed file under its new name only.
        for direction in ["--no-reverse", "--reverse"] {
            let listing =
                git::run(git::command().args(["apply", "--numstat", "-z", direction]), &self.diff)?;
            let records = git::records(&listing).map(String::from_utf8_lossy);
            paths.extend(records.filter_map(|line| Some(line.splitn(3, '\t').nth(2)?.to_owned())));
        }
        paths.iter().try_for_each(|path| self.check_path(path))?;
        let most = limits.files;
        ensure!(
            paths.len() <= most,
            "{} files are changed, and the workflow allows {most}",
            paths.len()
        );
        Ok(paths.into_iter().collect())
    }

    /// Commits the patch and pushes it to `branch`, which must be new or hold that very commit.
    pub fn push(
        &self,
        client: &Client,
        repo: &RepoName,
        branch: &str,
        message: &str,
    ) -> Result<()> {
        let (scratch, url) = (Scratch::new(&std::env::temp_dir())?, client.git_url(repo));
        let token = client.token().context("there is no token")?.expose_secret();
        let credentials = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
        let remote = |arguments: &[&str]| {
            let mut git = scratch.command();
            git.args([
                "-c",
                "http.followRedirects=false",
                "--config-env=http.extraHeader=PINHOLE_HEADER",
            ]);
            git.env("PINHOLE_HEADER", format!("Authorization: Basic {credentials}"));
            git::run(git.args(arguments), b"")
        };
        remote(&["fetch", "--quiet", "--depth=1", "--no-tags", &url, &self.commit])?;
        scratch.run(&["read-tree", &self.commit], b"")?;
        scratch.run(&["apply", "--cached", "--whitespace=nowarn"], &self.diff)?;
        // The paths were checked as git listed them from the patch. Check those that it changed, too.
        let changed = ["diff-index", "--cached", "--name-only", "--no-renames", "-z", &self.commit];
        git::records(&scratch.run(&changed, b"")?)
            .try_for_each(|path| self.check_path(&String::from_utf8_lossy(path)))?;

        // With its parent's date, the commit is the same each time, so a second push changes nothing.
        let date = scratch.line(&["log", "-1", "--format=@%ct +0000", &self.commit])?;
        let mut commit = scratch.command();
        commit.args(["-c", "user.name=Pinhole", "-c", "user.email=pinhole@invalid", "commit-tree"]);
        commit.envs([("GIT_AUTHOR_DATE", &date), ("GIT_COMMITTER_DATE", &date)]);
        commit.args([&scratch.line(&["write-tree"])?, "-p", &self.commit]);
        let commit = String::from_utf8(git::run(&mut commit, format!("{message}\n").as_bytes())?)?;
        // With no commit after the colon, the push fails if the branch exists.
        let lease = format!("--force-with-lease=refs/heads/{branch}:");
        remote(&[
            "push",
            "--quiet",
            &lease,
            &url,
            &format!("{}:refs/heads/{branch}", commit.trim()),
        ])
        .map(drop)
    }

    /// Letter case is ignored, as some file systems ignore it.
    fn check_path(&self, path: &str) -> Result<()> {
        let folded = |path: &str| format!("{}/", path.to_lowercase());
        let changed = folded(path);
        let mut guarded =
            self.workflow_paths.iter().map(String::as_str).chain([".github"]).map(folded);
        ensure!(
            !guarded.any(|guarded| changed.starts_with(&guarded) || guarded.starts_with(&changed)),
            "{} is changed; a pull request may not touch .github/ or the workflow",
            excerpt(path)
        );
        Ok(())
    }
}

fn check_size(bytes: usize, limits: PatchLimits) -> Result<()> {
    let most = limits.bytes;
    ensure!(
        bytes <= most,
        "the patch is larger than {} KiB; change less, or add to .gitignore",
        most >> 10
    );
    Ok(())
}

fn encode<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
