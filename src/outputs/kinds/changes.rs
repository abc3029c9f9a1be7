//! What the kinds that carry a patch have in common: its limits, the rules on its files, and the
//! way from the workspace to a tree that can be pushed.

use anyhow::{Context, Result, bail, ensure};

use super::Start;
use crate::outputs::patch::{FileRules, Patch, PatchLimits, Policy, Remote, Touched, Workspace};
use crate::outputs::reading::Reading;
use crate::outputs::rules::Rules;
use crate::outputs::writer::Applied;
use crate::store::TempFolder;
use crate::workflow::Key;
use crate::workflow::yaml::{self, Node};

pub const KEYS: &[Key] = &[
    Key::served("allowed-files", "patterns of the only files that a patch may touch"),
    Key::served("excluded-files", "patterns of files whose changes are left out of a patch"),
    Key::served("exclude-lock-yml", "gh-aw's compiled workflows are left out of a patch too"),
    Key::served("protected-files", "what becomes of a patch that touches a manifest or the like"),
    Key::served("max-patch-size", "the largest patch, in KiB"),
    Key::served("max-patch-files", "the most files in a patch"),
    Key::served("if-no-changes", "whether `apply` warns of an empty patch, fails, or ignores it"),
    Key::served("signed-commits", "only `false`, since no commit is signed"),
    Key::unrelated("patch-format", "it is how gh-aw's jobs hand a patch on"),
    Key::unrelated("allow-full-history-fetch", "it is how gh-aw's jobs hand a patch on"),
    Key::ignored("github-token-for-extra-empty-commit", "no commit is pushed to start CI"),
    Key::not_offered("allow-workflows", "no patch may touch what Actions runs"),
    Key::closes("head-repo", "nothing is pushed to a fork"),
    Key::ignored("head-github-token", "nothing is pushed to a fork"),
    Key::ignored("head-github-app", "nothing is pushed to a fork"),
];

/// In KiB and files. The first pair is gh-aw's, and the second holds for a run with a CMD.
const DEFAULT_LIMITS: [(usize, Option<usize>); 2] = [(4096, Some(100)), (1024, None)];
const NO_CHANGES: &str = "the workspace has no changes";
/// How many protected files a notice names.
const MAX_NAMED: usize = 20;

pub struct Changes {
    pub files: FileRules,
    pub if_empty: IfEmpty,
    limits: PatchLimits,
    /// Present once a run has begun.
    workspace: Option<Workspace>,
}

/// What becomes of a patch that changes nothing.
#[derive(Clone, Copy, PartialEq)]
pub enum IfEmpty {
    /// The agent is told, and nothing is stored.
    Refuse,
    Fail,
    Warn,
    Ignore,
    Post,
}

/// A patch that has passed every check that needs no network.
#[derive(Clone)]
pub struct Checked {
    pub patch: Patch,
    pub touched: Touched,
    pub files: FileRules,
    if_empty: IfEmpty,
    rules: Rules,
}

impl Changes {
    /// `policy` is gh-aw's default for protected files.
    pub fn read(reading: &mut Reading, policy: Policy) -> yaml::Result<Self> {
        let (own, all, has_defaults) = (reading.own, reading.all, reading.settings.has_defaults);
        let limit = |key| -> yaml::Result<_> {
            // A shared limit that could not be evaluated has closed every kind already.
            let node = own.get(key).or(all.get(key)).filter(|node| node.unevaluated().is_none());
            node.map(|node| Ok(node.number(1 << 20)? as usize)).transpose()
        };
        let (kibibytes, files) = DEFAULT_LIMITS[usize::from(!has_defaults)];
        let limits = PatchLimits {
            bytes: limit("max-patch-size")?.unwrap_or(kibibytes) << 10,
            files: limit("max-patch-files")?.or(files),
        };
        let choices =
            [("warn", IfEmpty::Warn), ("error", IfEmpty::Fail), ("ignore", IfEmpty::Ignore)];
        let if_empty = own.read("if-no-changes", |node| node.choice(&choices))?;
        let if_empty = if_empty.or(has_defaults.then_some(IfEmpty::Warn));
        if own.read("signed-commits", Node::boolean)? == Some(true) {
            let why = "no commit is signed, so a branch that requires it refuses the push";
            reading.unserved.ignore(&format!("{}.signed-commits", reading.path), why);
        }
        let files =
            FileRules::read(&reading.path, own, policy, reading.settings, reading.unserved)?;
        Ok(Self { files, if_empty: if_empty.unwrap_or(IfEmpty::Refuse), limits, workspace: None })
    }

