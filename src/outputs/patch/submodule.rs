//! A commit holds only the ID of a submodule's commit, so work inside a submodule cannot be carried.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::entry::{Entry, SUBMODULE};
use super::folder::shown;
use super::git_dir::{self, GitDir};
use super::index::Index;
use super::mirror::Mirror;
use super::workspace::Workspace;
use super::{settings, walk};

const MAX_NESTING: usize = 8;
const MAX_UNTRACKED: usize = 100_000;
/// A file whose time has changed is read. Past this much in all submodules, it is taken to be edited.
pub const MAX_COMPARED_BYTES: u64 = 1 << 30;
const MAX_GITMODULES_BYTES: u64 = 1 << 20;

/// A submodule at one moment.
#[derive(Default)]
pub struct Submodule {
    /// `None` if it is not checked out.
    pub commit: Option<String>,
    index: Index,
    /// The files that are new or differ from its index, with their `ctime` unless they are gone.
    edits: HashSet<(PathBuf, Option<(i64, i64)>)>,
    is_unpublished: bool,
}

impl Submodule {
    /// Takes the size of each file that it reads from `room`.
    pub fn read(workspace: &Workspace, path: &Path, room: &mut u64) -> Result<Self> {
        Self::read_nested(workspace, path, room, 0)
    }

    fn read_nested(
        workspace: &Workspace,
        path: &Path,
        room: &mut u64,
        depth: usize,
    ) -> Result<Self> {
        ensure!(depth < MAX_NESTING, "submodules are nested more than {MAX_NESTING} deep");
        let git_dir = workspace.location.open_nested(path);
        let commit = git_dir.as_ref().and_then(|it| Some(it.head().ok()?.0));
        let index = git_dir.as_ref().and_then(GitDir::index).unwrap_or_default();
        let root = workspace.root.enter(path)?;
        let mirror = Mirror::new(&workspace.base.scratch, &workspace.settings)?;
        let listing =
            walk::list(&root, &index, &mirror, Some(MAX_UNTRACKED), |_| false, |_| Ok(None))?;

        let mut edits = HashSet::new();
        for (file, status) in &listing.files {
            let is_same = index.get(file).is_some_and(|staged| {
                let mut content = || {
                    *room = room.checked_sub(status.size)?;
                    Entry::of_file(&root, file, status).ok()
                };
                staged.seen == (status.modified, status.size)
                    || content().is_some_and(|now| now.id == staged.entry.id)
            });
            edits.extend((!is_same).then(|| (file.clone(), Some(status.changed))));
        }
        let present: HashSet<_> = listing.files.iter().map(|(file, _)| file).collect();
        let files = index.iter().filter(|(_, it)| !it.is_skipped && it.entry.mode != SUBMODULE);
        edits.extend(files.filter(|it| !present.contains(it.0)).map(|it| (it.0.clone(), None)));
        for inner in listing.repositories {
            let nested = Self::read_nested(workspace, &path.join(&inner), room, depth + 1)?;
            edits.extend(nested.edits.into_iter().map(|(file, time)| (inner.join(file), time)));
            let has_moved = nested.commit.is_some_and(|id| id != index[&inner].entry.id);
            edits.extend(has_moved.then_some((inner, None)));
        }
        let is_unpublished = git_dir.zip(commit.as_ref()).is_some_and(|(it, id)| is_local(&it, id));
        Ok(Self { commit, index, edits, is_unpublished })
    }

    /// Refuses work that was done in it since `start`. `recorded` is its entry in the first commit.
    pub fn check(&self, path: &Path, start: Option<&Self>, recorded: Option<&Entry>) -> Result<()> {
        let edits =
            self.edits.iter().filter(|edit| start.is_none_or(|it| !it.edits.contains(edit)));
        let staged = start.filter(|start| start.commit == self.commit).and_then(|start| {
            let entry = |index: &Index, file| index.get(file).map(|staged| staged.entry.clone());
            let mut files = self.index.keys().chain(start.index.keys());
            files.find(|&file| entry(&self.index, file) != entry(&start.index, file))
        });
        let edited = edits.map(|(file, _)| file).min().or(staged);
        ensure!(
            edited.is_none(),
            "{} is changed inside a submodule, which a pull request cannot carry; undo that",
            shown(&path.join(edited.map_or(Path::new(""), |file| file)))
        );
        let has_moved = self.commit.as_ref() != recorded.map(|entry| &entry.id);
        ensure!(
            !(has_moved && self.is_unpublished),
            "submodule {} is at a commit that only this clone has; check out one from its remote",
            shown(path)
        );
        Ok(())
    }
}

/// Refuses a new repository that `.gitmodules` does not list, since nobody could check it out.
pub fn check_listed(workspace: &Workspace, path: &Path) -> Result<()> {
    let text = workspace.root.read(".gitmodules", MAX_GITMODULES_BYTES).unwrap_or_default();
    let listed = settings::parse(&text).context("cannot read .gitmodules")?;
    ensure!(
        listed.iter().any(|(key, value)| key.ends_with(".path") && Path::new(value) == path),
        "{} is a git repository but no submodule, so its files would be lost; remove its .git, or \
         add it to .gitignore",
        shown(path)
    );
    Ok(())
}

/// Whether the reflog shows that `commit` was made in this clone, and no remote is known to have it.
fn is_local(git_dir: &GitDir, commit: &str) -> bool {
    let log = git_dir::text(&git_dir.own, "logs/HEAD");
    let first = log.lines().find(|line| line.split(' ').nth(1) == Some(commit));
    let was_made = first.and_then(|line| line.split_once('\t')).is_some_and(|(_, action)| {
        let moves = ["clone", "checkout", "reset"].iter().any(|verb| action.starts_with(verb));
        !(moves || action.contains("(start)") || action.ends_with("Fast-forward"))
    });
    let is_remote =
        |(name, id): (&String, &String)| name.starts_with("refs/remotes/") && id == commit;
    was_made && !git_dir.refs().iter().any(is_remote)
}
