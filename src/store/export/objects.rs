//! Brings the git objects of one commit into a scratch repository.
//!
//! All later steps read only that repository, so the configuration, grafts and replacements of the
//! operator's clone play no part in them, and nothing is ever written to that clone.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::git::{self, Scratch};
use crate::store::source::common_dir;
use crate::store::{Source, Sources};
use crate::values::RepoName;

/// Keeps what arrives as one pack, and does nothing else.
const FETCH: [&str; 7] = [
    "-c",
    "fetch.unpackLimit=1",
    "fetch",
    "--quiet",
    "--no-auto-gc",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
];

pub struct Objects {
    pub scratch: Scratch,
    pub commit: String,
    pub origin: Origin,
}

pub enum Origin {
    /// The git directory of a clone on this machine.
    Clone(PathBuf),
    Url(String),
}

impl Objects {
    /// The scratch repository is made in `parent`.
    pub fn get(
        sources: &Sources,
        repo: &RepoName,
        commit: &str,
        with_history: bool,
        parent: &Path,
    ) -> Result<Self> {
        let origin = match sources.of(repo)? {
            Source::Folder(path) => bail!("{} is no git repository", path.display()),
            Source::Local { git_dir, .. } => Origin::Clone(common_dir(&git_dir)?),
            Source::Remote { url, .. } => Origin::Url(url),
        };
        let scratch = Scratch::for_commit(parent, commit)?;
        let objects = Self { scratch, commit: commit.to_owned(), origin };
        match &objects.origin {
            Origin::Clone(git_dir) => objects.borrow(sources, git_dir, with_history)?,
            Origin::Url(url) => objects.fetch(sources, url, with_history)?,
        }
        Ok(objects)
    }

    fn fetch(&self, sources: &Sources, url: &str, with_history: bool) -> Result<()> {
        let (mut git, commit) = (sources.git_for(url, self.scratch.path())?, &self.commit);
        git.args(FETCH);
        if with_history {
            // When it stores a ref, git also brings the tags that point into what it fetched.
            git.args(["--update-shallow", "--", url, &format!("{commit}:refs/staged")]);
        } else {
            git.args(["--depth=1", "--no-tags", "--", url, commit]);
        }
        git::run_untimed(&mut git, b"")?;
        let is_cut = with_history && self.scratch.path().join("shallow").exists();
        ensure!(!is_cut, "{url} is shallow, so it lacks what `history` asks for");
        Ok(())
    }

    /// Reads the clone's objects where they are, without copying them.
    fn borrow(&self, sources: &Sources, git_dir: &Path, with_history: bool) -> Result<()> {
        symlink(git_dir.join("objects"), self.scratch.path().join("borrowed"))?;
        fs::write(self.scratch.path().join("objects/info/alternates"), "../borrowed\n")?;
        let is_cut = with_history && git_dir.join("shallow").exists();
        ensure!(
            !is_cut,
            "{} is a shallow clone, so it lacks what `history` asks for; run `git fetch \
             --unshallow` there, or in Actions check out with `fetch-depth: 0`",
            git_dir.display()
        );
        // A *partial* clone was made with `--filter`, and gets its missing objects on demand.
        let Some(remote) = promisor(git_dir)? else { return Ok(()) };
        self.complete(sources, git_dir, &remote, with_history).with_context(|| {
            format!(
                "{} is a partial clone, and what it lacks cannot be fetched from `{remote}`; name \
                 a full clone or a URL with --source",
                git_dir.display()
            )
        })
    }

    /// Fetches all that a partial clone lacks in one request, where git would make one per file.
    fn complete(
        &self,
        sources: &Sources,
        git_dir: &Path,
        remote: &str,
        with_history: bool,
    ) -> Result<()> {
        let mut list = self.scratch.command();
        list.args(["rev-list", "--objects", "--quiet", "--missing=print"]);
        // A shallow clone lacks the commit's parents, so without history only its tree is walked.
        list.arg(format!("{}{}", self.commit, if with_history { "" } else { "^{tree}" }));
        let missing = match git::run_untimed(&mut list, b"") {
            Ok(listing) => String::from_utf8(listing)?.replace('?', ""),
            // Even the top of the tree is missing.
            Err(_) if !with_history => self.top_tree()?,
            Err(error) => return Err(error),
        };
        if missing.is_empty() {
            return Ok(());
        }
        let url =
            git::run(git::as_operator(git_dir).args(["remote", "get-url", "--", remote]), b"")?;
        // The clone's own configuration may hold the login. Only the objects go elsewhere.
        let mut git = sources.git_for(String::from_utf8(url)?.trim_end(), git_dir)?;
        git.env("GIT_OBJECT_DIRECTORY", self.scratch.path().join("objects"));
        git.args(["-c", "fetch.negotiationAlgorithm=noop", "-c", "fetch.writeCommitGraph=false"]);
        git.args(FETCH).args(["--no-tags", "--no-prune", "--no-filter", "--stdin", "--", remote]);
        git::run_untimed(&mut git, missing.as_bytes()).map(drop)
    }

    fn top_tree(&self) -> Result<String> {
        let commit = self.scratch.run(&["cat-file", "commit", &self.commit], b"")?;
        let commit = String::from_utf8_lossy(&commit);
        let tree = commit.lines().next().and_then(|line| line.strip_prefix("tree "));
        Ok(format!("{}\n", tree.context("the commit names no tree")?))
    }
}

/// If the clone is partial, the remote that has promised what it lacks.
fn promisor(git_dir: &Path) -> Result<Option<String>> {
    let mut git = git::as_operator(git_dir);
    git.args([
        "config",
        "-z",
        "--get-regexp",
        r"^(remote\..*\.promisor|extensions\.partialclone)$",
    ]);
    let listing = git::run(&mut git, b"")?;
    Ok(git::records(&listing).find_map(|record| {
        let (key, value) = std::str::from_utf8(record).ok()?.split_once('\n')?;
        match key.strip_prefix("remote.") {
            Some(rest) if value == "true" => rest.strip_suffix(".promisor").map(str::to_owned),
            Some(_) => None,
            None => Some(value.to_owned()),
        }
    }))
}
