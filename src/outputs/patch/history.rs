//! Notices when the agent has moved to, or merged, commits that are not its own.
//!
//! A pull request is the difference from the run's first commit, so their work would pass for the
//! agent's. This catches a mistake, and is no defence: an agent can copy any file that it sees.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Result, bail};
use flate2::read::ZlibDecoder;

use super::base::{self, Base};
use super::git_dir::GitDir;
use crate::disclosure::json::excerpt;
use crate::git::{self, Scratch};

const MAX_COMMITS: usize = 1000;
const MAX_COMMIT_BYTES: u64 = 1 << 20;
const MAX_PACK_BYTES: u64 = 2 << 30;

/// What the clone held when the run began.
pub struct History {
    refs: HashMap<String, String>,
    object_files: HashSet<PathBuf>,
}

impl History {
    pub fn record(git_dir: &GitDir) -> Result<Self> {
        Ok(Self {
            refs: git_dir.refs(),
            object_files: base::object_files(git_dir)?.into_iter().collect(),
        })
    }

    /// Refuses unless only commits made in this run lie between `HEAD` and the first commit.
    pub fn check(&self, git_dir: &GitDir, base: &Base) -> Result<()> {
        let head = git_dir.head().ok().map(|(commit, _)| commit);
        let mut pending: Vec<_> = head.into_iter().chain(git_dir.merging()).collect();
        let mut seen = HashSet::from([base.commit.clone()]);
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
            let name = others.get(&commit);
            let may_be_new = name.is_none() && seen.len() <= MAX_COMMITS;
            let object = may_be_new.then(|| {
                self.new_loose(git_dir, &commit).or_else(|| {
                    let packs = packs.get_or_insert_with(|| self.new_packs(git_dir, base));
                    let mut git = packs.as_ref().ok()?.command();
                    git.args(["cat-file", "commit", &commit]);
                    git::stream(&mut git, MAX_COMMIT_BYTES as usize, |_| Ok(())).ok()
                })
            });
            let Some(object) = object.flatten() else {
                bail!(
                    "HEAD builds on {}, so commits that are not yours would pass for your changes; \
                     go back to {:.12}, where this run began, and make your changes there",
                    name.map_or(format!("commit {commit:.12}"), |name| excerpt(name)),
                    base.commit
                );
            };
            pending.extend(base::header(&object, "parent"));
        }
        Ok(())
    }

    fn new_loose(&self, git_dir: &GitDir, commit: &str) -> Option<Vec<u8>> {
        let path = PathBuf::from(format!("objects/{}/{}", &commit[..2], &commit[2..]));
        (!self.object_files.contains(&path)).then_some(())?;
        let (file, mut object) = (git_dir.common.file(&path, MAX_COMMIT_BYTES).ok()?, Vec::new());
        ZlibDecoder::new(file).take(MAX_COMMIT_BYTES).read_to_end(&mut object).ok()?;
        Some(object)
    }

    /// After `git gc`, the agent's commits are in a pack. git takes that in as it would from a
    /// server that it does not trust.
    fn new_packs(&self, git_dir: &GitDir, base: &Base) -> Result<Scratch> {
        let (scratch, mut room) = (Scratch::new(base.scratch.path())?, MAX_PACK_BYTES);
        for path in base::object_files(git_dir)? {
            if path.extension().is_some_and(|it| it == "pack") && !self.object_files.contains(&path)
            {
                let mut pack = git_dir.common.file(&path, room)?;
                room -= pack.limit();
                git::stream(scratch.command().args(["index-pack", "--stdin"]), 100, |input| {
                    Ok(std::io::copy(&mut pack, input).map(drop)?)
                })?;
            }
        }
        Ok(scratch)
    }
}
