//! `create-issue`: a new issue.

mod duplicates;
mod family;
mod post;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post, Proposed};
use crate::outputs::heading::{self, AllowedLabels, Heading, Text};
use crate::outputs::journal::{Reference, TemporaryId};
use crate::outputs::keys;
use crate::outputs::older::{self, Series};
use crate::outputs::proposal::{Content, read_arguments};
use crate::outputs::reading::{Reading, texts};
use crate::outputs::rules::Rules;
use crate::outputs::target::Sort;
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section};

pub const KIND: Kind = Kind {
    key: "create-issue",
    tool: "create_issue",
    plural: "issues",
    about: "the agent may propose new issues",
    sections: &[&SECTION],
    max: 1,
    uses_event: false,
    read,
};

static SECTION: Section = Section {
    path: "safe-outputs.create-issue",
    keys: &[
        keys::COMMON,
        keys::REPOS,
        keys::FOOTER,
        keys::WORDING,
        heading::KEYS,
        heading::ALLOWED_LABELS,
        older::KEYS,
        &[
            Key::served("assignees", "who is assigned; `copilot` is GitHub's coding agent"),
            Key::served("close-older-issues", "closes up to 10 open issues of earlier runs"),
            Key::served("group", "each becomes a sub-issue of one parent for the workflow"),
            Key::served("group-by-day", "if the workflow opened an issue today, comments there"),
            Key::served("deduplicate-by-title", "skips a title within this many edits of another"),
            Key::served("require-temporary-id", "the agent must give each a temporary ID"),
            Key::ignored("allowed-fields", "the agent sets no field of an issue"),
            Key::ignored("max-issue-artifacts", "the agent attaches nothing"),
        ],
    ],
};

#[derive(Clone)]
struct Settings {
    heading: Heading,
    labels: AllowedLabels,
    assignees: Vec<String>,
    assigns_copilot: bool,
    series: Series,
    is_grouped: bool,
    is_daily: bool,
    /// The most edits by which a title differs from its duplicate.
    duplicates: Option<usize>,
    requires_id: bool,
    /// Whether the agent may put the issue below another.
    takes_parent: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Stored {
    body: String,
    title: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temporary_id: Option<TemporaryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<Reference>,
}

struct Issue {
    /// The heading has the agent's labels too.
    settings: Settings,
    rules: Rules,
    text: Text,
    temporary_id: Option<TemporaryId>,
    parent: Option<Reference>,
}

fn read(reading: &mut Reading) -> yaml::Result<Option<Box<dyn Output>>> {
    let own = reading.own;
    let is_on = |key| Ok(own.read(key, Node::boolean)?.unwrap_or(false));
    let assignees = own.read("assignees", texts)?.unwrap_or_default().into_iter();
    let (copilot, assignees): (Vec<_>, _) =
        assignees.partition(|it| it.eq_ignore_ascii_case("copilot"));
    let (mut series, is_daily) = (Series::read(reading, Sort::Issue)?, is_on("group-by-day")?);
    series.is_marked |= is_daily;
    Ok(Some(Box::new(Settings {
        heading: Heading::read(own)?,
        labels: AllowedLabels::read(reading)?,
        assignees,
        assigns_copilot: !copilot.is_empty(),
        series,
        is_grouped: is_on("group")?,
        is_daily,
        duplicates: own.read("deduplicate-by-title", duplicates::read)?.flatten(),
        requires_id: is_on("require-temporary-id")?,
        takes_parent: reading.settings.has_defaults,
    })))
}

impl Settings {
    fn clean(&self, stored: Stored, rules: &Rules) -> Result<Stored> {
        let written = Text { body: stored.body, title: stored.title };
        let Text { body, title } = self.heading.clean(&written, rules)?;
        rules.with_footer(&body)?;
        self.labels.check(&stored.labels, rules)?;
        ensure!(!self.requires_id || stored.temporary_id.is_some(), "`temporary_id` is required");
        ensure!(self.takes_parent || stored.parent.is_none(), "the workflow allows no `parent`");
        Ok(Stored { body, title, ..stored })
    }
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        let mut schema = Text::schema();
        self.labels.describe(&mut schema);
        let purpose =
            "A name such as #aw_plan, which later comments and issues can use for its number";
        schema["properties"]["temporary_id"] = json!({"type": "string", "pattern": "^#?aw_[A-Za-z0-9_]{3,12}$", "description": purpose});
        if self.requires_id {
            schema["required"] = json!(["title", "body", "temporary_id"]);
        }
        if self.takes_parent {
            let purpose = "The number or temporary ID of the issue that this is a sub-issue of";
            schema["properties"]["parent"] =
                json!({"type": ["integer", "string"], "description": purpose});
        }
        ("a new issue".into(), schema)
    }

    fn propose(&self, mut arguments: Value, rules: &Rules) -> Result<Proposed> {
        let labels = self.labels.of_argument(&arguments["labels"], rules)?;
        let temporary_id = read_arguments(arguments["temporary_id"].take())?;
        let parent =
            if self.takes_parent { read_arguments(arguments["parent"].take())? } else { None };
        let Text { body: written, title } = Text::of_arguments(arguments)?;
        let stored = Stored { body: written.clone(), title, labels, temporary_id, parent };
        let stored = self.clean(stored, rules)?;
        let was_cleaned = stored.body != written;
        Ok(Proposed { content: Content::new(stored)?, was_cleaned, note: None })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let Stored { body, title, mut labels, temporary_id, parent } =
            self.clean(content.read()?, rules)?;
        let (mut settings, text) = (self.clone(), Text { body, title });
        labels.retain(|label| !self.heading.labels.contains(label));
        settings.heading.labels.extend(labels);
        Ok(Box::new(Issue { settings, rules: rules.clone(), text, temporary_id, parent }))
    }

    fn chore(&self) -> Option<Box<dyn Post>> {
        self.series.expiry()
    }
}
