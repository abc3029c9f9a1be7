//! Checks the *view*, the host's files that the agent will see, before the agent starts.
//!
//! Guarantees that no mount overlaps a state directory, the snapshots or a local source, and that
//! neither the workspace nor an `--expose` holds the home directory. It also searches for other
//! state directories and for git configuration that `git_config` refuses. Relies on the operator
//! for what it cannot recognise, such as a plain copy of a private repository's files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use walkdir::{DirEntry, WalkDir};

use super::git_config;
use super::view::{SYSTEM, holds_home};
use crate::bundle::HostView;
use crate::github::repo_at;
use crate::store::{Source, Sources, State};
use crate::values::RepoName;
use crate::workflow::Workflow;

const SYSTEM_GIT_CONFIGS: [&str; 2] = ["/etc/gitconfig", "/usr/local/etc/gitconfig"];
/// In an installation, these folders hold every installed package, which would take long to search.
pub const PACKAGES: &[&str] = &["include", "lib", "lib64", "node_modules", "pkg", "pkgs", "share"];
/// How deep a folder that is too large is searched all the same.
const LEAST_DEPTH: usize = 4;

/// What the agent must not see.
pub struct Hidden<'a> {
    /// Each path, and the words for it in an error message.
    pub paths: Vec<(PathBuf, &'static str)>,
    pub metered: Vec<RepoName>,
    pub workflow: &'a Workflow,
    pub sources: &'a Sources,
}

impl Hidden<'_> {
    /// Whether a git remote is a metered repository, by its name or by its source.
    pub fn is_metered(&self, remote: &str) -> bool {
        if repo_at(remote).is_some_and(|repo| self.workflow.metered_as(&repo).is_some()) {
            return true;
        }
        let source = |source: Source| match source {
            Source::Local { git_dir, .. } => Some(git_dir.into_os_string()),
            Source::Remote { url, .. } => Some(url.into()),
            Source::Folder(_) => None,
        };
        let cloned = self.sources.read(remote.trim_start_matches("file://")).ok().and_then(source);
        let name = remote.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
        self.metered.iter().any(|repo| {
            name.strip_suffix(repo.as_str()).is_some_and(|site| site.ends_with(['/', ':']))
                || (cloned.is_some() && cloned == self.sources.of(repo).ok().and_then(source))
        })
    }
}

/// Fails if the agent could read something private. `exposed` has the path of each `--expose`.
/// Returns the folders that the agent's command came with.
pub fn inspect(view: &HostView, hidden: &Hidden, exposed: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    view.mounts.keys().try_for_each(|mount| check_apart(mount, hidden))?;
    ensure!(
        !exposed.iter().chain([&view.workspace]).any(|folder| holds_home(folder)),
        "the agent could read your home directory; start in a project's folder, and expose less"
    );
    for path in SYSTEM_GIT_CONFIGS {
        git_config::check(path.as_ref(), view, hidden)?;
    }
    let mut installations = BTreeSet::new();
    for mount in
        view.mounts.keys().filter(|mount| !SYSTEM.iter().any(|system| *mount == Path::new(system)))
    {
        if *mount == view.workspace || exposed.contains(mount) {
            search(mount, &[], view, hidden)?;
        } else if !mount.starts_with(&view.workspace) {
            installations.extend(mount.is_dir().then(|| mount.clone()));
            search(mount, PACKAGES, view, hidden)?;
        }
    }
    Ok(installations)
}

/// As [`inspect`], for the mounts that `view` has beyond those of `before`.
pub fn inspect_addition(
    view: &HostView,
    before: &HostView,
    too_large: &[&str],
    hidden: &Hidden,
) -> Result<()> {
    for mount in view.mounts.keys().filter(|mount| !before.mounts.contains_key(*mount)) {
        check_apart(mount, hidden)?;
        ensure!(!holds_home(mount), "{} holds your home directory", mount.display());
        search(mount, too_large, view, hidden)?;
    }
    Ok(())
}

fn check_apart(mount: &Path, hidden: &Hidden) -> Result<()> {
    let overlaps = |(path, _): &&(PathBuf, _)| path.starts_with(mount) || mount.starts_with(path);
    let Some((path, what)) = hidden.paths.iter().find(overlaps) else { return Ok(()) };
    bail!(
        "{what} {} would be visible through {}; keep the two apart",
        path.display(),
        mount.display()
    )
}

/// Looks under `root` for state directories and for git's configuration files. It does not go deep
/// into folders whose names are in `too_large`.
fn search(root: &Path, too_large: &[&str], view: &HostView, hidden: &Hidden) -> Result<()> {
    let is_searched = |entry: &DirEntry| {
        let mut below_root = entry.path().iter().rev().take(entry.depth());
        let is_too_deep = entry.depth() > LEAST_DEPTH
            && below_root.any(|name| too_large.iter().any(|large| name == *large));
        !is_too_deep && !entry.path().ends_with(".git/objects")
    };
    // What this user cannot read here, the agent cannot read either.
    let entries = WalkDir::new(root).into_iter().filter_entry(is_searched).flatten();
    for entry in entries.filter(|entry| !entry.file_type().is_dir()) {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        let folder = path.parent().unwrap_or(path);
        ensure!(
            !State::is_marker(&name),
            "the state directory {} would be visible; keep it elsewhere",
            folder.display()
        );
        let is_git_config =
            matches!(&*name, ".gitconfig" | "gitconfig" | ".git-credentials" | ".gitmodules")
                || ((name.contains("config") || name.contains("credential"))
                    && (folder.ends_with("git") || folder.join("HEAD").is_file()));
        if is_git_config {
            git_config::check(path, view, hidden)?;
        }
    }
    Ok(())
}
