//! The workspace's commit when the run begins, and its changes afterwards.
//!
//! git is never pointed at the workspace, which an earlier run may already have poisoned. The
//! commit's files are copied out before the agent starts, and `.git` is not looked at again.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::folder::{Folder, Kind};
use super::{Patch, PatchLimits, check_size, walk};
use crate::disclosure::json::excerpt;
use crate::git::{self, Scratch};
use crate::github::{is_commit_id, is_ref_name};
use crate::store::TempFolder;

pub const SUBMODULE: &str = "160000";
/// By how much the files may have grown in all.
const MAX_GROWTH_BYTES: u64 = 64 << 20;
const MAX_METADATA_BYTES: u64 = 256 << 20;

type CountSecrets<'a> = dyn Fn(&[u8]) -> usize + Sync + 'a;

/// A commit's files and folders.
pub type Tree = HashMap<PathBuf, Entry>;

pub struct Entry {
    pub mode: String,
    id: String,
    size: u64,
}

pub struct Workspace {
    root: Folder,
    /// Holds `tree` and its files.
    base: Scratch,
    tree_id: String,
    tree: Tree,
    commit: String,
    branch: Option<String>,
    /// The operator's own ignore rules, which keep files such as `.env` out of a pull request.
    excludes: Vec<u8>,
    workflow_paths: Vec<String>,
    /// The folder that `base` is in, which the agent cannot reach.
    _private: TempFolder,
}

impl Workspace {
    pub fn record(path: &Path, workflow: &Path, private: TempFolder) -> Result<Self> {
        let path = path.canonicalize()?;
        let root = Folder::open(&path)?;
        let (commit, branch) = head(&root)?;
        let base = Scratch::new(private.path())?;
        let tree_id = copy_tree(&root, &path, &commit, &base)?;
        let listing = base.run(&["ls-tree", "-r", "-t", "-l", "-z", &tree_id], b"")?;
        let tree = git::records(&listing).map(entry).collect::<Option<Tree>>();
        let tree = tree.context("git listed the commit in an unknown form")?;
        let settings =
            ["config", "config.worktree"].map(|name| metadata(&root, name).unwrap_or_default());
        let is_sparse = settings.concat().to_lowercase().contains("sparsecheckout = true")
            && tree.keys().any(|name| path.join(name).symlink_metadata().is_err());
        ensure!(
            !is_sparse,
            "files that are left out would be deleted; run `git sparse-checkout disable`"
        );

        let mut excludes = global_excludes().unwrap_or_default();
        excludes.push(b'\n');
        excludes.extend(metadata(&root, "info/exclude").unwrap_or_default().bytes());
        // If the workflow's path is a link, both the link and its target need protecting.
        let absolute = std::path::absolute(workflow)?;
        let beside = absolute.parent().zip(absolute.file_name());
        let beside = beside.and_then(|(folder, name)| Some(folder.canonicalize().ok()?.join(name)));
        let names = [beside, absolute.canonicalize().ok(), Some(absolute)].into_iter().flatten();
        let inside = |name: PathBuf| Some(name.strip_prefix(&path).ok()?.to_string_lossy().into());
        let mut workflow_paths: Vec<String> = names.filter_map(inside).collect();
        workflow_paths.sort();
        workflow_paths.dedup();
        Ok(Self {
            root,
            base,
            tree_id,
            tree,
            commit,
            branch,
            excludes,
            workflow_paths,
            _private: private,
        })
    }

    pub fn changes(&self, limits: PatchLimits, count_secrets: &CountSecrets<'_>) -> Result<Patch> {
        let scratch = Scratch::new(self.base.path())?;
        fs::write(scratch.path().join("objects/info/alternates"), "../../objects\n")?;
        fs::create_dir(scratch.path().join("info"))?;
        fs::write(scratch.path().join("info/exclude"), &self.excludes)?;

        let files = walk::files(&self.root, &self.tree, &scratch)?;
        let mut import = scratch.command();
        import.args(["fast-import", "--quiet", "--done"]);
        git::stream(&mut import, usize::MAX, |stream| self.commit(&files, count_secrets, stream))?;
        let mut diff = scratch.command();
        diff.args([
            "diff-tree",
            "-p",
            "--binary",
            "--no-renames",
            &self.tree_id,
            "refs/now^{tree}",
        ]);
        let diff = git::stream(&mut diff, limits.bytes, |_| Ok(()))?;
        check_size(diff.len(), limits)?;
        let (commit, branch) = (self.commit.clone(), self.branch.clone());
        Ok(Patch { commit, branch, workflow_paths: self.workflow_paths.clone(), diff })
    }

    /// Writes a commit of `files` in the language of `git fast-import`.
    fn commit(
        &self,
        files: &[(PathBuf, Kind)],
        count_secrets: &CountSecrets<'_>,
        stream: &mut dyn Write,
    ) -> Result<()> {
        writeln!(stream, "commit refs/now\ncommitter <pinhole@invalid> 0 +0000\ndata 0")?;
        let mut room = MAX_GROWTH_BYTES;
        for (path, kind) in files {
            let before = self.tree.get(path);
            let size = before.map_or(0, |entry| entry.size);
            let (mode, content) = if *kind == Kind::Link {
                ("120000", self.root.read_link(path)?)
            } else {
                let (content, executable) = self.root.read(path, size + room)?;
                room -= (content.len() as u64).saturating_sub(size);
                (if executable { "100755" } else { "100644" }, self.as_committed(before, content)?)
            };
            // Secrets are looked for here, since a patch has a binary file only in compressed form.
            let held = |before| self.blob(before).map_or(0, |blob| count_secrets(&blob));
            let holds = count_secrets(&content);
            let gains_secret = holds > 0 && holds > before.map_or(0, held);
            ensure!(
                !gains_secret,
                "{} holds a secret; remove it",
                excerpt(&path.to_string_lossy())
            );
            writeln!(stream, "M {mode} inline \"{}\"\ndata {}", quoted(path), content.len())?;
            stream.write_all(&content)?;
        }
        for (path, entry) in self.tree.iter().filter(|(_, entry)| entry.mode == SUBMODULE) {
            writeln!(stream, "M {SUBMODULE} {} \"{}\"", entry.id, quoted(path))?;
        }
        Ok(writeln!(stream, "done")?)
    }

