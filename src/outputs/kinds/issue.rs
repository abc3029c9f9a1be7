//! `create-issue`: a new issue.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Kind, Output, Post, Proposed, quoted};
use crate::outputs::heading::{self, Heading, Text};
use crate::outputs::keys;
use crate::outputs::proposal::{Content, Stamp};
use crate::outputs::rules::Rules;
use crate::outputs::writer::{Applied, Writer};
use crate::workflow::Section;

pub const KIND: Kind = Kind {
    key: "create-issue",
    tool: "create_issue",
    plural: "issues",
    about: "the agent may propose new issues",
    sections: &[&SECTION],
    max: 1,
    uses_event: false,
    read: |reading| Ok(Some(Box::new(Settings(Heading::read(reading.own)?)))),
};

static SECTION: Section = Section {
    path: "safe-outputs.create-issue",
    keys: &[keys::COMMON, keys::REPOS, heading::KEYS],
};

struct Settings(Heading);

struct Issue {
    heading: Heading,
    text: Text,
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        ("a new issue".into(), Text::schema())
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let written = Text::of_arguments(arguments)?;
        let text = self.0.clean(&written, rules)?;
        let was_cleaned = text.body != written.body;
        Ok(Proposed { content: Content::new(text)?, was_cleaned, note: None })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let text = self.0.clean(&content.read()?, rules)?;
        Ok(Box::new(Issue { heading: self.0.clone(), text }))
    }
}

impl Post for Issue {
    fn summary(&self) -> String {
        format!("issue \"{}\"", self.heading.title(&self.text))
    }

    fn details(&self) -> Vec<String> {
        quoted(&self.text.body).chain(self.heading.details()).collect()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let (title, body) = (self.heading.title(&self.text), stamp.mark(&self.text.body));
        let list = writer.get("issues").query("state", "all").query("since", stamp.earliest()?);
        let issue = json!({"title": title, "body": body, "labels": self.heading.labels});
        let applied = writer.post_once(&list, &body, |writer| Ok(writer.post("issues", issue)))?;
        if applied.item.labels.is_some() && !applied.item.has_labels(&self.heading.labels) {
            let url = &applied.item.html_url;
            tracing::warn!("{url} lacks a label; GitHub drops them without write access");
        }
        Ok(applied.into())
    }
}
