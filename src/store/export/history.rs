//! Writes the `.git` of a snapshot with `history`.
//!
//! Guarantees that it holds the commit, what the commit reaches, and the tags that point into
//! that. It is made from nothing and not copied, so no other branch, stash, reflog, remote, hook
//! or credential can be in it.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Objects;
use super::objects::Origin;
use crate::git;
use crate::store::tree;

const SHA1_CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n";
const SHA256_CONFIG: &str =
    "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n";

pub fn write(objects: &Objects, root: &Path) -> Result<()> {
    let (git_dir, commit) = (root.join(".git"), &objects.commit);
    for folder in ["", "refs", "objects", "objects/pack"] {
        tree::make_folder(&git_dir.join(folder))?;
    }
    let tags = tags(objects)?;
    let config = if commit.len() == 64 { SHA256_CONFIG } else { SHA1_CONFIG };
    let head = format!("{commit}\n");
    for (name, content) in
        [("config", config.as_bytes()), ("HEAD", head.as_bytes()), ("packed-refs", &tags)]
    {
        tree::make_file(&git_dir.join(name), false)?.write_all(content)?;
    }

    let mut wanted = head.into_bytes();
    for line in tags.split_inclusive(|&byte| byte == b'\n') {
        wanted.extend(line.get(..commit.len()).context("git listed a tag in an unknown form")?);
        wanted.push(b'\n');
    }
    // The source's deltas are reused, and no time is spent on looking for better ones.
    let mut pack = objects.scratch.command();
    pack.args(["pack-objects", "--quiet", "--revs", "--delta-base-offset", "--window=0"]);
    pack.arg("--no-use-bitmap-index").arg(git_dir.join("objects/pack/pack"));
    git::run_untimed(&mut pack, &wanted)?;

    // Without an index, `git grep` and `git ls-files` would see no file.
    let index = git_dir.join("index");
    let mut read = objects.scratch.command();
    git::run(read.env("GIT_INDEX_FILE", &index).args(["read-tree", commit]), b"")?;

    // git's own files follow the umask.
    let packs = fs::read_dir(git_dir.join("objects/pack"))?.map(|entry| Ok(entry?.path()));
    packs.chain([Ok(index)]).try_for_each(|file: Result<_>| {
        Ok(fs::set_permissions(file?, Permissions::from_mode(0o644))?)
    })
}

/// A line `ID refs/tags/NAME` for each tag of the commit or of an ancestor. `git describe` needs them.
fn tags(objects: &Objects) -> Result<Vec<u8>> {
    let list = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"];
    if let Origin::Clone(git_dir) = &objects.origin {
        // Ancestry is judged in the scratch repository, where no graft can add to it.
        let all = git::run(git::as_operator(git_dir).args(list), b"")?;
        fs::write(objects.scratch.path().join("packed-refs"), all)?;
    }
    git::run_untimed(objects.scratch.command().args(list).args(["--merged", &objects.commit]), b"")
}
