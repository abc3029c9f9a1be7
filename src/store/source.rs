//! Where a repository's content comes from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use crate::values::RepoName;

const GITHUB: &str = "https://github.com";

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A folder that is no repository.
    Folder(PathBuf),
    Local {
        git_dir: PathBuf,
        reference: String,
    },
    Remote {
        url: String,
        reference: String,
        /// The URL's origin, if that is GitHub's: no other server is offered the token.
        github: Option<String>,
    },
}

/// The operator's `--source` options, and the default for every other repository.
#[derive(Clone)]
pub struct Sources {
    named: HashMap<RepoName, String>,
    server: String,
    api: Option<Url>,
}

impl Sources {
    pub fn new(named: impl IntoIterator<Item = (RepoName, String)>, api: Option<Url>) -> Self {
        let server = std::env::var("GITHUB_SERVER_URL").ok().filter(|url| !url.is_empty());
        Self { named: named.into_iter().collect(), server: server.unwrap_or(GITHUB.into()), api }
    }

    pub fn of(&self, repo: &RepoName) -> Result<Source> {
        let default = || format!("{}/{repo}.git", self.server.trim_end_matches('/'));
        self.read(&self.named.get(repo).cloned().unwrap_or_else(default))
    }

    /// Every source on this machine, whether or not the workflow names its repository.
    pub fn local_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for location in self.named.values().chain([&self.server]).map(|written| split(written).0) {
            let file_url = Url::parse(location).ok().and_then(|url| url.to_file_path().ok());
            let path = file_url.unwrap_or(location.into());
            // The objects of a linked worktree or a submodule lie elsewhere.
            paths.extend(super::git::common_dir(&path.join(".git")));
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
        let trusted = [Url::parse(GITHUB).ok(), Url::parse(&self.server).ok(), self.api.clone()];
        let origin = url.map(|url| url.origin());
        let github =
            origin.filter(|origin| trusted.iter().flatten().any(|url| url.origin() == *origin));
        let github = github.map(|origin| origin.ascii_serialization());
        Ok(Source::Remote { url: location.to_owned(), reference: named, github })
    }
}

/// A folder may have `#` in its name, so one that exists is never split.
fn split(written: &str) -> (&str, Option<&str>) {
    match written.rsplit_once('#') {
        Some((location, reference)) if !Path::new(written).is_dir() => (location, Some(reference)),
        _ => (written, None),
    }
}
