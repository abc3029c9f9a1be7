//! Writes a snapshot's files from its source.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use walkdir::DirEntry;

use super::snapshots::Key;
use super::tree::{self, Digest};
use super::{Source, Sources, State, git};
use crate::progress;
use crate::values::{Contents, RepoName};

/// The commit that the source of `repo` is at now.
pub fn resolve(sources: &Sources, repo: &RepoName) -> Result<String> {
    match &sources.of(repo)? {
        Source::Folder(path) => {
            Ok(format!("folder-{}", tree::fingerprint(path, is_not_state).map_err(unnamed)?))
        }
        Source::Local { git_dir, reference } => git::resolve(git_dir, reference),
        Source::Remote { url, reference, github } => {
            git::resolve_remote(url, reference, github.as_deref())
        }
    }
}

/// Fills the empty folder `root`, and returns its digest.
pub fn write(sources: &Sources, key: Key, root: &Path, scratch: &Path) -> Result<String> {
    let Key { repo, contents, commit } = key;
    ensure!(*contents == Contents::default(), "only the committed files can be staged");
    match &sources.of(repo)? {
        Source::Folder(path) => {
            if path.ancestors().any(|folder| folder.join(".git").exists()) {
                tracing::warn!(
                    "{} is not the top of its repository, so it is copied with its untracked files",
                    path.display()
                );
            }
            let _spinner = progress::spinner(format!("Staging {repo}"));
            tree::copy(path, root, is_not_state).map_err(unnamed)?;
            ensure!(resolve(sources, repo)? == commit, "{} has changed meanwhile", path.display());
            Digest::of(root)
        }
        Source::Local { git_dir, .. } => {
            git::export(git_dir, commit, root, repo.as_str()).map_err(unnamed)
        }
        Source::Remote { url, github, .. } => {
            let spinner = progress::spinner(format!("Fetching {repo}"));
            git::fetch(scratch, url, commit, github.as_deref())?;
            drop(spinner);
            git::export(scratch, commit, root, repo.as_str()).map_err(unnamed)
        }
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
