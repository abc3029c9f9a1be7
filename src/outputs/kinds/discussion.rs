//! `create-discussion`: a new discussion, or an issue where the repository has none.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post, Proposed, quoted};
use crate::github::Error;
use crate::outputs::discussions::{self, Expiry};
use crate::outputs::heading::{self, AllowedLabels, Heading, Text};
use crate::outputs::keys;
use crate::outputs::older::{self, Series};
use crate::outputs::proposal::{Content, Stamp, read_arguments};
use crate::outputs::reading::{Reading, text};
use crate::outputs::rules::Rules;
use crate::outputs::target::Sort;
use crate::outputs::writer::{Applied, Posted, Writer};
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section};

pub const KIND: Kind = Kind {
    key: "create-discussion",
    tool: "create_discussion",
    plural: "discussions",
    about: "the agent may propose new discussions",
    sections: &[&SECTION],
    max: 1,
    uses_event: false,
    read: |reading| Ok(Some(Box::new(Settings::read(reading)?))),
};

static SECTION: Section = Section {
    path: "safe-outputs.create-discussion",
    keys: &[
        keys::COMMON,
        keys::REPOS,
        keys::FOOTER,
        heading::KEYS,
        heading::ALLOWED_LABELS,
        older::KEYS,
        OWN,
    ],
};

const OWN: &[Key] = &[
    Key::served("category", "its category's name, slug or ID; without it the agent chooses"),
    Key::served("min-body-length", "the fewest characters in a body"),
    Key::served("close-older-discussions", "a new one closes this workflow's earlier ones"),
    Key::served("required-category", "only earlier ones of this category are closed"),
    Key::served("fallback-to-issue", "an issue is opened if no discussion can be"),
];

/// gh-aw's defaults.
const MIN_BODY_CHARS: u64 = 64;
const EXPIRY_HOURS: u32 = 7 * 24;

#[derive(Clone)]
struct Settings {
    heading: Heading,
    allowed_labels: AllowedLabels,
    series: Series,
    category: Option<String>,
    category_of_older: Option<String>,
    min_body_chars: usize,
    falls_back: bool,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    text: Text,
    #[serde(default)]
    labels: Vec<String>,
    category: Option<String>,
}

/// Here `stored` has the footer, and the workflow's labels and category too.
struct Discussion {
    settings: Settings,
    stored: Stored,
}

impl Settings {
    fn read(reading: &Reading) -> yaml::Result<Self> {
        let (own, has_defaults) = (reading.own, reading.settings.has_defaults);
        let mut series = Series::read(reading, Sort::Issue)?;
        // The role keeps an issue that stands in for a discussion apart from `create-issue`'s.
        series.marks.role = "discussion".into();
        series.closes_older = own.read("close-older-discussions", Node::boolean)?.unwrap_or(false);
        series.is_marked = true;
        if has_defaults && own.get("expires").is_none() {
            series.marks.hours = Some(EXPIRY_HOURS);
        }
        let name = |node: &Node| match node.scalar() {
            Some(Value::Number(number)) => Ok(number.to_string()),
            _ => text(node),
        };
        let least = own.read("min-body-length", |node| node.number(65_000))?;
        Ok(Self {
            heading: Heading::read(own)?,
            allowed_labels: AllowedLabels::read(reading)?,
            series,
            category: own.read("category", name)?,
            category_of_older: own.read("required-category", name)?,
            min_body_chars: least.or(has_defaults.then_some(MIN_BODY_CHARS)).unwrap_or(1) as usize,
            falls_back: own.read("fallback-to-issue", Node::boolean)?.unwrap_or(has_defaults),
        })
    }

