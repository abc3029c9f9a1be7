//! `noop`, `missing-tool`, `missing-data` and `report-incomplete`: what the agent has to say about
//! its task. `apply` prints a report, and posts it only where the workflow asks for that.

mod subjects;

use std::any::Any;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::subjects::{
    INCOMPLETE, KINDS, MISSING_DATA, MISSING_TOOL, NOOP, REPORT_MISSING_DATA, REPORT_MISSING_TOOL,
};

use super::{Output, Post, Proposed, quoted};
use crate::outputs::heading::title_prefix;
use crate::outputs::marks::Marks;
use crate::outputs::proposal::{Content, Stamp, read_arguments};
use crate::outputs::reading::{Reading, texts};
use crate::outputs::rules::Rules;
use crate::outputs::tracking::Tracking;
use crate::outputs::wording::MAX_REPORT_CHARS;
use crate::outputs::writer::{Applied, Writer};
use crate::workflow::yaml::{self, Node};

/// What sets one kind of report apart.
struct Subject {
    /// gh-aw's name for it as the cause of a failure.
    name: &'static str,
    /// The end of the sentence "Reports …".
    what: &'static str,
    /// Each argument, and what it is called in the text.
    arguments: &'static [(&'static str, &'static str)],
    required: &'static [&'static str],
    title_prefix: &'static str,
    /// The key that asks for an issue, and whether gh-aw makes one unless told not to.
    issue: (&'static str, bool),
}

#[derive(Clone)]
struct Settings {
    subject: &'static Subject,
    is_failure: bool,
    tracking: Option<Tracking>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    body: String,
}

#[derive(Clone)]
pub struct Report {
    pub body: String,
    /// The cause of failure that it counts as, if any.
    pub failure: Option<&'static str>,
}

/// Those of one kind that go into one post, as gh-aw posts them, or else a single one.
pub struct Reports {
    pub all: Vec<Report>,
    settings: Settings,
    rules: Rules,
}

fn read(reading: &mut Reading, subject: &'static Subject) -> yaml::Result<Option<Box<dyn Output>>> {
    let (own, settings, (key, by_default)) = (reading.own, reading.settings, subject.issue);
    let is_written = reading.all.get(reading.path.rsplit('.').next().unwrap_or_default()).is_some();
    let has_issue =
        own.read(key, Node::boolean)?.unwrap_or(by_default && is_written && settings.has_defaults);
    let prefix = own.read("title-prefix", title_prefix)?.unwrap_or(subject.title_prefix.into());
    let tracking = Tracking {
        marks: Marks::of(settings).with_role(subject.name),
        title: format!("{} {:.200}", prefix.trim_end(), settings.name),
        labels: own.read("labels", texts)?.unwrap_or_default(),
    };
    let is_failure =
        own.read("report-as-failure", Node::boolean)?.unwrap_or(subject.name != NOOP.tool);
    Ok(Some(Box::new(Settings { subject, is_failure, tracking: has_issue.then_some(tracking) })))
}

impl Output for Settings {
    fn describe(&self) -> (String, Value) {
        let arguments = self.subject.arguments;
        let properties = arguments.iter().map(|(name, _)| (*name, json!({"type": "string"})));
        let (properties, required) = (Value::from_iter(properties), self.subject.required);
        let schema = json!({"type": "object", "properties": properties, "required": required});
        (self.subject.what.into(), schema)
    }

    fn is_report(&self) -> bool {
        true
    }

    fn propose(&self, arguments: Value, rules: &Rules) -> Result<Proposed> {
        let mut parts = Vec::new();
        for (name, label) in self.subject.arguments {
            let text: Option<String> =
                read_arguments(arguments[name].clone()).with_context(|| format!("`{name}`"))?;
            let text = text.filter(|text| !text.trim().is_empty());
            ensure!(
                text.is_some() || !self.subject.required.contains(name),
                "`{name}` is required"
            );
            parts.extend(text.map(|text| format!("**{label}:** {text}")));
        }
        ensure!(!parts.is_empty(), "the report is empty; give a `reason`");
        let written = parts.join("\n\n");
        let body = clean(&written, rules)?;
        let was_cleaned = body != written;
        Ok(Proposed { content: Content::new(Stored { body })?, was_cleaned, note: None })
    }

    fn check(&self, content: Content, rules: &Rules) -> Result<Box<dyn Post>> {
        let body = clean(&content.read::<Stored>()?.body, rules)?;
        let all = vec![Report { body, failure: self.is_failure.then_some(self.subject.name) }];
        Ok(Box::new(Reports { all, settings: self.clone(), rules: rules.clone() }))
    }
}

fn clean(body: &str, rules: &Rules) -> Result<String> {
    let (body, most) = (rules.body(body)?, MAX_REPORT_CHARS);
    ensure!(
        body.chars().count() <= most,
        "the report is longer than {most} characters; shorten it"
    );
    Ok(body)
}

impl Post for Reports {
    fn summary(&self) -> String {
        let issue = self.settings.tracking.as_ref().map(|it| format!(" in issue \"{}\"", it.title));
        format!("{} report{}", self.settings.subject.name, issue.unwrap_or_default())
    }

    fn details(&self) -> Vec<String> {
        self.all.iter().flat_map(|report| quoted(&report.body)).collect()
    }

    fn absorb(&mut self, later: &dyn Any) -> bool {
        let issue = |it: &Self| it.settings.tracking.as_ref().map(|_| it.summary());
        let shares_issue = |later: &&Self| issue(self).is_some() && issue(self) == issue(later);
        let Some(later) = later.downcast_ref::<Self>().filter(shares_issue) else { return false };
        self.all.extend_from_slice(&later.all);
        true
    }

    fn writes(&self, stamp: &Stamp) -> bool {
        let is_beside_others = self.settings.subject.name == NOOP.tool && stamp.run.len() > 1;
        self.settings.tracking.is_some() && !is_beside_others
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let Some(tracking) = &self.settings.tracking else { return Ok(Applied::Reported) };
        let body = self.rules.with_footer(&self.rules.reports(&self.all)?)?;
        Ok(tracking.add(writer, stamp, [body.as_str(); 2])?.into())
    }
}
