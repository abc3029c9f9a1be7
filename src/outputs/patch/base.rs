//! The commit that a run begins at, copied out of the workspace before the agent starts.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::entry::{self, Tree};
use super::folder::Kind;
use super::git_dir::{GitDir, Location};
use super::index::Index;
use crate::git::{self, Scratch};

const MAX_OBJECT_FILES: usize = 1 << 20;

pub struct Base {
    /// Holds the commit's tree and files.
    pub scratch: Scratch,
    pub commit: String,
    pub branch: Option<String>,
    pub parents: Vec<String>,
    pub tree_id: String,
    pub tree: Tree,
    /// The IDs in `tree`.
    pub ids: HashSet<String>,
}

impl Base {
    /// git sees the workspace's object files, and nothing that could lead it to another
    /// repository's.
    pub fn copy(location: &Location, git_dir: &GitDir, private: &Path) -> Result<Self> {
        let (commit, branch) = git_dir.head()?;
        let scratch = Scratch::new(private)?;
        let borrowed = scratch.path().join("borrowed");
        fs::create_dir(&borrowed)?;
        for file in object_files(git_dir)? {
            let link = borrowed.join(file.strip_prefix("objects")?);
            fs::create_dir_all(link.parent().unwrap_or(&borrowed))?;
            std::os::unix::fs::symlink(location.common.join(file), link)?;
        }
        let git = || {
            let mut git = scratch.command();
            git.env("GIT_OBJECT_DIRECTORY", &borrowed).args(["-c", "core.multiPackIndex=false"]);
            git
        };
        let missing = "the clone lacks its commit; one made with --shared or --reference may";
        let object = git::run(git().args(["cat-file", "commit", &commit]), b"").context(missing)?;
        let tree_id = header(&object, "tree").pop().context("the commit has no tree")?;
        let mut pack = git();
        pack.args(["pack-objects", "--quiet", "--revs", "--window=0", "--no-use-bitmap-index"]);
        // A partial clone lacks the files that its sparse checkout leaves out.
        pack.arg("--missing=allow-any").arg(scratch.path().join("objects/pack/pack"));
        git::run(&mut pack, format!("{tree_id}\n").as_bytes()).context(missing)?;
        fs::remove_dir_all(&borrowed)?;

        let tree = entry::list_tree(&scratch, &tree_id)?;
        let ids = tree.values().map(|entry| entry.id.clone()).collect();
        Ok(Self { scratch, commit, branch, parents: header(&object, "parent"), tree_id, tree, ids })
    }

    /// The content of a file of this commit, if `index` says that a sparse checkout leaves it out.
    pub fn left_out(&self, index: &Index, path: &Path) -> Result<Option<Vec<u8>>> {
        let is_skipped = |path| index.get(path).is_some_and(|staged| staged.is_skipped);
        let entry =
            self.tree.get(path).filter(|it| it.is_blob() && path.ancestors().any(is_skipped));
        entry.map(|it| self.scratch.run(&["cat-file", "blob", &it.id], b"")).transpose()
    }
}

/// The packs and the loose objects, as paths that start with `objects`.
pub fn object_files(git_dir: &GitDir) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for (folder, status) in git_dir.common.list(Path::new("objects"), MAX_OBJECT_FILES)? {
        let name = folder.file_name().unwrap_or_default();
        if status.kind == Kind::Folder && (name == "pack" || name.len() == 2) {
            let entries = git_dir.common.list(&folder, MAX_OBJECT_FILES - files.len())?;
            let is_file = |kind| matches!(kind, Kind::File | Kind::Executable);
            files.extend(entries.into_iter().filter(|it| is_file(it.1.kind)).map(|it| it.0));
        }
    }
    Ok(files)
}

/// The IDs that a commit's header gives for `key`.
pub fn header(commit: &[u8], key: &str) -> Vec<String> {
    let commit = String::from_utf8_lossy(commit);
    let lines = commit.lines().take_while(|line| !line.is_empty());
    let ids = lines.filter_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
    ids.filter(|id| crate::github::is_commit_id(id)).map(str::to_owned).collect()
}