    fn clean(&self, stored: Stored, rules: &Rules) -> Result<Stored> {
        let (text, least) = (self.heading.clean(&stored.text, rules)?, self.min_body_chars);
        ensure!(
            text.body.trim().chars().count() >= least,
            "`body` must have at least {least} characters"
        );
        rules.with_footer(&text.body)?;
        self.allowed_labels.check(&stored.labels, rules)?;
        let category = stored.category.filter(|name| self.category.is_none() && !name.is_empty());
        let category =
            category.map(|name| rules.title("", &name).context("`category`")).transpose()?;
        Ok(Stored { text, labels: stored.labels, category })
    }
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        let mut schema = Text::schema();
        schema["properties"]["body"]["minLength"] = self.min_body_chars.into();
        self.allowed_labels.describe(&mut schema);
        if self.category.is_none() {
            schema["properties"]["category"] =
                json!({"type": "string", "description": "Its name or slug"});
        }
        ("a new discussion".into(), schema)
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let labels = self.allowed_labels.of_argument(&arguments["labels"], rules)?;
        let category = read_arguments(arguments["category"].clone())?;
        let text = Text::of_arguments(arguments)?;
        let written = text.body.clone();
        let stored = self.clean(Stored { text, labels, category }, rules)?;
        let was_cleaned = stored.text.body != written;
        Ok(Proposed { content: Content::new(stored)?, was_cleaned, note: None })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let mut stored = self.clean(content.read()?, rules)?;
        stored.text.body = rules.with_footer(&stored.text.body)?;
        stored.labels.extend_from_slice(&self.heading.labels);
        stored.category = stored.category.or(self.category.clone());
        Ok(Box::new(Discussion { settings: self.clone(), stored }))
    }

    fn chore(&self) -> Option<Box<dyn Post>> {
        let issues = self.series.expiry()?;
        Some(Box::new(Expiry {
            marks: self.series.marks.clone(),
            issues: self.falls_back.then_some(issues),
        }))
    }
}

impl Post for Discussion {
    fn summary(&self) -> String {
        format!("discussion \"{}\"", self.settings.heading.title(&self.stored.text))
    }

    fn details(&self) -> Vec<String> {
        let Stored { text, labels, category } = &self.stored;
        let labels = labels.iter().map(|label| format!("label {}", label.escape_debug()));
        let category = category.iter().map(|name| format!("category {}", name.escape_debug()));
        quoted(&text.body)
            .chain(category)
            .chain(labels)
            .chain(self.settings.series.details())
            .collect()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let Self { settings, stored: Stored { text, labels, category } } = self;
        let (title, body) = (settings.heading.title(text), settings.series.mark(stamp, &text.body));
        let issues = writer.get("issues").query("state", "all").query("since", stamp.earliest()?);
        // Discussions may have been turned on since an earlier `apply` opened an issue.
        let is_issue = settings.falls_back && writer.find_ours(&issues, &body)?.is_some();
        if !is_issue {
            let new = discussions::New {
                title: &title,
                body: &body,
                labels,
                category: category.as_deref(),
            };
            match new.post_once(writer, stamp) {
                Ok(posted) => return self.close_older(writer, stamp, posted),
                Err(error) if settings.falls_back && is_refusal(&error) => {
                    tracing::warn!("an issue is opened in the place of a discussion: {error:#}");
                }
                Err(error) => return Err(error),
            }
        }
        let issue = json!({"title": title, "body": body, "labels": labels});
        let posted = writer.post_once(&issues, &body, |writer| Ok(writer.post("issues", issue)))?;
        settings.series.close_older(writer, stamp, &posted.item)?;
        Ok(posted.into())
    }
}

impl Discussion {
    fn close_older(&self, writer: &mut Writer, stamp: &Stamp, new: Posted) -> Result<Applied> {
        let Settings { series, category_of_older, .. } = &self.settings;
        if series.closes_older {
            discussions::close_older(
                writer,
                stamp,
                &new.item,
                &series.marks,
                category_of_older.as_deref(),
            )?;
        }
        Ok(new.into())
    }
}

/// Whether it is certain that no discussion was made, and that none can be.
fn is_refusal(error: &anyhow::Error) -> bool {
    error.is::<discussions::TurnedOff>()
        || matches!(error.downcast_ref(), Some(Error::Status { status, .. }) if *status == 403)
}
