//! The workspace when the run begins, and its changes afterwards.
//!
//! git is never pointed at the workspace, which an earlier run may already have poisoned.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::add::{Added, Scope, add};
use super::base::Base;
use super::entry::{self, Entry, Tree};
use super::files::FileRules;
use super::folder::Folder;
use super::git_dir::Location;
use super::history::History;
use super::mirror::Mirror;
use super::settings::Settings;
use super::{CountSecrets, Merge, Patch, PatchLimits, changed_paths, check_contents, check_size};
use crate::git;
use crate::store::TempFolder;

pub struct Workspace {
    pub(super) root: Folder,
    pub(super) location: Location,
    pub(super) base: Base,
    pub(super) settings: Settings,
    /// In seconds since the epoch.
    pub(super) began: i64,
    /// `None` while it is being recorded, or if it could not be.
    pub(super) start: Option<Start>,
    /// Why it could not be.
    obstacle: Option<String>,
    history: History,
    workflow_paths: Vec<String>,
    /// The folder that `base` is in, which the agent cannot reach.
    _private: TempFolder,
}

/// The files before the agent started.
pub(super) struct Start {
    pub added: Added,
    pub tree: Tree,
}

impl Workspace {
    /// Warns if the files differ from the commit already. `workflow` has the workflow's file and
    /// its imports. A patch may also start at the tip of a branch that is `wanted`.
    pub fn record(
        path: &Path,
        workflow: &[PathBuf],
        limits: PatchLimits,
        wanted: &dyn Fn(&str) -> bool,
        private: TempFolder,
    ) -> Result<Self> {
        let path = path.canonicalize()?;
        let location = Location::find(&path)?;
        let git_dir = location.open()?;
        let mut workspace = Self {
            root: Folder::open(&path)?,
            base: Base::copy(&location, &git_dir, private.path(), wanted)?,
            location,
            settings: Settings::read(&git_dir)?,
            began: jiff::Timestamp::now().as_second(),
            start: None,
            obstacle: None,
            history: History::record(&git_dir)?,
            workflow_paths: names_in(&path, workflow)?,
            _private: private,
        };
        let start = workspace.start(limits, Scope::All).or_else(|error| {
            tracing::warn!("a pull request would be refused as the workspace is now: {error:#}");
            workspace.start(limits, Scope::Unchanged)
        });
        workspace.obstacle = start.as_ref().err().map(|error| format!("{error:#}"));
        workspace.start = start.ok();
        Ok(workspace)
    }

    fn start(&self, limits: PatchLimits, scope: Scope) -> Result<Start> {
        let mirror = Mirror::new(&self.base.scratch, &self.settings)?;
        let mut added = add(self, &self.base, &mirror, limits, scope)?;
        let mut tree = self.base.tree.clone();
        if added.tree_id != self.base.tree_id {
            if scope == Scope::All {
                tracing::warn!(
                    "the workspace already differs from its commit, and a pull request carries that too"
                );
            }
            tree = entry::list_tree(&mirror.scratch, &added.tree_id)?;
            let mut committed = self.base.tree.iter().filter(|(_, entry)| entry.is_blob());
            ensure!(
                committed.all(|(path, entry)| tree.get(path) == Some(entry))
                    || self.location.open()?.index().is_some(),
                "the index is missing or split, so the local changes may be ones that git is told \
                 to overlook; run `git update-index --no-split-index`"
            );
            // New content goes with the mirror, so those files will be added again.
            added
                .files
                .retain(|path, _| tree.get(path).is_some_and(|it| self.base.ids.contains(&it.id)));
        }
        Ok(Start { added, tree })
    }

    /// `branches` are the base and the head of the pull request that the workflow runs for.
    pub fn changes(
        &self,
        limits: PatchLimits,
        files: &FileRules,
        branches: &[Option<String>; 2],
        count_secrets: &CountSecrets<'_>,
    ) -> Result<Patch> {
        if let Some(obstacle) = &self.obstacle {
            bail!("this run can make no pull request, since when it began {obstacle}");
        }
        let tip = match self.location.open() {
            Ok(git_dir) => self.history.check(&git_dir, &self.base)?,
            Err(_) => None,
        };
        let tip = tip.map(|commit| self.base.at(&commit)).transpose()?;
        let base = tip.as_ref().unwrap_or(&self.base);
        let mirror = Mirror::new(&base.scratch, &self.settings)?;
        let tree_id = add(self, base, &mirror, limits, Scope::All)?.tree_id;
        let tree_id = without_excluded(&mirror, base, tree_id, files)?;
        // An ignored `.gitattributes`, which no reviewer sees, could pass a text off as binary.
        mirror.empty()?;
        let mut diff = mirror.command();
        diff.args(["diff-tree", "--patch", "--binary", "--find-renames", &base.tree_id, &tree_id]);
        let diff = git::stream(&mut diff, limits.bytes, |_| Ok(()))?;
        check_size(diff.len(), limits)?;
        check_contents(&mirror.scratch, &base.tree_id, &tree_id, count_secrets)?;

        // `apply` will have only the patch, so see now that it gives the same tree.
        let scratch = &mirror.scratch;
        scratch.run(&["read-tree", &base.tree_id], b"")?;
        let unfit = "git cannot put these changes in a patch";
        if !diff.is_empty() {
            scratch.run(&["apply", "--cached", "--whitespace=nowarn"], &diff).context(unfit)?;
        }
        ensure!(scratch.line(&["write-tree", "--missing-ok"])? == tree_id, unfit);

        let parents = base.parents.clone().try_into().ok().filter(|_| base.branch.is_none());
        Ok(Patch {
            commit: base.commit.clone(),
            branch: base.branch.clone(),
            merge: parents.map(|parents| Merge { parents, branches: branches.clone() }),
            workflow_paths: self.workflow_paths.clone(),
            diff,
        })
    }
}

/// Undoes the changes to excluded files in the mirror's index, which holds the tree `tree_id`.
fn without_excluded(
    mirror: &Mirror,
    base: &Base,
    tree_id: String,
    files: &FileRules,
) -> Result<String> {
    let absent = Entry { mode: 0, id: "0".repeat(40) };
    let undo = |path: PathBuf| {
        base.tree.get(&path).filter(|it| it.mode != entry::FOLDER).unwrap_or(&absent).record(&path)
    };
    let changed = changed_paths(&mirror.scratch, &base.tree_id, &tree_id)?.into_iter();
    let excluded = changed.filter(|path| files.is_excluded(&path.to_string_lossy()));
    let records: Vec<u8> = excluded.flat_map(undo).collect();
    if records.is_empty() {
        return Ok(tree_id);
    }
    mirror.run(&["update-index", "-z", "--index-info"], &records)?;
    mirror.scratch.line(&["write-tree", "--missing-ok"])
}

/// The names that `files` have in the folder `top`. If one is a link, its target counts too.
fn names_in(top: &Path, files: &[PathBuf]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for file in files {
        let absolute = std::path::absolute(file)?;
        let beside = absolute.parent().zip(absolute.file_name());
        names
            .extend(beside.and_then(|(folder, name)| Some(folder.canonicalize().ok()?.join(name))));
        names.extend(absolute.canonicalize());
        names.push(absolute);
    }
    let inside = |name: PathBuf| Some(name.strip_prefix(top).ok()?.to_string_lossy().into());
    let mut names: Vec<String> = names.into_iter().filter_map(inside).collect();
    names.sort();
    names.dedup();
    Ok(names)
}
