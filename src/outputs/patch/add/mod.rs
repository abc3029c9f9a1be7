//! `git add --all`, done in a mirror that gets only the files which have changed.
//!
//! The index tells git to take all other files as they are. That is also what git does in a clone,
//! where it converts no file that nobody has touched.

mod changed;
mod unchanged;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::PatchLimits;
use super::base::Base;
use super::entry::{self, Entry, FOLDER, SUBMODULE};
use super::folder::{Status, shown};
use super::index::{Index, Staged};
use super::mirror::Mirror;
use super::submodule::{self, Submodule};
use super::walk;
use super::workspace::Workspace;

/// How many untracked entries are looked at, beyond the workflow's limit on changed files.
const MAX_NEW_ENTRIES: usize = 100_000;
/// By how much the files may grow in all, beyond the workflow's limit on the patch.
const MAX_GROWTH_BYTES: u64 = 256 << 20;

/// The workspace at one moment, and the tree that git made of it.
#[derive(Default)]
pub struct Added {
    pub tree_id: String,
    pub files: HashMap<PathBuf, Seen>,
    pub submodules: HashMap<PathBuf, Submodule>,
    /// The IDs of the local changes that git is told to overlook.
    overlooked: HashSet<String>,
    /// The size of `files` together.
    pub bytes: u64,
}

pub struct Seen {
    status: Status,
    /// Of the bytes on disk.
    raw: Entry,
    /// In the workspace's index.
    staged: Option<Entry>,
    /// Whether it has a local change that the operator has told git to overlook.
    is_overlooked: bool,
}

/// Which files are added.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// Only the files that count as unchanged, and the submodules that can be read. What would be
    /// refused is passed over.
    Unchanged,
}

struct Adding<'a> {
    workspace: &'a Workspace,
    base: &'a Base,
    mirror: &'a Mirror<'a>,
    index: &'a Index,
    added: Added,
    /// The mirror's index, as input for `git update-index`.
    entries: Vec<u8>,
    /// The paths in it that git is not to look at, likewise.
    kept: Vec<u8>,
    /// How much more of the submodules' files may be read.
    compared_room: u64,
}

/// Before the agent starts, the workspace has no `start` yet.
pub fn add(
    workspace: &Workspace,
    base: &Base,
    mirror: &Mirror,
    limits: PatchLimits,
    scope: Scope,
) -> Result<Added> {
    let (index, is_all) = (&tracked(workspace, base)?, scope == Scope::All);
    let most_new = is_all.then(|| MAX_NEW_ENTRIES + limits.files.unwrap_or(0));
    let is_repository = |path: &Path| workspace.location.open_nested(path).is_some();
    let left_out = |path: &Path| base.left_out(index, path);
    let mut listing =
        walk::list(&workspace.root, index, mirror, most_new, is_repository, left_out)?;
    listing.files.retain(|(path, _)| is_all || base.tree.contains_key(path));
    let bytes = check_growth(workspace, &listing.files, limits)?;

    let added = Added { bytes, ..Added::default() };
    let (entries, kept, compared_room) = (vec![], vec![], submodule::MAX_COMPARED_BYTES);
    let mut adding = Adding { workspace, base, mirror, index, added, entries, kept, compared_room };
    let mut changed = Vec::new();
    for (path, status) in &listing.files {
        if !adding.keep_if_unchanged(path, status)? {
            changed.push((&**path, status));
        }
    }
    for path in &listing.repositories {
        adding.submodule(path).or_else(|refusal| if is_all { Err(refusal) } else { Ok(()) })?;
    }
    let present = listing.files.iter().map(|(path, _)| path).chain(&listing.repositories);
    adding.keep_left_out(&present.collect())?;
    // The rules for attributes may be among the files that are left out, so the index comes first.
    adding.write_index()?;
    let filters = mirror.filters(changed.iter().map(|(path, _)| *path))?;
    for (path, status) in changed {
        let filter = filters.get(path).map_or("", String::as_str);
        if is_all {
            adding.copy(path, status, filter)?;
        } else if !workspace.settings.filters.contains(filter)
            || adding.copy(path, status, filter).is_err()
        {
            adding.added.files.remove(path);
        }
    }
    adding.write_index()?;
    mirror.run(&["add", "--all"], b"").context("git cannot add the files")?;
    let tree_id = mirror.scratch.line(&["write-tree", "--missing-ok"])?;
    Ok(Added { tree_id, ..adding.added })
}

