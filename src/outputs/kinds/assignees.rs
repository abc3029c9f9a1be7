//! `assign-to-user` and `unassign-from-user`.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Output, Post};
use crate::github::Request;
use crate::outputs::items::{self, Action, Change, Names, On, Seen, schema};
use crate::outputs::keys;
use crate::outputs::reading::Reading;
use crate::outputs::rules::Rules;
use crate::outputs::target::{Sort, Target};
use crate::outputs::writer::Writer;
use crate::workflow::{Key, Section, yaml};

pub const ASSIGN: Kind = Kind {
    key: "assign-to-user",
    tool: "assign_to_user",
    plural: "assignments",
    about: "the agent may propose people to assign",
    sections: &[&ASSIGNING],
    max: 1,
    uses_event: true,
    read: |reading| read(reading, true),
};

pub const UNASSIGN: Kind = Kind {
    key: "unassign-from-user",
    tool: "unassign_from_user",
    plural: "removals of assignees",
    about: "the agent may propose to remove assignees",
    sections: &[&UNASSIGNING],
    max: 1,
    uses_event: true,
    read: |reading| read(reading, false),
};

static ASSIGNING: Section = Section {
    path: "safe-outputs.assign-to-user",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, items::INTENT, BOTH, ONLY_ASSIGNING],
};

static UNASSIGNING: Section = Section {
    path: "safe-outputs.unassign-from-user",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, BOTH],
};

const BOTH: &[Key] = &[
    Key::served("allowed", "the logins that may be named"),
    Key::served("blocked", "logins or patterns that may never be named"),
];

const ONLY_ASSIGNING: &[Key] =
    &[Key::not_offered("unassign-first", "those who are assigned already stay so")];

struct Settings {
    names: Names,
    most: usize,
    is_added: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    #[serde(default)]
    assignees: Vec<String>,
    assignee: Option<String>,
}

struct Assignees {
    logins: Vec<String>,
    is_added: bool,
}

fn read(reading: &mut Reading, is_added: bool) -> yaml::Result<Option<Box<dyn Output>>> {
    let (names, target) =
        (Names::read_logins(reading.own, &["allowed"])?, Target::read(reading.own, Sort::Either)?);
    Settings { names, most: reading.max, is_added }.open(reading, target, "issue_number")
}

impl Action for Settings {
    type Asked = Asked;

    fn describe(&self, item: &str) -> (String, Value) {
        let what = if self.is_added { "assigning people to" } else { "taking assignees off" };
        let logins = json!({"type": "array", "items": self.names.schema(), "maxItems": self.most});
        (format!("{what} {item}"), schema(json!({"assignees": logins}), &["assignees"]))
    }

    fn check(&self, asked: &mut Asked, on: On, rules: &Rules) -> Result<Box<dyn Post>> {
        asked.assignees.extend(asked.assignee.take());
        ensure!(!asked.assignees.is_empty(), "`assignees` is empty");
        self.names.check_logins(&mut asked.assignees, self.most, rules)?;
        Ok(on.change(Assignees { logins: asked.assignees.clone(), is_added: self.is_added }))
    }

    fn names(&self, asked: Asked) -> Option<(Vec<String>, usize)> {
        Some((asked.assignees.into_iter().chain(asked.assignee).collect(), self.most))
    }
}

impl Change for Assignees {
    fn summary(&self) -> String {
        let (what, place) = if self.is_added { ("assignment", "to") } else { ("removal", "from") };
        format!("{what} of {} {place}", self.logins.join(", "))
    }

    fn remaining(&self, seen: &mut Seen, writer: &mut Writer) -> Result<Vec<Request>> {
        let mut logins = self.logins.clone();
        logins.retain(|login| {
            let mut assignees = seen.item.rest["assignees"].as_array().into_iter().flatten();
            let is_so = assignees.any(|user| items::is(&user["login"], login)) == self.is_added;
            seen.needs(is_so, &["assigned", "unassigned"], Some(("/assignee/login", login)))
        });
        if logins.is_empty() {
            return Ok(Vec::new());
        }
        let (path, body) = (format!("{}/assignees", seen.path), json!({"assignees": logins}));
        if !self.is_added {
            return Ok(vec![writer.delete(&path).with_body(body)]);
        }
        // GitHub would pass over someone who cannot be assigned, and say nothing.
        for login in &logins {
            let asked = writer.send::<Value>(&writer.get(&path).named(login));
            asked.map_err(|error| error.context(format!("{login} cannot be assigned")))?;
        }
        Ok(vec![writer.post(&path, body)])
    }
}
