//! Where a repository's content comes from.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use crate::git;
use crate::github::{Server, Token, repo_at};
use crate::values::RepoName;

/// A `reference` is a branch, a tag or a commit's ID.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A folder that is no repository.
    Folder(PathBuf),
    /// A repository on this machine.
    Local { git_dir: PathBuf, reference: String },
    /// A repository that git fetches from.
    Remote { url: String, reference: String },
}

/// The operator's `--source` options, and the default for every other repository.
#[derive(Clone)]
pub struct Sources {
    named: HashMap<RepoName, String>,
    server: Server,
}

impl Sources {
    pub fn new(named: impl IntoIterator<Item = (RepoName, String)>, api: Option<Url>) -> Self {
        Self { named: named.into_iter().collect(), server: Server::new(api.as_ref()) }
    }

    pub fn of(&self, repo: &RepoName) -> Result<Source> {
        let default = || format!("{}/{repo}.git", self.server.site().trim_end_matches('/'));
        self.read(&self.named.get(repo).cloned().unwrap_or_else(default))
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// The repository on GitHub that `repo` is fetched from, unless its source is elsewhere.
    pub fn name_on_github(&self, repo: &RepoName) -> Option<RepoName> {
        let Source::Remote { url, .. } = self.of(repo).ok()? else { return None };
        repo_at(&url).filter(|_| Url::parse(&url).is_ok_and(|url| self.server.owns(&url)))
    }

    /// git in `git_dir`, ready to reach `url` with the token that is for it, if there is one.
    pub(super) fn git_for(&self, url: &str, git_dir: impl AsRef<Path>) -> Result<Command> {
        let mut git = git::as_operator(git_dir);
        if let Ok(url) = Url::parse(url)
            && let Some(token) = Token::Staging.for_repo(&self.server, &url)?
        {
            git::offer_token(&mut git, &url, &token);
        }
        Ok(git)
    }

    /// Every source on this machine, whether or not the workflow names its repository.
    pub fn local_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        let written = self.named.values().map(String::as_str).chain([self.server.site()]);
        for location in written.map(|written| split(written).0) {
            let file_url = Url::parse(location).ok().and_then(|url| url.to_file_path().ok());
            let path = file_url.unwrap_or(location.into());
            // The objects of a linked worktree or a submodule lie elsewhere.
            paths.extend(common_dir(&path.join(".git")).ok());
            paths.push(path);
        }
        paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect()
    }

    /// Reads `PATH_OR_URL[#REF]`.
    pub fn read(&self, written: &str) -> Result<Source> {
        let (location, reference) = split(written);
        ensure!(
            !reference.is_some_and(|r| r.starts_with('-') || r.is_empty()),
            "the ref is not valid"
        );
        let named = reference.unwrap_or("HEAD").to_owned();
        let path = Path::new(location);
        if path.is_dir() {
            let path = path.canonicalize()?;
            let is_bare = ["HEAD", "objects", "refs"].iter().all(|name| path.join(name).exists());
            return Ok(match path.join(".git") {
                git_dir if git_dir.exists() => Source::Local { git_dir, reference: named },
                _ if is_bare => Source::Local { git_dir: path, reference: named },
                _ if reference.is_some() => {
                    bail!("{location} is no git repository, so it has no refs")
                }
                _ => Source::Folder(path),
            });
        }
        // git takes `host:path` for SSH, unless a slash comes first.
        let before_colon = location.split_once(':').map(|(before, _)| before);
        before_colon
            .filter(|b| !b.contains('/'))
            .with_context(|| format!("there is no folder {location}"))?;
        let url = Url::parse(location).ok().filter(|url| url.scheme().starts_with("http"));
        let has_login =
            url.as_ref().is_some_and(|url| url.password().is_some() || !url.username().is_empty());
        ensure!(
            !has_login,
            "the URL holds a login, which other users could see; use GH_TOKEN or git's credentials"
        );
        Ok(Source::Remote { url: location.to_owned(), reference: named })
    }
}

/// The folder with a repository's objects. That is `git_dir` itself, unless it points elsewhere.
pub(super) fn common_dir(git_dir: &Path) -> Result<PathBuf> {
    if !git_dir.is_file() && !git_dir.join("commondir").exists() {
        return Ok(git_dir.to_owned());
    }
    let printed = git::run(git::as_operator(git_dir).args(["rev-parse", "--git-common-dir"]), b"")?;
    Ok(OsStr::from_bytes(printed.trim_ascii_end()).into())
}

/// Splits off `#REF`. A folder may have `#` in its name, so one that exists is never split.
fn split(written: &str) -> (&str, Option<&str>) {
    match written.rsplit_once('#') {
        Some((location, reference)) if !Path::new(written).is_dir() => (location, Some(reference)),
        _ => (written, None),
    }
}
