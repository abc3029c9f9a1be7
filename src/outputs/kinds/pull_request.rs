//! `create-pull-request`: a draft pull request with the changes in the agent's workspace.

use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post, Proposed, Start, quoted};
use crate::github::{Comparison, Error, Repository, is_ref_name};
use crate::outputs::heading::{self, Heading, Text};
use crate::outputs::keys;
use crate::outputs::patch::{Patch, PatchLimits, Remote, Workspace};
use crate::outputs::proposal::{Content, Stamp};
use crate::outputs::reading::Reading;
use crate::outputs::rules::Rules;
use crate::outputs::writer::{Applied, Writer};
use crate::store::TempFolder;
use crate::workflow::{Key, Section, yaml};

const DEFAULT_PATCH_BYTES: usize = 1 << 20;

pub const KIND: Kind = Kind {
    key: "create-pull-request",
    tool: "create_pull_request",
    plural: "pull requests",
    about: "the agent may propose pull requests with the changes in its workspace",
    sections: &[&SECTION],
    max: 1,
    uses_event: false,
    read,
};

static SECTION: Section = Section {
    path: "safe-outputs.create-pull-request",
    keys: &[
        keys::COMMON,
        heading::KEYS,
        &[
            Key::served("base-branch", "the branch that it is against"),
            Key::served("max-patch-size", "the largest patch, in KiB"),
            Key::served("max-patch-files", "the most files in a patch"),
        ],
    ],
};

struct Settings {
    heading: Heading,
    base_branch: Option<String>,
    limits: PatchLimits,
    /// Present once a run has begun.
    workspace: Option<Workspace>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    body: String,
    title: String,
    patch: Patch,
}

struct PullRequest {
    heading: Heading,
    base_branch: Option<String>,
    text: Text,
    patch: Patch,
    /// What the patch changes.
    paths: Vec<String>,
    rules: Rules,
}

fn read(reading: &mut Reading) -> yaml::Result<Option<Box<dyn Output>>> {
    let (own, all) = (reading.own, reading.all);
    let limit = |key| -> yaml::Result<_> {
        own.get(key).or(all.get(key)).map(|node| Ok(node.number(1 << 20)? as usize)).transpose()
    };
    let bytes = limit("max-patch-size")?.map_or(DEFAULT_PATCH_BYTES, |kibibytes| kibibytes << 10);
    let files = limit("max-patch-files")?;
    Ok(Some(Box::new(Settings {
        heading: Heading::read(own)?,
        base_branch: own.read("base-branch", |node| Ok(node.text()?.to_owned()))?,
        limits: PatchLimits { bytes, files },
        workspace: None,
    })))
}

impl Settings {
    /// Returns the paths that the patch touches.
    fn check_patch(&self, patch: &Patch, rules: &Rules) -> Result<Vec<String>> {
        ensure!(
            self.base_branch.as_deref().is_none_or(is_ref_name),
            "`base-branch` is not a branch"
        );
        let paths = patch.check(self.limits)?;
        // A secret is refused, not masked: masking would leave code that the agent did not write.
        let added = patch.diff.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"+"));
        let mut new = added.chain(paths.iter().map(String::as_bytes));
        ensure!(
            new.all(|text| rules.count_secrets(text) == 0),
            "the changes hold a secret; remove it"
        );
        Ok(paths)
    }
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        let what = "a draft pull request with the workspace's files as they are now, committed or \
                    not. Changes to .github/ or the workflow are refused";
        (what.into(), Text::schema())
    }

    fn begin(&mut self, run: &Start, _: &Rules) -> Result<()> {
        let private = TempFolder::for_checkout(run.state)?;
        let workspace = Workspace::record(run.workspace, run.workflow_file, self.limits, private);
        self.workspace = Some(workspace.context(
            "`create-pull-request` needs the current directory to be the top of an ordinary git \
             clone, or of a linked worktree",
        )?);
        Ok(())
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let written = Text::of_arguments(arguments)?;
        let Text { body, title } = self.heading.clean(&written, rules)?;
        let workspace = self.workspace.as_ref().context("the run has not begun")?;
        let patch = workspace
            .changes(self.limits, &rules.branches, &|content| rules.count_secrets(content))?;
        let note = Some(format!("Files changed: {}.", self.check_patch(&patch, rules)?.len()));
        let was_cleaned = body != written.body;
        Ok(Proposed { content: Content::new(Stored { body, title, patch })?, was_cleaned, note })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let Stored { body, title, patch } = content.read()?;
        Ok(Box::new(PullRequest {
            heading: self.heading.clone(),
            base_branch: self.base_branch.clone(),
            text: self.heading.clean(&Text { body, title }, rules)?,
            paths: self.check_patch(&patch, rules)?,
            patch,
            rules: rules.clone(),
        }))
    }
}

