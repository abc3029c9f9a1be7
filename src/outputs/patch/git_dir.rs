//! A clone's `.git`, read as plain files. git itself is never pointed at it.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::folder::{Folder, Kind};
use super::index::{self, Index};
use crate::values::{is_commit_id, is_ref_name};

const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_LOOSE_REFS: usize = 100_000;
const MAX_LINE_BYTES: u64 = 8192;

pub struct GitDir {
    /// Has `HEAD` and the index.
    pub own: Folder,
    /// Has the objects, refs and configuration. It is another folder only for a linked worktree.
    pub common: Folder,
}

/// Where a workspace's `.git` leads. It is found once, before the agent starts.
pub struct Location {
    workspace: PathBuf,
    own: PathBuf,
    pub common: PathBuf,
}

impl Location {
    /// `workspace` is canonical.
    pub fn find(workspace: &Path) -> Result<Self> {
        let (workspace, dot_git) = (workspace.to_owned(), workspace.join(".git"));
        let Some(named) = named_by(&Folder::open(&workspace)?) else {
            return Ok(Self { workspace, own: dot_git.clone(), common: dot_git });
        };
        // An earlier agent could have written `.git` to name any repository. One that really has
        // this worktree names it in return.
        let own = workspace.join(named).canonicalize().context(".git names no folder")?;
        let back = line(&Folder::open(&own)?, "gitdir").map(|back| normal(&own.join(back)));
        let back = back.and_then(|back| back.parent()?.canonicalize().ok());
        let common = own.parent().filter(|parent| parent.ends_with("worktrees"));
        let common = common.and_then(Path::parent).filter(|_| back.as_ref() == Some(&workspace));
        let common = common.context(".git names a repository that does not have this worktree")?;
        Ok(Self { workspace, common: common.to_owned(), own })
    }

    pub fn open(&self) -> Result<GitDir> {
        Ok(GitDir { own: folder(&self.own)?, common: folder(&self.common)? })
    }

    /// The repository whose files are at `path` in the workspace, if there is one.
    pub fn open_nested(&self, path: &Path) -> Option<GitDir> {
        let top = self.workspace.join(path);
        let named = named_by(&folder(&top).ok()?).unwrap_or(".git".into());
        let place = normal(&top.join(named));
        [&self.workspace, &self.common].iter().find(|ours| place.starts_with(ours))?;
        let nested = GitDir { own: folder(&place).ok()?, common: folder(&place).ok()? };
        line(&nested.own, "HEAD").map(|_| nested)
    }
}

impl GitDir {
    /// The commit that is checked out, and its branch.
    pub fn head(&self) -> Result<(String, Option<String>)> {
        let head = line(&self.own, "HEAD").context("there is no .git/HEAD")?;
        let branch = head.strip_prefix("ref: refs/heads/").filter(|name| is_ref_name(name));
        let find = |branch| {
            let name = format!("refs/heads/{branch}");
            line(&self.common, &name).or_else(|| self.packed_refs().remove(&name))
        };
        let commit = branch.map_or(Some(head.clone()), find).filter(|commit| is_commit_id(commit));
        let commit = commit.context("HEAD names no commit (SHA-256 and reftable are not read)")?;
        Ok((commit, branch.map(str::to_owned)))
    }

    /// The commit that an unfinished merge brings in.
    pub fn merging(&self) -> Option<String> {
        line(&self.own, "MERGE_HEAD").filter(|commit| is_commit_id(commit))
    }

    /// The commits of the last fetch, which need not have been given a ref.
    pub fn fetched(&self) -> Vec<String> {
        let list = text(&self.own, "FETCH_HEAD");
        list.lines().filter_map(|line| Some(line.split_once('\t')?.0.to_owned())).collect()
    }

    pub fn index(&self) -> Option<Index> {
        index::parse(&self.own.read("index", MAX_FILE_BYTES).ok()?)
    }

    /// Each ref's name, and what it points at.
    pub fn refs(&self) -> HashMap<String, String> {
        let mut refs = self.packed_refs();
        let (mut folders, mut room) = (vec![PathBuf::from("refs")], MAX_LOOSE_REFS);
        while let Some(folder) = folders.pop() {
            for (path, status) in self.common.list(&folder, room).unwrap_or_default() {
                room -= 1;
                if status.kind == Kind::Folder {
                    folders.push(path);
                } else if let Some(id) = line(&self.common, &path).filter(|id| is_commit_id(id)) {
                    refs.insert(path.to_string_lossy().into(), id);
                }
            }
        }
        refs
    }

    fn packed_refs(&self) -> HashMap<String, String> {
        let packed = text(&self.common, "packed-refs");
        let refs = packed.lines().filter_map(|line| line.split_once(' '));
        refs.filter(|(id, _)| is_commit_id(id)).map(|(id, name)| (name.into(), id.into())).collect()
    }
}

/// Empty if the file cannot be read.
pub fn text(folder: &Folder, name: &str) -> String {
    String::from_utf8_lossy(&folder.read(name, MAX_FILE_BYTES).unwrap_or_default()).into()
}

fn line(folder: &Folder, name: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8(folder.read(name, MAX_LINE_BYTES).ok()?).ok()?.trim_end().to_owned())
}

/// The folder that `.git` names, if it is a file.
fn named_by(top: &Folder) -> Option<PathBuf> {
    Some(line(top, ".git")?.strip_prefix("gitdir: ")?.into())
}

/// Opens an absolute path through no link.
fn folder(path: &Path) -> Result<Folder> {
    Folder::open(Path::new("/"))?.enter(path.strip_prefix("/")?)
}

/// Resolves `..` by its spelling, which is right for a path that has no links.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}
