//! `create-pull-request`: a pull request with the changes in the agent's workspace.
//!
//! This file reads the settings and checks a proposal. `open` pushes it and opens the pull request,
//! and `finish` adds what takes further requests.

mod branches;
mod finish;
mod keys;
mod open;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::branches::Branches;
use self::finish::Finish;
use self::open::PullRequest;
use super::changes::{Changes, IfEmpty};
use super::{Kind, Output, Post, Proposed, Start};
use crate::outputs::heading::{AllowedLabels, Heading, Text};
use crate::outputs::older::Series;
use crate::outputs::patch::{PROTECTED_FILES, Patch, Policy};
use crate::outputs::proposal::{Content, read_arguments};
use crate::outputs::reading::{Reading, texts};
use crate::outputs::rules::Rules;
use crate::outputs::target::Sort;
use crate::workflow::yaml::{self, Node};

/// The longest body that leaves room for Pinhole's notices above it.
const MAX_BODY_CHARS_WITH_NOTICES: usize = 60_000;

pub const KIND: Kind = Kind {
    key: "create-pull-request",
    tool: "create_pull_request",
    plural: "pull requests",
    about: "the agent may propose pull requests with the changes in its workspace",
    sections: &[&keys::SECTION, &PROTECTED_FILES],
    max: 1,
    uses_event: false,
    read,
};

struct Settings {
    changes: Changes,
    allowed_labels: AllowedLabels,
    form: Form,
}

/// What the workflow says of each pull request, beside the rules on its patch.
#[derive(Clone)]
struct Form {
    heading: Heading,
    branches: Branches,
    finish: Finish,
    series: Series,
    is_draft: bool,
    closes_issue: bool,
    falls_back: bool,
    fallback_labels: Vec<String>,
}

/// What the agent may choose, beside the text.
#[derive(Deserialize)]
struct Choices {
    branch: Option<String>,
    base: Option<String>,
    #[serde(default)]
    labels: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    body: String,
    title: String,
    patch: Patch,
    /// This and what follows are since version 3 of an export.
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<String>,
}

fn read(reading: &mut Reading) -> yaml::Result<Option<Box<dyn Output>>> {
    let (own, has_defaults) = (reading.own, reading.settings.has_defaults);
    let mut changes = Changes::read(reading, Policy::RequestReview)?;
    if own.read("allow-empty", Node::boolean)? == Some(true) {
        changes.if_empty = IfEmpty::Post;
    }
    let form = Form {
        heading: Heading::read(own)?,
        branches: Branches::read(reading)?,
        finish: Finish::read(reading)?,
        series: Series::read(reading, Sort::PullRequest)?,
        is_draft: own.read("draft", Node::boolean)?.unwrap_or(true),
        closes_issue: own.read("auto-close-issue", Node::boolean)?.unwrap_or(has_defaults),
        falls_back: own.read("fallback-as-issue", Node::boolean)?.unwrap_or(has_defaults),
        fallback_labels: own.read("fallback-labels", texts)?.unwrap_or_default(),
    };
    Ok(Some(Box::new(Settings { changes, allowed_labels: AllowedLabels::read(reading)?, form })))
}

impl Settings {
    fn checked(&self, stored: Stored, rules: &Rules) -> Result<PullRequest> {
        let (Stored { body, title, patch, branch, base, labels }, mut form) =
            (stored, self.form.clone());
        self.allowed_labels.check(&labels, rules)?;
        form.heading.labels.extend(labels);
        // As in gh-aw, a pull request in another repository does not expire.
        form.series.marks.hours.take_if(|_| rules.other_repo.is_some());
        let pull = PullRequest {
            text: form.heading.clean(&Text { body, title }, rules)?,
            name: form.branches.name(branch, rules)?,
            base: form.branches.base(base.as_deref(), &patch)?,
            changes: self.changes.check(patch, rules)?,
            form,
            rules: rules.clone(),
        };
        let has_notices = pull.form.falls_back || pull.changes.policy().is_some();
        ensure!(
            !has_notices || pull.text.body.chars().count() <= MAX_BODY_CHARS_WITH_NOTICES,
            "`body` is longer than {MAX_BODY_CHARS_WITH_NOTICES} characters; shorten it"
        );
        pull.body(&pull.text.body)?;
        Ok(pull)
    }
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        let (branches, mut schema) = (&self.form.branches, Text::schema());
        for (name, about) in
            [("branch", branches.describe_name()), ("base", branches.describe_base())]
        {
            if let Some(about) = about {
                schema["properties"][name] = json!({"type": "string", "description": about});
            }
        }
        self.allowed_labels.describe(&mut schema);
        let what = format!(
            "a {} with the workspace's files as they are now, committed or not. {}",
            self.form.noun(),
            self.changes.files.describe()
        );
        (what, schema)
    }

    fn begin(&mut self, run: &Start, _: &Rules) -> Result<()> {
        self.changes.begin(KIND.key, run, &|branch| self.form.branches.is_base(branch))
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let Choices { branch, base, labels } = read_arguments(arguments.clone())?;
        let labels = self.allowed_labels.of_argument(&labels, rules)?;
        let Text { body, title } = Text::of_arguments(arguments)?;
        let (written, patch) = (body.clone(), self.changes.take(rules)?);
        let pull = self.checked(
            Stored { body, title, patch, branch, base: base.clone(), labels: labels.clone() },
            rules,
        )?;
        let (note, Text { body, title }) = (Some(pull.changes.note()), pull.text);
        let was_cleaned = body != written;
        let base = base.filter(|_| self.form.branches.describe_base().is_some());
        let stored =
            Stored { body, title, patch: pull.changes.patch, branch: pull.name, base, labels };
        Ok(Proposed { content: Content::new(stored)?, was_cleaned, note })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        Ok(Box::new(self.checked(content.read()?, rules)?))
    }

    fn chore(&self) -> Option<Box<dyn Post>> {
        self.form.series.expiry()
    }
}

impl Form {
    fn noun(&self) -> &'static str {
        if self.is_draft { "draft pull request" } else { "pull request" }
    }
}