impl Post for PullRequest {
    fn summary(&self) -> String {
        format!("draft pull request \"{}\"", self.heading.title(&self.text))
    }

    fn details(&self) -> Vec<String> {
        let files = self.paths.iter().map(|path| format!("file {}", path.escape_debug()));
        let text = quoted(&self.text.body).chain(self.heading.details());
        text.chain(files).chain(self.patch.lines().map(|line| format!("┆ {line}"))).collect()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let (title, body) = (self.heading.title(&self.text), stamp.mark(&self.text.body));
        let branch = format!("pinhole/{}", stamp.id);
        let head = format!("{}:{branch}", writer.repo.owner());
        let list = writer.get("pulls").query("state", "all").query("head", head);
        let applied = writer.post_once(&list, &body, |writer| {
            let base = self.push(writer, &branch, &title)?;
            let pull =
                json!({"title": title, "body": body, "head": branch, "base": base, "draft": true});
            Ok(writer.post("pulls", pull))
        })?;

        // Labels take a second request, which a crash may have prevented on an earlier attempt.
        let (item, labels) = (&applied.item, &self.heading.labels);
        if !item.has_labels(labels) {
            let path = format!("issues/{}/labels", item.number.ok_or(Error::Garbled)?);
            let request = writer.post(&path, json!({"labels": labels}));
            let sent = writer.github.send::<IgnoredAny>(&request);
            sent.with_context(|| format!("{} is open, but has no labels", item.html_url))?;
        }
        Ok(applied.into())
    }
}

impl PullRequest {
    /// Pushes one commit to `branch`, and returns the branch that the pull request is against. That
    /// must hold the commit's parent, or it would carry commits that nothing here has checked.
    fn push(&self, writer: &mut Writer, branch: &str, message: &str) -> Result<String> {
        let remote = Remote::new(&writer.github.client, &writer.repo)?;
        let mut obstacle = None;
        for (parent, base) in self.patch.bases() {
            let base = match self.base_branch.as_deref().or(base) {
                Some(base) => base.to_owned(),
                None => writer.github.send::<Repository>(&writer.get(""))?.value.default_branch,
            };
            if !holds(writer, &base, parent)? {
                obstacle.get_or_insert(format!(
                    "the run began at commit {parent}, which branch {base} of {} does not hold; \
                     push it there",
                    writer.repo
                ));
            } else if let Some(tree) = remote.apply(&self.patch, parent)? {
                remote.check(&self.patch, parent, &tree, &|it| self.rules.count_secrets(it))?;
                remote.push(parent, &tree, branch, message)?;
                return Ok(base);
            } else {
                obstacle = Some(format!(
                    "the changes were made on a merge commit, and do not fit branch {base} alone; \
                     run the agent on a checkout of that branch"
                ));
            }
        }
        bail!(obstacle.unwrap_or_default())
    }
}

fn holds(writer: &mut Writer, branch: &str, commit: &str) -> Result<bool> {
    match writer.github.send(&Comparison::request(&writer.repo, branch, commit)) {
        Err(error) if error.downcast_ref().is_some_and(Error::is_not_found) => Ok(false),
        comparison => Ok(Comparison::is_on_branch(&comparison?.value)),
    }
}