    /// `key` names the kind. A patch may also start at the tip of a branch that is `wanted`.
    pub fn begin(&mut self, key: &str, run: &Start, wanted: &dyn Fn(&str) -> bool) -> Result<()> {
        let (private, files) = (TempFolder::for_checkout(run.state)?, run.workflow_files);
        let workspace = Workspace::record(run.workspace, files, self.limits, wanted, private);
        self.workspace = Some(workspace.with_context(|| {
            format!(
                "`{key}` needs the current directory to be the top of an ordinary git clone, or \
                 of a linked worktree"
            )
        })?);
        Ok(())
    }

    /// The workspace's changes as they are now.
    pub fn take(&self, rules: &Rules) -> Result<Patch> {
        let workspace = self.workspace.as_ref().context("the run has not begun")?;
        workspace.changes(self.limits, &self.files, &rules.branches, &|it| rules.count_secrets(it))
    }

    pub fn check(&self, patch: Patch, rules: &Rules) -> Result<Checked> {
        ensure!(!patch.diff.is_empty() || self.if_empty != IfEmpty::Refuse, NO_CHANGES);
        let touched = patch.check(self.limits, &self.files)?;
        // A secret is refused, not masked: masking would leave code that the agent did not write.
        let added = patch.diff.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"+"));
        let mut new = added.chain(touched.paths.iter().map(String::as_bytes));
        ensure!(
            new.all(|text| rules.count_secrets(text) == 0),
            "the changes hold a secret; remove it"
        );
        let (files, rules) = (self.files.clone(), rules.clone());
        Ok(Checked { patch, touched, files, if_empty: self.if_empty, rules })
    }
}

impl Checked {
    /// What the workflow asks for because protected files are touched, if any are.
    pub fn policy(&self) -> Option<Policy> {
        (!self.touched.protected.is_empty()).then(|| self.files.policy())
    }

    /// What the agent is told.
    pub fn note(&self) -> String {
        let count = self.touched.paths.len();
        let outcome = match self.policy() {
            _ if count == 0 && self.if_empty != IfEmpty::Post => " So nothing will be posted.",
            Some(Policy::FallbackToIssue) => " Some are protected, so an issue is opened instead.",
            Some(Policy::RequestReview) => " Some are protected, which reviewers will be told.",
            _ => "",
        };
        format!("Files changed: {count}.{outcome}")
    }

    /// Lines for a dry run.
    pub fn details(&self) -> impl Iterator<Item = String> {
        let Touched { paths, protected } = &self.touched;
        let files = paths.iter().map(|path| format!("file {}", path.escape_debug()));
        let protected = protected.iter().map(|path| format!("protected {}", path.escape_debug()));
        files.chain(protected).chain(self.patch.lines().map(|line| format!("┆ {line}")))
    }

    /// A paragraph of Markdown that names the protected files.
    pub fn warning(&self) -> String {
        let protected = &self.touched.protected;
        // The agent chose these names, so nothing is left in them that could end the code span.
        let plain = |c: char| if c.is_ascii_alphanumeric() || "._-/".contains(c) { c } else { '?' };
        let name = |path: &String| format!("`{:.100}`", String::from_iter(path.chars().map(plain)));
        let mut names: Vec<_> = protected.iter().take(MAX_NAMED).map(name).collect();
        names.extend((protected.len() > MAX_NAMED).then(|| "and more".into()));
        format!(
            "> [!WARNING]\n> An agent changed protected files, which need a person's review: {}.",
            names.join(", ")
        )
    }

    /// The outcome of a patch that changes nothing, unless it is posted all the same.
    pub fn skipped(&self) -> Result<Option<Applied>> {
        match self.if_empty {
            _ if !self.patch.diff.is_empty() => return Ok(None),
            IfEmpty::Post => return Ok(None),
            IfEmpty::Refuse | IfEmpty::Fail => {
                bail!("{NO_CHANGES}, and `if-no-changes` is `error`")
            }
            IfEmpty::Warn => tracing::warn!("the agent proposed a patch that changes nothing"),
            IfEmpty::Ignore => {}
        }
        Ok(Some(Applied::Skipped(NO_CHANGES.into())))
    }

    /// The tree that the patch gives on `parent`, checked by what really changed. `None` if the
    /// patch was made on another commit, and does not fit.
    pub fn tree(&self, remote: &Remote, parent: &str) -> Result<Option<String>> {
        let Some(tree) = remote.apply(&self.patch, parent)? else { return Ok(None) };
        let count_secrets = |content: &[u8]| self.rules.count_secrets(content);
        let protected = remote.check(&self.patch, &self.files, (parent, &tree), &count_secrets)?;
        ensure!(
            protected.iter().all(|path| self.touched.protected.contains(path)),
            "the patch changes a protected file that its text does not show"
        );
        Ok(Some(tree))
    }
}
