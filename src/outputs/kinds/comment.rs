//! `add-comment`: a comment on an issue or a pull request.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post, Proposed, Start, quoted};
use crate::outputs::hiding::{self, Hiding};
use crate::outputs::items::number_schema;
use crate::outputs::journal::Reference;
use crate::outputs::keys;
use crate::outputs::marks::Marks;
use crate::outputs::proposal::{Content, Stamp, read_arguments};
use crate::outputs::reading::{Reading, count};
use crate::outputs::rules::{Rules, body_schema};
use crate::outputs::target::{Number, Sort, Target};
use crate::outputs::writer::{Applied, Writer};
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section};

pub const KIND: Kind = Kind {
    key: "add-comment",
    tool: "add_comment",
    plural: "comments",
    about: "the agent may propose comments on issues and pull requests",
    sections: &[&SECTION, &hiding::SECTION],
    max: 1,
    uses_event: true,
    read,
};

static SECTION: Section = Section {
    path: "safe-outputs.add-comment",
    keys: &[
        keys::COMMON,
        keys::REPOS,
        keys::TARGET,
        keys::FOOTER,
        keys::WORDING,
        &[
            Key::served("issues", "false allows no comment on an issue"),
            Key::served("pull-requests", "false allows no comment on a pull request"),
            Key::served("hide-older-comments", "the workflow's earlier comments there are hidden"),
            Key::served("hide-older-comments-match", "as `hide-older-comments.match`"),
            Key::served("allowed-reasons", "without `outdated` among these, none is hidden"),
            Key::served("max-links", "the most URLs in a comment"),
            Key::not_offered("discussions", "Pinhole does not comment on discussions"),
            Key::not_offered("allows-comment-ids", "the agent edits no comment"),
            Key::closes("discussion", "Pinhole does not comment on discussions"),
            Key::closes("replace-older-comments", "the agent edits no comment"),
        ],
    ],
};

/// gh-aw's default.
const MAX_LINKS: usize = 50;

#[derive(Clone)]
struct Settings {
    target: Target,
    marks: Marks,
    hiding: Option<Hiding>,
    max_links: Option<usize>,
    has_defaults: bool,
}

#[derive(Deserialize)]
struct Arguments {
    body: String,
    #[serde(alias = "issue_number", alias = "pr_number", alias = "pull_request_number")]
    item_number: Option<Reference>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Stored {
    body: String,
    /// What it is on, if the agent said.
    #[serde(skip_serializing_if = "Option::is_none")]
    item_number: Option<Reference>,
}

struct Comment {
    settings: Settings,
    rules: Rules,
    body: String,
    /// `None` if the run is for no item, as on a schedule.
    item: Option<Reference>,
}

fn read(reading: &mut Reading) -> yaml::Result<Option<Box<dyn Output>>> {
    let (own, has_defaults) = (reading.own, reading.settings.has_defaults);
    let sort = match (own.read("issues", Node::boolean)?, own.read("pull-requests", Node::boolean)?)
    {
        (Some(false), Some(false)) => {
            reading.close("issues", "with `pull-requests` false too, only discussions are left");
            return Ok(None);
        }
        (Some(false), _) => Sort::PullRequest,
        (_, Some(false)) => Sort::Issue,
        _ => Sort::Either,
    };
    Ok(Some(Box::new(Settings {
        target: Target::read(own, sort)?,
        marks: Marks::of(reading.settings),
        hiding: Hiding::read(reading)?,
        max_links: own.read("max-links", count)?.or(has_defaults.then_some(MAX_LINKS)),
        has_defaults,
    })))
}

impl Settings {
    fn clean(&self, body: &str, rules: &Rules) -> Result<String> {
        let body = rules.body(body)?;
        ensure!(!body.trim().is_empty(), "nothing is left of `body` once it is cleaned");
        let (links, most) = (body.matches("://").count(), self.max_links.unwrap_or(usize::MAX));
        ensure!(links <= most, "`body` has {links} URLs, and the workflow allows {most}");
        rules.with_footer(&body).map(|_| body)
    }

    fn item(&self, asked: Option<&Reference>, rules: &Rules) -> Result<Option<Reference>> {
        let number = match asked {
            Some(Reference::Temporary(_)) => {
                ensure!(self.target.is_any(), "the workflow's `target` allows no new issue");
                return Ok(asked.cloned());
            }
            Some(Reference::Number(Number(number))) => Some(*number),
            None => None,
        };
        Ok(self.target.item(number, rules)?.map(|number| Reference::Number(Number(number))))
    }
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        // A CMD may depend on the schema, so only the engine is told that a temporary ID fits.
        let plain = json!({"type": "integer", "minimum": 1});
        let number = if self.has_defaults { number_schema() } else { plain };
        let properties = json!({"body": body_schema(), "item_number": number});
        let schema = json!({"type": "object", "properties": properties, "required": ["body"]});
        (format!("a comment on {}", self.target.describe("item_number")), schema)
    }

    fn begin(&mut self, _: &Start, rules: &Rules) -> Result<()> {
        self.target.warn(&format!("safe-outputs.{}", KIND.key), rules);
        Ok(())
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let Arguments { body: written, item_number } = read_arguments(arguments)?;
        let body = self.clean(&written, rules)?;
        self.item(item_number.as_ref(), rules)?;
        let was_cleaned = body != written;
        Ok(Proposed {
            content: Content::new(Stored { body, item_number })?,
            was_cleaned,
            note: None,
        })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let Stored { body, item_number } = content.read()?;
        let (body, item) = (self.clean(&body, rules)?, self.item(item_number.as_ref(), rules)?);
        // One workflow of gh-aw's often runs both for an item and on a schedule.
        if item.is_none() && (!self.has_defaults || rules.event.is_null()) {
            self.target.require(None, rules)?;
        }
        Ok(Box::new(Comment { settings: self.clone(), rules: rules.clone(), body, item }))
    }
}

impl Post for Comment {
    fn summary(&self) -> String {
        self.item.as_ref().map_or_else(|| "comment".into(), |item| format!("comment on {item}"))
    }

    fn details(&self) -> Vec<String> {
        let hiding = self.settings.hiding.iter().map(|_| "hides older ones".into());
        quoted(&self.rules.with_footer(&self.body).unwrap_or_default()).chain(hiding).collect()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let Settings { target, marks, hiding, has_defaults, .. } = &self.settings;
        let Some(item) = &self.item else {
            return Ok(Applied::Skipped("the run is for no issue or pull request".into()));
        };
        let item = writer.journal.number(item, &writer.repo)?;
        if let Some(why) = target.obstacle(writer, item)? {
            return Ok(Applied::Skipped(why));
        }
        let body = self.rules.as_posted(&self.body, writer)?;
        let is_marked = *has_defaults || hiding.is_some();
        let body = if is_marked { marks.mark(stamp, &body) } else { stamp.mark(&body) };
        let posted = writer.comment_once(item, stamp, &body)?;
        if let Some(hiding) = hiding {
            hiding.hide(writer, stamp, item, &posted.item)?;
        }
        Ok(posted.into())
    }
}
