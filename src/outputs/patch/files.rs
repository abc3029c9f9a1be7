//! Which files a patch may touch.

use anyhow::{Result, bail, ensure};

use super::glob::Glob;
use super::protected::{Policy, Protection};
use crate::disclosure::json::excerpt;
use crate::outputs::reading::{blocking_texts, texts};
use crate::workflow::yaml::{self, Map, Node};
use crate::workflow::{Settings, Unserved};

const GITHUB: &str = ".github/";
/// What Actions runs. A change there would give the next run whatever the agent likes.
const ACTIONS: [&str; 2] = [".github/workflows", ".github/actions"];

#[derive(Clone)]
pub struct FileRules {
    /// If it is empty, all are allowed.
    allowed: Vec<Glob>,
    excluded: Vec<Glob>,
    protection: Option<Protection>,
    /// The workflow's file and its imports, as the run recorded them.
    recorded: Vec<String>,
}

/// The patterns of a list. `false` stands for an absent key.
fn globs(
    node: Option<&Node>,
    read: fn(&Node) -> yaml::Result<Vec<String>>,
    new: fn(&str) -> Result<Glob, regex::Error>,
) -> yaml::Result<Vec<Glob>> {
    let Some(node) = node.filter(|node| !node.is_false()) else { return Ok(Vec::new()) };
    node.list()?;
    let globs = read(node)?.iter().map(|text| new(text)).collect::<Result<_, _>>();
    globs.map_err(|_| node.error("a pattern here is malformed or too long"))
}

impl FileRules {
    /// Reads the keys of the kind at `path`, for which gh-aw's policy is `default`.
    pub fn read(
        path: &str,
        own: Map,
        default: Policy,
        settings: &Settings,
        unserved: &mut Unserved,
    ) -> yaml::Result<Self> {
        let mut excluded = globs(own.get("excluded-files"), blocking_texts, Glob::pathspec)?;
        if own.read("exclude-lock-yml", Node::boolean)?.unwrap_or(false) {
            excluded
                .push(Glob::pathspec(".github/workflows/*.lock.yml").expect("it is well formed"));
        }
        let path = format!("{path}.protected-files");
        let protection =
            own.read("protected-files", |node| Protection::read(&path, node, default, unserved))?;
        // For a workflow outside `.github`, these paths start at its own folder, not at the top.
        let recorded = settings.record.imports.keys().chain([&settings.record.file]);
        let recorded = recorded.filter(|_| settings.record.file.starts_with(GITHUB));
        Ok(Self {
            allowed: globs(own.get("allowed-files"), texts, Glob::new)?,
            excluded,
            protection: protection.or(settings.has_defaults.then(|| Protection::new(default))),
            recorded: recorded.cloned().collect(),
        })
    }

    pub fn policy(&self) -> Policy {
        self.protection.as_ref().map_or(Policy::Allowed, |it| it.policy)
    }

    /// For a kind that cannot carry out the policy that it was given.
    pub fn block_protected(&mut self) {
        self.protection.iter_mut().for_each(|it| it.policy = Policy::Blocked);
    }

    /// Whether changes to `path` are left out of a patch.
    pub fn is_excluded(&self, path: &str) -> bool {
        self.excluded.iter().any(|glob| glob.matches(path))
    }

    /// Refuses a path that may not be changed. Otherwise returns whether it is protected.
    /// `workflow` has every name that the workflow's file and its imports had in the workspace.
    pub fn check(&self, path: &str, workflow: &[String]) -> Result<bool> {
        let shown = excerpt(path);
        let mut untouchable =
            workflow.iter().chain(&self.recorded).map(String::as_str).chain(ACTIONS);
        if untouchable.any(|it| overlaps(it, path)) || (overlaps(GITHUB, path) && !self.opens(path))
        {
            bail!("{shown} is changed; a pull request may not touch .github/ or the workflow");
        }
        ensure!(!self.is_excluded(path), "{shown} is changed, and is among the `excluded-files`");
        ensure!(
            self.allowed.is_empty() || self.allowed.iter().any(|glob| glob.matches(path)),
            "{shown} is changed, and is not among the `allowed-files`: {}; undo that change",
            Glob::list(&self.allowed)
        );
        let is_protected = self.protection.as_ref().is_some_and(|it| it.covers(path));
        ensure!(
            !is_protected || self.policy() != Policy::Blocked,
            "{shown} is changed, and is among the `protected-files`; undo that change"
        );
        Ok(is_protected)
    }

    /// Whether the workflow itself names this file of `.github/`. `protected-files: allowed` alone
    /// is not enough: people write it to allow a manifest, and scripts for Actions live here too.
    fn opens(&self, path: &str) -> bool {
        let names = |glob: &Glob| glob.text.starts_with(GITHUB) && glob.matches(path);
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_action =
            ["action.yml", "action.yaml"].iter().any(|it| it.eq_ignore_ascii_case(name));
        let is_named = |it: &Protection| it.names(GITHUB, path) || self.allowed.iter().any(names);
        path.starts_with(GITHUB) && !is_action && self.protection.as_ref().is_some_and(is_named)
    }

    /// Sentences for the tool's description, the last without its full stop.
    pub fn describe(&self) -> String {
        let mut text = String::new();
        if !self.allowed.is_empty() {
            text += &format!("Only these files may change: {}. ", Glob::list(&self.allowed));
        }
        if !self.excluded.is_empty() {
            text += &format!("Changes to these are left out: {}. ", Glob::list(&self.excluded));
        }
        let outcome = match self.policy() {
            Policy::Allowed => None,
            Policy::Blocked => Some("is refused"),
            Policy::FallbackToIssue => Some("turns the proposal into an issue"),
            Policy::RequestReview => Some("is pointed out to reviewers"),
        };
        text.extend(outcome.map(|outcome| {
            format!(
                "A change to a protected file (a package manifest, a README, instructions for \
                 agents, a top-level dot folder) {outcome}. "
            )
        }));
        let is_named = self.allowed.iter().any(|glob| glob.text.starts_with(GITHUB));
        let is_open = self.protection.as_ref().is_some_and(|it| is_named || it.mentions(GITHUB));
        let closed = if is_open { ".github/workflows/, .github/actions/" } else { GITHUB };
        format!("{text}Changes to {closed} or the workflow are refused")
    }
}

/// Whether one path is the other, or is inside it. Case is ignored, as some file systems ignore it.
fn overlaps(one: &str, other: &str) -> bool {
    let [one, other] =
        [one, other].map(|path| format!("{}/", path.trim_end_matches('/').to_lowercase()));
    one.starts_with(&other) || other.starts_with(&one)
}
