//! Each repository's tree at a commit, staged once.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use walkdir::DirEntry;

use super::state::{make_once, remove_all};
use super::tree::{self, Digest};
use super::{Source, Sources, State, git};
use crate::progress;
use crate::values::RepoName;

/// Two repositories share no file, even at one commit.
pub struct Snapshots(PathBuf);

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// For a folder that is no repository, a name for its present state.
    pub commit: String,
    pub tree: PathBuf,
    pub digest: String,
}

impl Snapshots {
    /// In the state directory, or else in the operator's `volume`.
    pub fn new(state: &State, volume: Option<&Path>) -> Result<Self> {
        let Some(volume) = volume else { return state.folder("snapshots").map(Self) };
        let unusable = || format!("cannot use {} for snapshots", volume.display());
        if volume.metadata().with_context(unusable)?.mode() & 0o001 != 0 {
            tracing::warn!(
                "any user can read the snapshots in {}; `chmod o-rx` it",
                volume.display()
            );
        }
        Ok(Self(volume.canonicalize().with_context(unusable)?))
    }

    /// The commit that `source` is at now.
    pub fn resolve(source: &Source) -> Result<String> {
        match source {
            Source::Folder(path) => {
                Ok(format!("folder-{}", tree::fingerprint(path, is_not_state).map_err(unnamed)?))
            }
            Source::Local { git_dir, reference } => git::resolve(git_dir, reference),
            Source::Remote { url, reference, github } => {
                git::resolve_remote(url, reference, github.as_deref())
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The source is not even looked at if the commit is staged.
    pub fn find_or_stage(
        &self,
        repo: &RepoName,
        sources: &Sources,
        commit: &str,
    ) -> Result<Snapshot> {
        self.find(repo, commit).map_or_else(|| self.stage(repo, &sources.of(repo)?, commit), Ok)
    }

    fn find(&self, repo: &RepoName, commit: &str) -> Option<Snapshot> {
        let folder = self.folder(repo, commit);
        let digest = fs::read_to_string(folder.join("digest")).ok()?;
        Some(Snapshot { commit: commit.to_owned(), tree: folder.join("tree"), digest })
    }

    pub fn stage_newest(&self, repo: &RepoName, source: &Source) -> Result<Snapshot> {
        self.stage(repo, source, &Self::resolve(source)?)
    }

    pub fn stage(&self, repo: &RepoName, source: &Source, commit: &str) -> Result<Snapshot> {
        make_once(&self.folder(repo, commit), |folder| {
            let root = folder.join("tree");
            tree::make_folder(&root)?;
            let digest = match source {
                Source::Folder(path) => {
                    if path.ancestors().any(|folder| folder.join(".git").exists()) {
                        tracing::warn!(
                            "{} is not the top of its repository, so it is copied with its untracked files",
                            path.display()
                        );
                    }
                    let _spinner = progress::spinner(format!("Staging {repo}"));
                    tree::copy(path, &root, is_not_state).map_err(unnamed)?;
                    ensure!(
                        Self::resolve(source)? == commit,
                        "{} has changed meanwhile",
                        path.display()
                    );
                    Digest::of(&root)?
                }
                Source::Local { git_dir, .. } => {
                    git::export(git_dir, commit, &root, repo.as_str()).map_err(unnamed)?
                }
                Source::Remote { url, github, .. } => {
                    let git_dir = folder.join("git");
                    let spinner = progress::spinner(format!("Fetching {repo}"));
                    git::fetch(&git_dir, url, commit, github.as_deref())?;
                    drop(spinner);
                    let digest =
                        git::export(&git_dir, commit, &root, repo.as_str()).map_err(unnamed)?;
                    remove_all(&git_dir).map(|()| digest)?
                }
            };
            Ok(fs::write(folder.join("digest"), digest)?)
        })?;
        self.find(repo, commit).context("the snapshot is damaged; run `pinhole clean`")
    }

    fn folder(&self, repo: &RepoName, commit: &str) -> PathBuf {
        self.0.join(repo.as_str()).join(commit)
    }
}

/// The names of a repository's files are private too, and a message may end in a public log.
fn unnamed(error: anyhow::Error) -> anyhow::Error {
    let Some(cause) = error.root_cause().downcast_ref::<std::io::Error>() else { return error };
    tracing::debug!("{error:#}");
    anyhow!("{cause}; PINHOLE_LOG=debug names the file")
}

/// A state directory inside the folder holds other repositories, and this very copy.
fn is_not_state(entry: &DirEntry) -> bool {
    !(entry.file_type().is_dir() && State::is_at(entry.path()))
}
