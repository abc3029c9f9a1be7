//! Finds and reads the files that a workflow imports.
//!
//! Guarantees that a local file is read only inside `.github` or `.agents`, or for a workflow that
//! is elsewhere inside its own folder, also after links are followed.

use std::collections::BTreeMap;
use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Sources;
use crate::input;
use crate::values::{RepoName, is_commit_id};
use crate::workflow::MAX_WORKFLOW_BYTES;

const MAX_FILES: usize = 100;
const SHARED_FOLDERS: [&str; 2] = [".github", ".agents"];

/// Where a file is.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// Another repository, and a commit of it.
    remote: Option<(RepoName, String)>,
    /// From the top of the repository, without `.` or `..`.
    pub path: String,
}

pub struct Files<'a> {
    /// The workflow itself.
    pub own: Place,
    /// The folder that local paths start from. `None` if only `texts` may be read.
    live: Option<(PathBuf, &'a dyn Sources)>,
    pub texts: BTreeMap<String, String>,
    /// The local files among `texts`.
    pub paths: Vec<PathBuf>,
}

impl Place {
    /// Reads `owner/name/path@commit`. `None` if what follows `@` could move, as a branch can.
    pub fn pinned(written: &str) -> Result<Option<Self>> {
        let (name, commit) = written.rsplit_once('@').context("expected owner/name/path@commit")?;
        let [owner, repo, path] = name.splitn(3, '/').collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let repo = format!("{owner}/{repo}").parse().map_err(|error: String| anyhow!(error))?;
        let top = Self { remote: Some((repo, commit.to_ascii_lowercase())), path: String::new() };
        is_commit_id(commit).then(|| top.join(path)).transpose()
    }

    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// The place that `relative` names beside this file, or from the top if it starts with `/`.
    pub fn join(&self, relative: &str) -> Result<Self> {
        let mut parts: Vec<_> = self.path.split('/').collect();
        parts.truncate(if relative.starts_with('/') { 0 } else { parts.len() - 1 });
        for part in relative.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop().context("it leads out of the workflow's folder")?),
                part => parts.push(part),
            }
        }
        Ok(Self { remote: self.remote.clone(), path: parts.join("/") })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.remote {
            Some((repo, commit)) => write!(f, "{repo}/{}@{commit}", self.path),
            None => f.write_str(&self.path),
        }
    }
}

impl<'a> Files<'a> {
    pub fn beside(workflow: &Path, sources: &'a dyn Sources) -> Result<Self> {
        let absolute = std::path::absolute(workflow)?;
        let folder = absolute.parent().unwrap_or(&absolute);
        let file = folder.canonicalize()?.join(absolute.file_name().unwrap_or_default());
        let github = file.ancestors().skip(1).find(|folder| folder.ends_with(".github"));
        let top = github.unwrap_or(&file).parent().unwrap_or(&file);
        let own = Place { remote: None, path: file.strip_prefix(top)?.display().to_string() };
        let live = Some((top.to_owned(), sources));
        Ok(Self { own, live, texts: BTreeMap::new(), paths: Vec::new() })
    }

    pub fn recorded(own: String, texts: BTreeMap<String, String>) -> Self {
        Self { own: Place { remote: None, path: own }, live: None, texts, paths: Vec::new() }
    }

    /// Whether the workflow is in a repository's `.github` folder.
    pub fn is_in_github(&self) -> bool {
        self.own.path.starts_with(".github/")
    }

    /// `None` if there is no such file.
    pub fn read(&mut self, place: &Place) -> Result<Option<String>> {
        let name = place.to_string();
        let (None, Some((top, sources))) = (self.texts.get(&name), &self.live) else {
            return Ok(self.texts.get(&name).cloned());
        };
        ensure!(self.texts.len() < MAX_FILES, "a workflow may import {MAX_FILES} files");
        let text = match &place.remote {
            Some((repo, commit)) => sources.fetch(repo, commit, &place.path)?,
            None => {
                let path = top.join(&place.path);
                let text = self.read_local(top, &path)?;
                self.paths.extend(text.is_some().then_some(path));
                text
            }
        };
        self.texts.extend(text.clone().map(|text| (name, text)));
        Ok(text)
    }

    fn read_local(&self, top: &Path, path: &Path) -> Result<Option<String>> {
        let real = match path.canonicalize() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            real => real?,
        };
        if !self.is_in_github() {
            ensure!(real.starts_with(top), "it leads out of the workflow's folder");
        } else if !SHARED_FOLDERS.iter().any(|folder| real.starts_with(top.join(folder))) {
            bail!("it leads out of .github and .agents");
        }
        ensure!(real.is_file(), "it is not a file");
        input::prose(&real, MAX_WORKFLOW_BYTES).map(Some)
    }
}
