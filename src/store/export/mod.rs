//! Writes a snapshot's files from its source.
//!
//! Guarantees that nothing is written outside the snapshot or into the source, that no program
//! named by the repository runs, and that no server named by the repository is contacted.
//! Relies on git's plumbing: there is no checkout, so no hook, filter or attribute applies.

mod files;
mod history;
mod lfs;
mod objects;
mod refs;
mod submodules;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use walkdir::DirEntry;

use self::objects::Objects;
use super::snapshots::{FOLDER_PREFIX, Key};
use super::tree::{self, Digest};
use super::{Source, Sources, State};
use crate::progress;
use crate::values::{Contents, RepoName};

/// How deep submodules may be nested.
const MAX_DEPTH: usize = 8;

/// The commit that the source of `repo` is at now.
pub fn resolve(sources: &Sources, repo: &RepoName) -> Result<String> {
    match sources.of(repo)? {
        Source::Folder(path) => folder_state(&path),
        Source::Local { git_dir, reference } => refs::local(&git_dir, &reference),
        Source::Remote { url, reference } => refs::remote(sources, &url, &reference),
    }
}

/// Fills the empty folder `root`, and returns its digest. `scratch` is another empty folder.
pub fn write(sources: &Sources, key: Key, root: &Path, scratch: &Path) -> Result<String> {
    let Key { repo, contents, commit } = key;
    if let Source::Folder(path) = sources.of(repo)? {
        return copy_folder(&path, key, root);
    }
    let mut export = Export { sources, contents, scratch, filled: HashSet::new(), skipped: false };
    let digest = export.commit(repo, commit, root, 0)?;
    if export.skipped {
        // Their names are private, and this may be a public log.
        tracing::warn!("{repo} has submodules that the workflow does not list; they stay empty");
    }
    for listed in contents.submodules.iter().filter(|listed| !export.filled.contains(listed)) {
        tracing::warn!("{listed} is not a submodule of {repo} at this commit");
    }
    // `digest` covers the committed files alone, so anything added means reading the tree again.
    let has_additions = contents.lfs || !export.filled.is_empty();
    if has_additions { Digest::of(root).map_err(hide_file_name) } else { Ok(digest) }
}

/// The work on one snapshot, which may take several repositories.
struct Export<'a> {
    sources: &'a Sources,
    contents: &'a Contents,
    scratch: &'a Path,
    /// The submodules that have been filled in.
    filled: HashSet<RepoName>,
    /// Whether any was left empty.
    skipped: bool,
}

impl Export<'_> {
    /// Writes one commit into `root`, and returns the digest of its committed files alone.
    /// `depth` is 0 for the snapshot's own repository, and 1 for a submodule of that.
    fn commit(
        &mut self,
        repo: &RepoName,
        commit: &str,
        root: &Path,
        depth: usize,
    ) -> Result<String> {
        ensure!(depth <= MAX_DEPTH, "submodules are nested more than {MAX_DEPTH} deep");
        let with_history = self.contents.history && depth == 0;
        let spinner = progress::spinner(format!("Fetching {repo}"));
        let objects = Objects::get(self.sources, repo, commit, with_history, self.scratch)?;
        drop(spinner);

        let listing = files::list(&objects)?;
        let written = std::thread::scope(|scope| {
            let history = with_history.then(|| scope.spawn(|| history::write(&objects, root)));
            let written = files::write(&objects, &listing, root, repo).map_err(hide_file_name)?;
            let history = history.map(|thread| thread.join().map_err(|_| anyhow!("it panicked")));
            history.transpose()?.transpose().context("cannot copy the history")?;
            anyhow::Ok(written)
        })?;
        if self.contents.lfs {
            lfs::fill(self.sources, &objects, root).map_err(hide_file_name)?;
        }

        let is_wanted = !written.submodules.is_empty() && !self.contents.submodules.is_empty();
        let names = if is_wanted { submodules::names(&objects, repo) } else { HashMap::new() };
        drop(objects);
        for (path, commit) in &written.submodules {
            let listed = names.get(path).filter(|name| self.contents.submodules.contains(name));
            let Some(name) = listed else {
                tracing::debug!("{repo}: the submodule at {} stays empty", path.display());
                self.skipped = true;
                continue;
            };
            self.commit(name, commit, &root.join(path), depth + 1)
                .with_context(|| format!("cannot fill in the submodule {name}"))?;
            self.filled.insert(name.clone());
        }
        Ok(written.digest)
    }
}

/// Stages a folder that is no repository.
fn copy_folder(path: &Path, key: Key, root: &Path) -> Result<String> {
    let shown = path.display();
    ensure!(
        *key.contents == Contents::default(),
        "{shown} is no git repository, which `history`, `lfs` and `submodules` need"
    );
    if path.ancestors().any(|folder| folder.join(".git").exists()) {
        tracing::warn!(
            "{shown} is not the top of its repository, so it is copied with its untracked files"
        );
    }
    let _spinner = progress::spinner(format!("Staging {}", key.repo));
    tree::copy(path, root, is_not_state).map_err(hide_file_name)?;
    ensure!(
        folder_state(path)? == key.commit,
        "{shown} has changed meanwhile, and its earlier files are not kept"
    );
    Digest::of(root)
}

/// Takes the place of a commit's ID, for a folder that is no repository.
fn folder_state(path: &Path) -> Result<String> {
    Ok(format!("{FOLDER_PREFIX}{}", tree::fingerprint(path, is_not_state).map_err(hide_file_name)?))
}

/// Takes the name of a file out of an error. Names are private too, and a message may end in a
/// public log.
fn hide_file_name(error: anyhow::Error) -> anyhow::Error {
    let Some(cause) = error.root_cause().downcast_ref::<std::io::Error>() else { return error };
    tracing::debug!("{error:#}");
    anyhow!("{cause}; PINHOLE_LOG=debug names the file")
}

/// A state directory inside the folder holds other repositories, and this very copy.
fn is_not_state(entry: &DirEntry) -> bool {
    !(entry.file_type().is_dir() && State::is_at(entry.path()))
}
