//! A pull request's changes: taken from a hostile workspace, checked, and pushed.
//!
//! `workspace` records the start of a run and makes the patch. It reads the workspace only through
//! `folder`, and has git work in a `mirror`; `add` decides what goes there. `files` says which
//! paths a patch may touch, and `push` takes it to GitHub.

mod add;
mod base;
mod entry;
mod files;
mod folder;
mod git_dir;
mod glob;
mod history;
mod index;
mod mirror;
mod protected;
mod push;
mod settings;
mod submodule;
mod walk;
mod workspace;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use files::FileRules;
pub use glob::Glob;
pub use protected::{Policy, SECTION as PROTECTED_FILES};
pub use push::Remote;
pub use workspace::Workspace;

use crate::disclosure::json::excerpt;
use crate::git::{self, Scratch};
use crate::values::{is_commit_id, is_ref_name};

type CountSecrets<'a> = dyn Fn(&[u8]) -> usize + Sync + 'a;

#[derive(Clone, Copy)]
pub struct PatchLimits {
    pub bytes: usize,
    pub files: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Patch {
    /// The commit that the agent's work starts at, and its branch if it had one.
    pub commit: String,
    pub branch: Option<String>,
    /// Since version 2 of an export.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge: Option<Merge>,
    /// The names that the workflow's file and its imports have in the repository.
    pub workflow_paths: Vec<String>,
    /// In git's format. Files need not be UTF-8, so it is stored as Base64.
    #[serde(serialize_with = "encode", deserialize_with = "decode")]
    pub diff: Vec<u8>,
}

/// What is known of a first commit that is a merge on no branch, as that of a `pull_request` event is.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// The commits of that pull request's base and head.
    pub parents: [String; 2],
    /// Their branches, if the event names them.
    pub branches: [Option<String>; 2],
}

/// The paths that a patch touches.
#[derive(Clone, Default)]
pub struct Touched {
    /// With a renamed file under its new name.
    pub paths: Vec<String>,
    /// With a renamed file under either name.
    pub protected: Vec<String>,
}

impl Patch {
    /// The commits that it may be put on, the best first, each with its branch if that is known.
    pub fn bases(&self) -> Vec<(&str, Option<&str>)> {
        let sides = self.merge.iter().flat_map(|it| it.parents.iter().zip(&it.branches).rev());
        let bases = [(&self.commit, &self.branch)].into_iter().chain(sides);
        bases.map(|(commit, branch)| (&**commit, branch.as_deref())).collect()
    }

    /// Checks what its text shows, which needs no repository.
    pub fn check(&self, limits: PatchLimits, files: &FileRules) -> Result<Touched> {
        let is_plain = |(commit, branch): (_, Option<_>)| {
            is_commit_id(commit) && branch.is_none_or(is_ref_name)
        };
        ensure!(
            self.bases().into_iter().all(is_plain),
            "the patch's base is not a commit and a branch"
        );
        if self.diff.is_empty() {
            return Ok(Touched::default());
        }
        check_size(self.diff.len(), limits)?;
        let list = |direction| -> Result<BTreeSet<String>> {
            let listing =
                git::run(git::command().args(["apply", "--numstat", "-z", direction]), &self.diff)?;
            let records = git::records(&listing).map(String::from_utf8_lossy);
            Ok(records.filter_map(|line| Some(line.splitn(3, '\t').nth(2)?.to_owned())).collect())
        };
        let (paths, old_paths) = (list("--no-reverse")?, list("--reverse")?);
        let protected = self.protected(paths.union(&old_paths).cloned(), files)?;
        let (count, most) = (paths.len(), limits.files.unwrap_or(usize::MAX));
        ensure!(count <= most, "{count} files are changed, and the workflow allows {most}");
        Ok(Touched { paths: paths.into_iter().collect(), protected })
    }

    /// The diff for a person to read, without the encoded content of binary files.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let mut is_encoded = false;
        self.diff.split_inclusive(|&byte| byte == b'\n').filter_map(move |line| {
            // An encoded line has no space, and an empty one ends each part.
            let is_size = line.starts_with(b"literal ") || line.starts_with(b"delta ");
            let is_hidden = is_encoded && !line.contains(&b' ');
            is_encoded = line == b"GIT binary patch\n" || is_hidden || (is_encoded && is_size);
            let chunks = line.strip_suffix(b"\n").unwrap_or(line).utf8_chunks();
            let text = chunks.map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii()));
            (!is_hidden).then(|| text.collect())
        })
    }

    /// Refuses a path that may not be changed, and returns those that are protected.
    fn protected(
        &self,
        paths: impl IntoIterator<Item = String>,
        files: &FileRules,
    ) -> Result<Vec<String>> {
        let check = |path: String| Ok(files.check(&path, &self.workflow_paths)?.then_some(path));
        paths.into_iter().map(check).filter_map(Result::transpose).collect()
    }
}

/// The files that differ between two trees, with a renamed one under both its names.
fn changed_paths(scratch: &Scratch, old: &str, new: &str) -> Result<Vec<PathBuf>> {
    let changed = ["diff-tree", "-r", "--name-only", "--no-renames", "-z", old, new];
    Ok(git::records(&scratch.run(&changed, b"")?).map(entry::path).collect())
}

/// Refuses a file that gains a secret between two trees. A patch would show a binary file only in
/// compressed form.
fn check_contents(
    scratch: &Scratch,
    old: &str,
    new: &str,
    count_secrets: &CountSecrets<'_>,
) -> Result<()> {
    let listing = scratch.run(&["diff-tree", "-r", "--find-renames", "-z", old, new], b"")?;
    let (mut records, mut files) =
        (git::records(&listing).map(String::from_utf8_lossy), Vec::new());
    while let Some(change) = records.next() {
        let [old_mode, new_mode, old, new, status] = change[1..].split(' ').collect::<Vec<_>>()[..]
        else {
            bail!("git listed the changes in an unknown form");
        };
        let path = records.nth(usize::from(status.starts_with('R'))).unwrap_or_default();
        let blob = |mode, id: &str| (!matches!(mode, "000000" | "160000")).then(|| id.to_owned());
        if let Some(new) = blob(new_mode, new).filter(|new| new != old) {
            files.push((path, blob(old_mode, old), new));
        }
    }
    let ids: String = files.iter().map(|(_, _, new)| format!("{new}\n")).collect();
    let contents = scratch.run(&["cat-file", "--batch=%(objectsize)"], ids.as_bytes())?;
    let mut rest = &contents[..];
    for (path, old, _) in files {
        let mut next = || {
            let size = rest.split_off(..=rest.iter().position(|&byte| byte == b'\n')?)?;
            rest.split_off(..=String::from_utf8_lossy(size).trim_end().parse().ok()?)
        };
        let holds = count_secrets(next().context("git lacks a changed file")?);
        let held =
            |old: String| Some(count_secrets(&scratch.run(&["cat-file", "blob", &old], b"").ok()?));
        let gains = holds > 0 && holds > old.and_then(held).unwrap_or(0);
        ensure!(!gains, "{} holds a secret; remove it", excerpt(&path));
    }
    Ok(())
}

fn check_size(bytes: usize, limits: PatchLimits) -> Result<()> {
    let most = limits.bytes;
    ensure!(
        bytes <= most,
        "the patch is larger than {} KiB; change less, or add to .gitignore",
        most >> 10
    );
    Ok(())
}

fn encode<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
