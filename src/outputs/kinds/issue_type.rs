//! `set-issue-type`: gives an issue one of its organisation's types, or none.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Post};
use crate::github::Request;
use crate::outputs::items::{self, Action, Change, Names, On, Seen, schema};
use crate::outputs::keys;
use crate::outputs::rules::Rules;
use crate::outputs::target::{Sort, Target};
use crate::outputs::writer::Writer;
use crate::workflow::{Key, Section};

pub const KIND: Kind = Kind {
    key: "set-issue-type",
    tool: "set_issue_type",
    plural: "types of issues",
    about: "the agent may propose an issue's type",
    sections: &[&SECTION],
    max: 5,
    uses_event: true,
    read: |reading| {
        let target = Target::read(reading.own, Sort::Issue)?;
        Settings(Names::read(reading.own, &["allowed"])?).open(reading, target, "issue_number")
    },
};

static SECTION: Section = Section {
    path: "safe-outputs.set-issue-type",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, items::INTENT, OWN],
};

const OWN: &[Key] = &[
    Key::served("allowed", "the types that may be set; clearing is always allowed"),
    Key::unrelated("head-github-token", "this output writes to no branch"),
];
const EVENTS: [&str; 3] = ["issue_type_added", "issue_type_changed", "issue_type_removed"];

struct Settings(Names);

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    /// Empty to clear it.
    issue_type: String,
}

impl Action for Settings {
    type Asked = Asked;

    fn describe(&self, item: &str) -> (String, Value) {
        let arguments = schema(json!({"issue_type": self.0.schema()}), &["issue_type"]);
        (format!("a type, or \"\" for none, for {item}"), arguments)
    }

    fn check(&self, asked: &mut Asked, on: On, rules: &Rules) -> Result<Box<dyn Post>> {
        let mut names = Vec::from_iter(asked.name().map(str::to_owned));
        self.0.check(&mut names, 1, rules)?;
        asked.issue_type = names.concat();
        Ok(on.change(asked.clone()))
    }
}

impl Asked {
    fn name(&self) -> Option<&str> {
        Some(self.issue_type.as_str()).filter(|name| !name.is_empty())
    }

    /// Whether an issue's `type` is the one that is asked for.
    fn is(&self, present: &Value) -> bool {
        self.name().map_or(present.is_null(), |name| items::is(&present["name"], name))
    }
}

impl Change for Asked {
    fn summary(&self) -> String {
        format!("type {:?} for", self.issue_type)
    }

    fn remaining(&self, seen: &mut Seen, writer: &mut Writer) -> Result<Vec<Request>> {
        let is_needed = seen.needs(self.is(&seen.item.rest["type"]), &EVENTS, None);
        Ok(Vec::from_iter(
            is_needed.then(|| writer.patch(&seen.path, json!({"type": self.name()}))),
        ))
    }

    fn confirm(&self, issue: &Value) -> Result<()> {
        ensure!(
            self.is(&issue["type"]),
            "GitHub dropped the type, as it does without write access"
        );
        Ok(())
    }
}