    fn blob(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.base.run(&["cat-file", "blob", &entry.id], b"")
    }

    /// Undoes the CRLF endings that a checkout may have given a text file. `.gitattributes` is not
    /// read, so the sign of that is a committed version without any CR.
    fn as_committed(&self, before: Option<&Entry>, content: Vec<u8>) -> Result<Vec<u8>> {
        let is_dos_text =
            || content.windows(2).any(|pair| pair == b"\r\n") && !content.contains(&0);
        let resized = before.filter(|entry| entry.size > 0 && entry.size != content.len() as u64);
        let Some(before) = resized.filter(|_| is_dos_text()) else { return Ok(content) };
        if self.blob(before)?.contains(&b'\r') {
            return Ok(content);
        }
        let kept = |&at: &usize| !content[at..].starts_with(b"\r\n");
        Ok((0..content.len()).filter(kept).map(|at| content[at]).collect())
    }
}

fn metadata(root: &Folder, name: &str) -> Result<String> {
    let (content, _) = root.read(&Path::new(".git").join(name), MAX_METADATA_BYTES)?;
    Ok(String::from_utf8_lossy(&content).trim_end().to_owned())
}

/// The commit that is checked out, and its branch.
fn head(root: &Folder) -> Result<(String, Option<String>)> {
    let head = metadata(root, "HEAD")?;
    let branch = head.strip_prefix("ref: refs/heads/").filter(|name| is_ref_name(name));
    let find = |branch| {
        let name = format!("refs/heads/{branch}");
        metadata(root, &name).ok().or_else(|| {
            let (packed, end) = (metadata(root, "packed-refs").ok()?, format!(" {name}"));
            packed.lines().find_map(|line| line.strip_suffix(&end)).map(str::to_owned)
        })
    };
    let commit = branch.map_or(Some(head.clone()), find).filter(|commit| is_commit_id(commit));
    let commit = commit.context("HEAD names no commit (SHA-256 and reftable are not read)")?;
    Ok((commit, branch.map(str::to_owned)))
}

/// Copies the commit's tree into `base`, and returns its ID. git sees the workspace's object
/// files, and nothing that could lead it to another repository's.
fn copy_tree(root: &Folder, path: &Path, commit: &str, base: &Scratch) -> Result<String> {
    let borrowed = base.path().join("borrowed");
    for (folder, kind) in root.list(Path::new(".git/objects"), usize::MAX)? {
        let name = folder.file_name().unwrap_or_default();
        if kind != Kind::Folder || !(name == "pack" || name.len() == 2) {
            continue;
        }
        fs::create_dir_all(borrowed.join(name))?;
        for (file, _) in
            root.list(&folder, usize::MAX)?.iter().filter(|(_, kind)| *kind == Kind::File)
        {
            let link = borrowed.join(name).join(file.file_name().unwrap_or_default());
            std::os::unix::fs::symlink(path.join(file), link)?;
        }
    }
    let git = || {
        let mut git = base.command();
        git.env("GIT_OBJECT_DIRECTORY", &borrowed).args(["-c", "core.multiPackIndex=false"]);
        git
    };
    let missing =
        "the clone lacks files of its commit; one made with --filter, --shared or --reference may";
    let tree = git::run(git().args(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]), b"");
    let tree = tree.context(missing)?;
    let mut pack = git();
    pack.args(["pack-objects", "--quiet", "--revs", "--window=0", "--no-use-bitmap-index"]);
    git::run(pack.arg(base.path().join("objects/pack/pack")), &tree).context(missing)?;
    fs::remove_dir_all(&borrowed)?;
    Ok(String::from_utf8(tree)?.trim_end().to_owned())
}

/// The operator's `core.excludesFile`. git finds the default file by itself, but runs here without
/// the configuration that could name another.
fn global_excludes() -> Option<Vec<u8>> {
    let mut git = git::command();
    git.env_remove("GIT_CONFIG_GLOBAL").args(["config", "-z", "--path", "core.excludesFile"]);
    fs::read(OsStr::from_bytes(git::records(&git::run(&mut git, b"").ok()?).next()?)).ok()
}

/// Reads `MODE TYPE ID SIZE\tPATH`.
fn entry(record: &[u8]) -> Option<(PathBuf, Entry)> {
    let (head, path) = record.split_at(record.iter().position(|&byte| byte == b'\t')?);
    let mut words = std::str::from_utf8(head).ok()?.split_whitespace();
    let (mode, id) = (words.next()?.to_owned(), words.nth(1)?.to_owned());
    let size = words.next()?.parse().unwrap_or(0);
    Some((OsStr::from_bytes(&path[1..]).into(), Entry { mode, id, size }))
}

fn quoted(path: &Path) -> String {
    path.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect()
}
