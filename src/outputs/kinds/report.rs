//! `noop`, `missing-tool`, `missing-data` and `report-incomplete`: what the agent has to say about
//! its task. `apply` prints a report, and posts it only where the workflow asks for that.

use std::any::Any;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post, Proposed, quoted};
use crate::outputs::allowed::MAX_PROPOSALS;
use crate::outputs::heading::title_prefix;
use crate::outputs::keys;
use crate::outputs::marks::Marks;
use crate::outputs::proposal::{Content, Stamp, read_arguments};
use crate::outputs::reading::{Reading, texts};
use crate::outputs::rules::Rules;
use crate::outputs::tracking::Tracking;
use crate::outputs::wording::MAX_REPORT_CHARS;
use crate::outputs::writer::{Applied, Writer};
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section};

/// gh-aw has two names for two of them.
pub const KINDS: [&Kind; 6] =
    [&NOOP, &MISSING_TOOL, &REPORT_MISSING_TOOL, &MISSING_DATA, &REPORT_MISSING_DATA, &INCOMPLETE];

pub const NOOP: Kind = Kind {
    key: "noop",
    tool: "noop",
    plural: "reports that nothing needs doing",
    about: "the agent may report that nothing needs doing",
    sections: &[&Section { path: "safe-outputs.noop", keys: &[keys::COMMON, NOOP_KEYS] }],
    max: 1,
    uses_event: false,
    read: |reading| read(reading, &NOTHING_TO_DO),
};

pub const MISSING_TOOL: Kind = Kind {
    key: "missing-tool",
    tool: "missing_tool",
    plural: "reports of a missing tool",
    about: "the agent may report a tool that it lacks",
    sections: &[&Section { path: "safe-outputs.missing-tool", keys: MISSING_KEYS }],
    max: MAX_PROPOSALS,
    uses_event: false,
    read: |reading| read(reading, &TOOL),
};

pub const REPORT_MISSING_TOOL: Kind = Kind {
    key: "report-missing-tool",
    tool: "report_missing_tool",
    about: "another name for `missing-tool`",
    sections: &[&Section { path: "safe-outputs.report-missing-tool", keys: MISSING_KEYS }],
    ..MISSING_TOOL
};

pub const MISSING_DATA: Kind = Kind {
    key: "missing-data",
    tool: "missing_data",
    plural: "reports of missing data",
    about: "the agent may report data that it lacks",
    sections: &[&Section { path: "safe-outputs.missing-data", keys: MISSING_KEYS }],
    read: |reading| read(reading, &DATA),
    ..MISSING_TOOL
};

pub const REPORT_MISSING_DATA: Kind = Kind {
    key: "report-missing-data",
    tool: "report_missing_data",
    about: "another name for `missing-data`",
    sections: &[&Section { path: "safe-outputs.report-missing-data", keys: MISSING_KEYS }],
    ..MISSING_DATA
};

pub const INCOMPLETE: Kind = Kind {
    key: "report-incomplete",
    tool: "report_incomplete",
    plural: "reports of unfinished work",
    about: "the agent may report that it could not finish",
    sections: &[&Section {
        path: "safe-outputs.report-incomplete",
        keys: &[keys::COMMON, ISSUE_KEYS],
    }],
    max: 5,
    uses_event: false,
    read: |reading| read(reading, &UNFINISHED),
};

const NOOP_KEYS: &[Key] =
    &[Key::served("report-as-issue", "a run with no other output is noted in an issue")];
const ISSUE_KEYS: &[Key] = &[
    Key::served("create-issue", "the reports are gathered in an issue"),
    Key::served("title-prefix", "what that issue's title starts with"),
    Key::served("labels", "the labels of that issue"),
];
const MISSING_KEYS: &[&[Key]] = &[
    keys::COMMON,
    ISSUE_KEYS,
    &[Key::served("report-as-failure", "whether a report counts for `report-failure-as-issue`")],
];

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

const NOTHING_TO_DO: Subject = Subject {
    name: "noop",
    what: "that the task needs no write to GitHub, and why. Call it if you propose nothing else",
    arguments: &[("message", "Nothing to do")],
    required: &["message"],
    title_prefix: "[aw] No-op runs of",
    issue: ("report-as-issue", true),
};
const TOOL: Subject = Subject {
    name: "missing_tool",
    what: "a tool or a permission that the task needs and you lack",
    arguments: &[("reason", "A tool is missing"), ("tool", "Tool"), ("alternatives", "Instead")],
    required: &["reason"],
    title_prefix: "[missing tool]",
    issue: ("create-issue", false),
};
const DATA: Subject = Subject {
    name: "missing_data",
    what: "data that the task needs and you lack. Call it rather than guess",
    arguments: &[
        ("reason", "Data is missing"),
        ("data_type", "Data"),
        ("context", "Context"),
        ("alternatives", "Instead"),
    ],
    required: &[],
    title_prefix: "[missing data]",
    issue: ("create-issue", false),
};
const UNFINISHED: Subject = Subject {
    name: "report_incomplete",
    what: "that a fault kept you from finishing the task",
    arguments: &[("reason", "Not finished"), ("details", "Details")],
    required: &["reason"],
    title_prefix: "[incomplete]",
    issue: ("create-issue", true),
};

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
