//! `push-to-pull-request-branch`: one more commit on the branch of a pull request.
//!
//! This file reads the settings and checks a proposal. `pull` checks the pull request, and
//! `send` pushes.

mod pull;
mod send;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::send::Push;
use super::changes::{self, Changes, Checked};
use super::{Kind, Output, Post, Proposed, Start};
use crate::outputs::patch::{PROTECTED_FILES, Patch, Policy};
use crate::outputs::proposal::{Content, read_arguments};
use crate::outputs::reading::{Reading, texts};
use crate::outputs::rules::{MAX_TITLE_CHARS, Rules};
use crate::outputs::target::{Number, Sort, Target};
use crate::outputs::{heading, items, keys};
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section};

pub const KIND: Kind = Kind {
    key: "push-to-pull-request-branch",
    tool: "push_to_pull_request_branch",
    plural: "pushes to pull requests",
    about: "the agent may propose a commit for the branch of a pull request",
    sections: &[&SECTION, &PROTECTED_FILES],
    max: 1,
    uses_event: true,
    read,
};

static SECTION: Section = Section {
    path: "safe-outputs.push-to-pull-request-branch",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, changes::KEYS, items::OLD_PREFIX, OWN],
};

const OWN: &[Key] = &[
    Key::served("labels", "the older name of `required-labels`"),
    Key::served("commit-title-suffix", "what the commit's subject ends with"),
    Key::served("fallback-as-pull-request", "changes that conflict become a pull request"),
    Key::served("ignore-missing-branch-failure", "a branch that is gone is no failure"),
    Key::served("check-branch-protection", "only `true`: no protected branch is pushed to"),
    Key::unrelated("base-branch", "it tells gh-aw where a patch starts, which `HEAD` shows here"),
    Key::ignored("allow-merged-base-baseline", "no merge is pushed"),
    Key::closes("branch", "only a pull request's own branch is pushed to"),
];

struct Settings {
    changes: Changes,
    manner: Manner,
}

/// What the workflow says of each push, beside the rules on its patch.
#[derive(Clone)]
struct Manner {
    target: Target,
    suffix: String,
    falls_back: bool,
    ignores_missing_branch: bool,
}

/// Other arguments are ignored, since gh-aw's tool takes more.
#[derive(Deserialize)]
struct Arguments {
    message: String,
    pull_request_number: Option<Number>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    /// The commit's subject, without the workflow's suffix.
    title: String,
    item: Option<u64>,
    patch: Patch,
}

fn read(reading: &mut Reading) -> yaml::Result<Option<Box<dyn Output>>> {
    let (own, has_defaults) = (reading.own, reading.settings.has_defaults);
    let mut changes = Changes::read(reading, Policy::Blocked)?;
    if changes.files.policy() == Policy::RequestReview {
        reading.close("protected-files", "a push cannot wait for a review, so it takes `blocked`");
        changes.files.block_protected();
    }
    if own.read("check-branch-protection", Node::boolean)? == Some(false) {
        reading.close("check-branch-protection", "no protected branch is pushed to");
    }
    let mut target = items::read_target(reading, Sort::PullRequest)?;
    target.required_labels.extend(own.read("labels", texts)?.unwrap_or_default());
    let manner = Manner {
        target,
        suffix: own.read("commit-title-suffix", suffix)?.unwrap_or_default(),
        falls_back: own.read("fallback-as-pull-request", Node::boolean)?.unwrap_or(has_defaults),
        ignores_missing_branch: own
            .read("ignore-missing-branch-failure", Node::boolean)?
            .unwrap_or(false),
    };
    Ok(Some(Box::new(Settings { changes, manner })))
}

/// Cleaned as a title's prefix is, since an expression can put a stranger's text into it.
fn suffix(node: &Node) -> yaml::Result<String> {
    let is_apart = node.text().is_ok_and(|text| text.starts_with(' '));
    Ok(format!("{}{}", if is_apart { " " } else { "" }, heading::title_prefix(node)?.trim()))
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        let what = format!(
            "a commit on the branch of {}, with the workspace's files as they are now, committed \
             or not. Check out that branch first, and merge nothing into it. A later proposal \
             for the same branch takes in the earlier ones, so leave their changes in place. {}",
            self.manner.target.describe("pull_request_number"),
            self.changes.files.describe()
        );
        let about =
            format!("Its first line, of up to {MAX_TITLE_CHARS} characters, is the commit's");
        let properties = json!({
            "message": {"type": "string", "description": about},
            "pull_request_number": {"type": "integer", "minimum": 1},
        });
        (what, json!({"type": "object", "properties": properties, "required": ["message"]}))
    }

    fn begin(&mut self, run: &Start, rules: &Rules) -> Result<()> {
        self.manner.target.warn(&format!("safe-outputs.{}", KIND.key), rules);
        self.changes.begin(KIND.key, run, &|_| true)
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let Arguments { message, pull_request_number } = read_arguments(arguments)?;
        let item = self.manner.target.item(pull_request_number.map(|it| it.0), rules)?;
        // A commit's message is no Markdown: a keyword closes an issue even inside a code fence.
        let title = rules.title("", message.trim().lines().next().unwrap_or_default())?;
        let checked = self.changes.check(self.changes.take(rules)?, rules)?;
        let start = checked.patch.branch.as_deref().unwrap_or(&checked.patch.commit);
        let note = Some(format!("{} The changes start at {start}.", checked.note()));
        let Checked { patch, .. } = checked;
        Ok(Proposed {
            content: Content::new(Stored { title, item, patch })?,
            was_cleaned: false,
            note,
        })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let Stored { title, item, patch } = content.read()?;
        Ok(Box::new(Push {
            number: self.manner.target.require(item, rules)?,
            titles: vec![rules.title("", &title)?],
            changes: self.changes.check(patch, rules)?,
            manner: self.manner.clone(),
            rules: rules.clone(),
        }))
    }
}

#[test]
fn a_suffix_from_an_expression_is_cleaned() {
    let node = yaml::parse("a: b").unwrap().with_result(&json!(" for\nFixes #1"));
    assert_eq!(suffix(&node).unwrap(), " for Fixes issue #1");
}
