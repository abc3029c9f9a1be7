//! The commit that a run begins at, copied out of the workspace before the agent starts.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::entry::{self, Tree};
use super::folder::Kind;
use super::git_dir::{GitDir, Location};
use super::index::Index;
use crate::git::{self, Scratch};
use crate::values::{is_commit_id, is_ref_name};

const MAX_OBJECT_FILES: usize = 1 << 20;

pub struct Base {
    /// Holds the commit's tree and files.
    pub scratch: Arc<Scratch>,
    pub commit: String,
    pub branch: Option<String>,
    pub parents: Vec<String>,
    pub tree_id: String,
    pub tree: Tree,
    /// The IDs in `tree`.
    pub ids: HashSet<String>,
    /// The last commits of other branches that a patch may start at. `scratch` has their trees too.
    pub tips: HashMap<String, Tip>,
}

pub struct Tip {
    branch: String,
    tree_id: String,
}

impl Base {
    /// git sees the workspace's object files, and nothing that could lead it to another
    /// repository's. Once the agent runs it could swap those files, so the tips of the branches
    /// that are `wanted` are copied now as well.
    pub fn copy(
        location: &Location,
        git_dir: &GitDir,
        private: &Path,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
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
        let tips = find_tips(git_dir, wanted, git())?;
        let trees = tips.values().map(|tip| &tip.tree_id).chain([&tree_id]);
        let trees: String = trees.map(|id| format!("{id}\n")).collect();
        let mut pack = git();
        pack.args(["pack-objects", "--quiet", "--revs", "--window=0", "--no-use-bitmap-index"]);
        // A partial clone lacks the files that its sparse checkout leaves out.
        pack.arg("--missing=allow-any").arg(scratch.path().join("objects/pack/pack"));
        git::run(&mut pack, trees.as_bytes()).context(missing)?;
        fs::remove_dir_all(&borrowed)?;

        let base = Self::new(Arc::new(scratch), commit, branch, tree_id)?;
        Ok(Self { parents: header(&object, "parent"), tips, ..base })
    }

    /// The base of a patch that starts at one of `tips`.
    pub fn at(&self, commit: &str) -> Result<Self> {
        let Tip { branch, tree_id } = self.tips.get(commit).context("no branch ends there")?;
        Self::new(Arc::clone(&self.scratch), commit.into(), Some(branch.clone()), tree_id.clone())
    }

    fn new(
        scratch: Arc<Scratch>,
        commit: String,
        branch: Option<String>,
        tree_id: String,
    ) -> Result<Self> {
        let tree = entry::list_tree(&scratch, &tree_id)?;
        let ids = tree.values().map(|entry| entry.id.clone()).collect();
        let (parents, tips) = Default::default();
        Ok(Self { scratch, commit, branch, parents, tree_id, tree, ids, tips })
    }

    /// The content of a file of this commit, if `index` says that a sparse checkout leaves it out.
    pub fn left_out(&self, index: &Index, path: &Path) -> Result<Option<Vec<u8>>> {
        let is_skipped = |path| index.get(path).is_some_and(|staged| staged.is_skipped);
        let entry =
            self.tree.get(path).filter(|it| it.is_blob() && path.ancestors().any(is_skipped));
        entry.map(|it| self.scratch.run(&["cat-file", "blob", &it.id], b"")).transpose()
    }
}

/// The branches that are `wanted` and whose trees the clone has, by their last commits.
fn find_tips(
    git_dir: &GitDir,
    wanted: &dyn Fn(&str) -> bool,
    mut git: Command,
) -> Result<HashMap<String, Tip>> {
    let branch = |name: &str| {
        let name = match name.strip_prefix("refs/")?.split_once('/')? {
            ("heads", name) => name,
            ("remotes", name) => name.split_once('/')?.1,
            ("pull", _) => &name["refs/".len()..],
            _ => return None,
        };
        (is_ref_name(name) && wanted(name)).then(|| name.to_owned())
    };
    let refs = git_dir.refs().into_iter();
    let mut named: Vec<_> = refs.filter_map(|(name, id)| Some((branch(&name)?, id))).collect();
    if named.is_empty() {
        return Ok(HashMap::new());
    }
    named.sort();
    let input: String = named.iter().map(|(_, id)| format!("{id}^{{tree}}\n")).collect();
    let trees = git::run(git.args(["cat-file", "--batch-check=%(objectname)"]), input.as_bytes())?;
    let trees = String::from_utf8(trees)?;
    let found = named.into_iter().zip(trees.lines()).filter(|(_, tree)| is_commit_id(tree));
    Ok(found.map(|((branch, id), tree)| (id, Tip { branch, tree_id: tree.into() })).collect())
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
    ids.filter(|id| is_commit_id(id)).map(str::to_owned).collect()
}
