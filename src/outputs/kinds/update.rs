//! `update-issue` and `update-pull-request`: a new title, body or state.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Kind, Output, Post, quoted};
use crate::github::Request;
use crate::outputs::items::{self, Action, Change, On, Operation, Rewrite, Seen, schema};
use crate::outputs::keys;
use crate::outputs::reading::{Reading, text};
use crate::outputs::rules::{MAX_TITLE_CHARS, Rules, body_schema};
use crate::outputs::target::Sort;
use crate::outputs::writer::Writer;
use crate::workflow::{Key, Section, yaml};

pub const ISSUE: Kind = Kind {
    key: "update-issue",
    tool: "update_issue",
    plural: "updates of issues",
    about: "the agent may propose to change an issue's body, title or state",
    sections: &[&OF_ISSUE],
    max: 1,
    uses_event: true,
    read: |reading| read(reading, Sort::Issue),
};

pub const PULL_REQUEST: Kind = Kind {
    key: "update-pull-request",
    tool: "update_pull_request",
    plural: "updates of pull requests",
    about: "the agent may propose to change a pull request's body or title",
    sections: &[&OF_PULL_REQUEST],
    max: 1,
    uses_event: true,
    read: |reading| read(reading, Sort::PullRequest),
};

static OF_ISSUE: Section = Section {
    path: "safe-outputs.update-issue",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, keys::FOOTER, items::OLD_PREFIX, BOTH, ISSUES],
};

static OF_PULL_REQUEST: Section = Section {
    path: "safe-outputs.update-pull-request",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, keys::FOOTER, BOTH, PULL_REQUESTS],
};

const BOTH: &[Key] = &[Key::served("operation", "where the text goes, if the agent does not say")];

const ISSUES: &[Key] = &[
    Key::served("body", "whether the body may change; by default only if nothing else may"),
    Key::served("title", "if present, the title may change"),
    Key::served("status", "if present, the issue may be closed or reopened"),
];

const PULL_REQUESTS: &[Key] = &[
    Key::served("body", "`false` keeps the body as it is"),
    Key::served("title", "`false` keeps the title as it is"),
    Key::served("required-author", "a pull request by anyone else is skipped"),
    Key::not_offered("update-branch", "the base is never merged into the branch"),
    Key::ignored("sync-stack", "no branch is updated"),
];

const STATES: [&str; 2] = ["open", "closed"];

struct Settings {
    /// The arguments that the agent may give, of `title`, `body` and `status`.
    fields: Vec<&'static str>,
    operation: Operation,
    author: Option<String>,
    /// The workflow's ID, which names its island.
    workflow: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    title: Option<String>,
    body: Option<String>,
    operation: Option<Operation>,
    #[serde(alias = "state")]
    status: Option<String>,
}

struct Update {
    title: Option<String>,
    body: Option<Rewrite>,
    state: Option<&'static str>,
    author: Option<String>,
}

fn read(reading: &mut Reading, sort: Sort) -> yaml::Result<Option<Box<dyn Output>>> {
    let (own, is_issue, mut fields) = (reading.own, sort == Sort::Issue, Vec::new());
    // A key without a value allows its field.
    let allows =
        |node: &yaml::Node| Ok(node.scalar().is_some_and(Value::is_null) || node.boolean()?);
    // gh-aw's reference says that only the fields of an issue that the workflow enables can change.
    let enables = |field| own.get(field).is_some_and(|node| !node.is_false());
    let has_body = !(is_issue && (enables("title") || enables("status")));
    for (field, default) in [("title", !is_issue), ("body", has_body), ("status", false)] {
        fields.extend(own.read(field, allows)?.unwrap_or(default).then_some(field));
    }
    let usual = if is_issue { Operation::Append } else { Operation::Replace };
    let operation = own.read("operation", |node| node.choice(&Operation::ALL))?.unwrap_or(usual);
    let (author, workflow) = (own.read("required-author", text)?, reading.settings.id.clone());
    let settings = Settings { fields, operation, author, workflow };
    let target = items::read_target(reading, sort)?;
    settings.open(reading, target, if is_issue { "issue_number" } else { "pull_request_number" })
}

impl Action for Settings {
    type Asked = Asked;

    fn describe(&self, item: &str) -> (String, Value) {
        let mut all = json!({
            "title": {"type": "string", "maxLength": MAX_TITLE_CHARS},
            "body": body_schema(),
            "status": {"type": "string", "enum": STATES},
        });
        let mut properties: Value = self.fields.iter().map(|&it| (it, all[it].take())).collect();
        if self.fields.contains(&"body") {
            let purpose = format!(
                "Where `body` goes; by default {}. The island is the part that this workflow keeps",
                self.operation.name()
            );
            let names = Operation::ALL.map(|(name, _)| name);
            properties["operation"] =
                json!({"type": "string", "enum": names, "description": purpose});
        }
        (format!("a change to {item}"), schema(properties, &[]))
    }

    fn check(&self, asked: &mut Asked, on: On, rules: &Rules) -> Result<Box<dyn Post>> {
        let given = [("title", &asked.title), ("body", &asked.body), ("status", &asked.status)];
        ensure!(given.iter().any(|(_, it)| it.is_some()), "give one of {:?}", self.fields);
        for (field, value) in given {
            let is_allowed = value.is_none() || self.fields.contains(&field);
            ensure!(is_allowed, "the workflow does not allow `{field}` to change");
        }
        asked.title = asked.title.as_ref().map(|title| rules.title("", title)).transpose()?;
        let mut body = None;
        if let Some(text) = &mut asked.body {
            items::clean(text, rules)?;
            let operation = asked.operation.unwrap_or(self.operation);
            body = Some(Rewrite::new(text, operation, &self.workflow, rules)?);
        }
        let state =
            asked.status.as_ref().map(|it| items::choose("status", it, &STATES)).transpose()?;
        Ok(on.change(Update {
            title: asked.title.clone(),
            body,
            state,
            author: self.author.clone(),
        }))
    }
}

impl Change for Update {
    fn summary(&self) -> String {
        "update of".into()
    }

    fn details(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.title.iter().map(|title| format!("title {title:?}")));
        lines.extend(self.state.map(|state| format!("state {state}")));
        if let Some(body) = &self.body {
            lines.push(format!("body, by {}:", body.operation.name()));
            lines.extend(quoted(&body.shown()));
        }
        lines
    }

    fn remaining(&self, seen: &mut Seen, writer: &mut Writer) -> Result<Vec<Request>> {
        if self.author.as_ref().is_some_and(|it| !items::is(&seen.item.user["login"], it)) {
            seen.left = Some("its author is not `required-author`".into());
            return Ok(Vec::new());
        }
        let mut members = Map::new();
        if let Some(title) = &self.title
            && seen.needs(seen.item.title == *title, &["renamed"], None)
        {
            members.insert("title".into(), title.as_str().into());
        }
        if let Some(state) = self.state
            && seen.needs(seen.item.state == state, &["closed", "reopened"], None)
        {
            members.insert("state".into(), state.into());
        }
        if let Some(body) = &self.body {
            members.extend(body.remaining(seen, writer)?.map(|body| ("body".into(), body.into())));
        }
        Ok(Vec::from_iter((!members.is_empty()).then(|| writer.patch(&seen.path, members.into()))))
    }
}