/// The workspace's index, or else that of a fresh clone.
fn tracked(workspace: &Workspace, base: &Base) -> Result<Index> {
    if let Some(index) = workspace.location.open().ok().and_then(|git_dir| git_dir.index()) {
        return Ok(index);
    }
    ensure!(
        !workspace.settings.is_sparse,
        "the index of this sparse checkout is missing or split, so what it leaves out is unknown; \
         run `git update-index --no-split-index`"
    );
    let staged =
        |entry: &Entry| Staged { entry: entry.clone(), is_skipped: false, seen: ((0, 0), 0) };
    let files = base.tree.iter().filter(|(_, entry)| entry.mode != FOLDER);
    Ok(files.map(|(path, entry)| (path.clone(), staged(entry))).collect())
}

/// Bounds the work before any file is read. Returns the size of the files that the run began with.
fn check_growth(
    workspace: &Workspace,
    files: &[(PathBuf, Status)],
    limits: PatchLimits,
) -> Result<u64> {
    let size = |sum: u64, (_, status): &(PathBuf, Status)| sum.saturating_add(status.size);
    let old = files.iter().filter(|(path, _)| workspace.base.tree.contains_key(path));
    let before = workspace.start.as_ref().map_or(old.fold(0, size), |start| start.added.bytes);
    let room = before.saturating_add(MAX_GROWTH_BYTES + limits.bytes as u64);
    if files.iter().fold(0, size) > room
        && let Some((path, _)) = files.iter().max_by_key(|(_, status)| status.size)
    {
        bail!("the changes are too large, above all {}; add it to .gitignore", shown(path));
    }
    Ok(before)
}

impl Adding<'_> {
    fn keep(&mut self, path: &Path, entry: &Entry) {
        self.entries.extend(entry.record(path));
        self.kept.extend(entry::record(path));
    }

    fn write_index(&mut self) -> Result<()> {
        let (entries, kept) = (std::mem::take(&mut self.entries), std::mem::take(&mut self.kept));
        if !entries.is_empty() {
            self.mirror.run(&["update-index", "-z", "--index-info"], &entries)?;
            self.mirror.run(&["update-index", "--assume-unchanged", "-z", "--stdin"], &kept)?;
        }
        Ok(())
    }

    fn submodule(&mut self, path: &Path) -> Result<()> {
        let (Workspace { start, .. }, base) = (self.workspace, self.base);
        let recorded = base.tree.get(path).filter(|entry| entry.mode == SUBMODULE);
        if recorded.is_none() {
            submodule::check_listed(self.workspace, path)?;
        }
        let now = Submodule::read(self.workspace, path, &mut self.compared_room)?;
        if let Some(start) = start {
            now.check(path, start.added.submodules.get(path), recorded)?;
        }
        let id = now.commit.clone().or_else(|| Some(self.index.get(path)?.entry.id.clone()));
        let id = id.with_context(|| format!("submodule {} has no commit", shown(path)))?;
        self.keep(path, &Entry { mode: SUBMODULE, id });
        self.added.submodules.insert(path.to_owned(), now);
        Ok(())
    }

    /// What a sparse checkout leaves out is not deleted. Its index may name a whole folder.
    fn keep_left_out(&mut self, present: &HashSet<&PathBuf>) -> Result<()> {
        let (tree, index) = (&self.base.tree, self.index);
        let left_out = |path: &Path| index.get(path).filter(|staged| staged.is_skipped);
        for (path, staged) in index.iter().filter(|it| it.1.is_skipped && !present.contains(it.0)) {
            ensure!(
                tree.get(path) == Some(&staged.entry),
                "{} is changed outside the sparse checkout; check it out with `git sparse-checkout add`",
                shown(path)
            );
        }
        for (path, entry) in tree.iter().filter(|it| it.1.mode != FOLDER && !present.contains(it.0))
        {
            if path.ancestors().any(|path| left_out(path).is_some()) {
                self.keep(path, entry);
            }
        }
        Ok(())
    }
}
