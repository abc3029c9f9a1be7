//! Notices when the agent has moved to, or merged, commits that are not its own.
//!
//! A patch is the difference from one commit, so their work would pass for the agent's.
//! This catches a mistake, and is no defence: an agent can copy any file that it sees.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use flate2::read::ZlibDecoder;

use super::base::{self, Base};
use super::git_dir::GitDir;
use crate::disclosure::json::excerpt;
use crate::git::{self, Scratch};

const MAX_COMMITS: usize = 1000;
const MAX_COMMIT_BYTES: u64 = 1 << 20;
/// git itself joins packs once there are 50.
const MAX_PACKS: usize = 64;
const MAX_PACK_BYTES: u64 = 2 << 30;

/// What the clone held when the run began.
pub struct History {
    refs: HashMap<String, String>,
    object_files: HashSet<PathBuf>,
    /// The indexes of its largest packs. They stay readable after `git gc` has removed them.
    pack_indexes: Vec<File>,
}

impl History {
    pub fn record(git_dir: &GitDir) -> Result<Self> {
        let object_files: HashSet<_> = base::object_files(git_dir)?.into_iter().collect();
        let open = |path: &PathBuf| git_dir.common.file(path, u64::MAX).ok();
        let mut indexes: Vec<_> =
            object_files.iter().filter(|it| it.extension().is_some_and(|it| it == "idx")).collect();
        indexes.sort_by_cached_key(|path| Reverse(open(path).map(|file| file.limit())));
        let indexes = indexes.into_iter().take(MAX_PACKS).filter_map(open);
        let pack_indexes = indexes.map(|file| file.into_inner()).collect();
        Ok(Self { refs: git_dir.refs(), object_files, pack_indexes })
    }

    /// Refuses unless only commits made in this run lie between `HEAD` and one starting point:
    /// the run's first commit, or else one of its `tips`, which is then returned.
    pub fn check(&self, git_dir: &GitDir, base: &Base) -> Result<Option<String>> {
        let head = git_dir.head().ok().map(|(commit, _)| commit);
        let mut pending: Vec<_> = head.into_iter().chain(git_dir.merging()).collect();
        let mut seen = HashSet::new();
        let mut start = None;
        let fetched =
            git_dir.refs().into_iter().filter(|(name, _)| name.starts_with("refs/remotes/"));
        let unnamed = git_dir.fetched().into_iter().map(|commit| ("FETCH_HEAD".into(), commit));
        let refs = unnamed.chain(self.refs.clone()).chain(fetched);
        let others: HashMap<_, _> = refs.map(|(name, commit)| (commit, name)).collect();
        let mut packs = None;
        while let Some(commit) = pending.pop() {
            if !seen.insert(commit.clone()) {
                continue;
            }
            if commit == base.commit || base.tips.contains_key(&commit) {
                ensure!(
                    start.replace(commit).is_none(),
                    "HEAD merges two branches, so commits that are not yours would pass for your \
                     changes; undo the merge, since a proposal is one ordinary commit"
                );
                continue;
            }
            let name = others.get(&commit);
            let may_be_new = name.is_none() && seen.len() <= MAX_COMMITS && !self.held(&commit);
            let object = may_be_new.then(|| {
                loose(git_dir, &commit).or_else(|| {
                    let packs = packs.get_or_insert_with(|| self.new_packs(git_dir, base));
                    let mut git = packs.as_ref().ok()?.command();
                    git.args(["cat-file", "commit", &commit]);
                    git::stream(&mut git, MAX_COMMIT_BYTES as usize, |_| Ok(())).ok()
                })
            });
            let Some(object) = object.flatten() else {
                bail!(
                    "HEAD builds on {}, so commits that are not yours would pass for your changes; \
                     go back to {:.12}, where this run began, {}and make your changes there",
                    name.map_or(format!("commit {commit:.12}"), |name| excerpt(name)),
                    base.commit,
                    if base.tips.is_empty() { "" } else { "or to a branch as it was then, " }
                );
            };
            pending.extend(base::header(&object, "parent"));
        }
        Ok(start.filter(|commit| *commit != base.commit))
    }

    fn held(&self, commit: &str) -> bool {
        self.object_files.contains(&loose_path(commit))
            || self.pack_indexes.iter().any(|index| lists(index, commit) == Some(true))
    }

    /// After `git gc`, the agent's commits are in a pack. git takes that in as it would from a
    /// server that it does not trust.
    fn new_packs(&self, git_dir: &GitDir, base: &Base) -> Result<Scratch> {
        let (scratch, mut room) = (Scratch::new(base.scratch.path())?, MAX_PACK_BYTES);
        let is_new_pack = |path: &PathBuf| {
            path.extension().is_some_and(|it| it == "pack") && !self.object_files.contains(path)
        };
        for path in base::object_files(git_dir)?.into_iter().filter(is_new_pack).take(MAX_PACKS) {
            let mut pack = git_dir.common.file(&path, room)?;
            room -= pack.limit();
            let mut git = scratch.command();
            // A few bytes of a pack can stand for an object of any size.
            git.env("GIT_ALLOC_LIMIT", "256m").args(["-c", "core.bigFileThreshold=100m"]);
            git.args(["index-pack", "--stdin", "--threads=1"]);
            git::stream(&mut git, 100, |input| Ok(std::io::copy(&mut pack, input).map(drop)?))?;
        }
        Ok(scratch)
    }
}

fn loose_path(commit: &str) -> PathBuf {
    format!("objects/{}/{}", &commit[..2], &commit[2..]).into()
}

fn loose(git_dir: &GitDir, commit: &str) -> Option<Vec<u8>> {
    let (file, mut object) = (git_dir.common.file(&loose_path(commit), MAX_COMMIT_BYTES), vec![]);
    ZlibDecoder::new(file.ok()?).take(MAX_COMMIT_BYTES).read_to_end(&mut object).ok()?;
    Some(object)
}

/// Whether a pack's index lists `commit`. By `gitformat-pack(5)`, it has a header of 8 bytes, then
/// for each byte the count of the IDs that start with it or a lower one, and then the sorted IDs.
fn lists(index: &File, commit: &str) -> Option<bool> {
    let (id, mut head) = (hex::decode(commit).ok()?, [0; 8 + 4 * 256]);
    index.read_exact_at(&mut head, 0).ok()?;
    let count = |byte: u8| u32::from_be_bytes(head[8..].as_chunks().0[usize::from(byte)]) as usize;
    let before = id[0].checked_sub(1).map_or(0, count);
    let alike = count(id[0]).checked_sub(before).filter(|&alike| alike < 1 << 20)?;
    let mut ids = vec![0; alike * id.len()];
    index.read_exact_at(&mut ids, (head.len() + before * id.len()) as u64).ok()?;
    Some(ids.chunks(id.len()).any(|listed| listed == id))
}
