//! `add-labels` and `remove-labels`.

use anyhow::{Context, Result, ensure};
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
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section};

pub const ADD: Kind = Kind {
    key: "add-labels",
    tool: "add_labels",
    plural: "additions of labels",
    about: "the agent may propose labels for issues and pull requests",
    sections: &[&ADDING],
    max: 3,
    uses_event: true,
    read: |reading| read(reading, true),
};

pub const REMOVE: Kind = Kind {
    key: "remove-labels",
    tool: "remove_labels",
    plural: "removals of labels",
    about: "the agent may propose to take labels off issues and pull requests",
    sections: &[&REMOVING],
    max: 3,
    uses_event: true,
    read: |reading| read(reading, false),
};

static ADDING: Section = Section {
    path: "safe-outputs.add-labels",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, items::INTENT, BOTH, ONLY_ADDING],
};

static REMOVING: Section = Section {
    path: "safe-outputs.remove-labels",
    keys: &[keys::COMMON, keys::REPOS, keys::TARGET, items::INTENT, BOTH],
};

const BOTH: &[Key] = &[
    Key::served("allowed", "the labels that may be named, in which `*` is any text"),
    Key::served("blocked", "labels or patterns that may never be named"),
    Key::served("issues", "`false` leaves issues alone"),
    Key::served("pull-requests", "`false` leaves pull requests alone"),
];

const ONLY_ADDING: &[Key] = &[
    Key::served("max-labels", "the most labels in one proposal; by default `max`, up to 10"),
    Key::served("create-if-missing", "a label that the repository lacks is created, not refused"),
    Key::closes("item-schema", "labels are not checked against a schema"),
];

const MAX_LABELS: usize = 10;

struct Settings {
    names: Names,
    /// In one proposal.
    most: usize,
    most_per_item: usize,
    is_added: bool,
    may_create: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    /// Each is a name, or an object with a `name`.
    labels: Vec<Value>,
}

struct Labels {
    names: Vec<String>,
    is_added: bool,
    may_create: bool,
}

fn read(reading: &mut Reading, is_added: bool) -> yaml::Result<Option<Box<dyn Output>>> {
    let own = reading.own;
    let sort = match (own.read("issues", Node::boolean)?, own.read("pull-requests", Node::boolean)?)
    {
        (Some(false), Some(false)) => {
            return Err(own.require("issues")?.error("`pull-requests` is false too; allow one"));
        }
        (Some(false), _) => Sort::PullRequest,
        (_, Some(false)) => Sort::Issue,
        _ => Sort::Either,
    };
    let mut names = Names::read(own, &["allowed"])?;
    names.has_patterns = true;
    // Versions of gh-aw differ on whether `max` counts calls or labels, so it bounds both.
    let most = own.read("max-labels", |node| node.number(1000))?;
    let most = most.map_or(reading.max.min(MAX_LABELS), |most| most as usize);
    let may_create = own.read("create-if-missing", Node::boolean)?.unwrap_or(false);
    let settings =
        Settings { names, most, most_per_item: most.max(reading.max), is_added, may_create };
    settings.open(reading, Target::read(own, sort)?, "item_number")
}

impl Action for Settings {
    type Asked = Asked;

    fn describe(&self, item: &str) -> (String, Value) {
        let what = match (self.is_added, self.may_create) {
            (true, true) => format!("labels for {item}"),
            (true, false) => format!("labels, which the repository must have, for {item}"),
            (false, _) => format!("taking labels off {item}"),
        };
        let labels = json!({"type": "array", "items": self.names.schema(), "maxItems": self.most});
        (what, schema(json!({"labels": labels}), &["labels"]))
    }

    fn check(&self, asked: &mut Asked, on: On, rules: &Rules) -> Result<Box<dyn Post>> {
        let mut names = asked.labels.drain(..).map(name).collect::<Result<Vec<_>>>()?;
        ensure!(!names.is_empty(), "`labels` is empty");
        self.names.check(&mut names, self.most, rules)?;
        // Any other label is text that the repository or the workflow has already.
        for name in names.iter().filter(|name| self.may_create && !self.names.lists(name)) {
            let is_clean = rules.title("", name).is_ok_and(|cleaned| cleaned == *name);
            ensure!(is_clean, "a new label may hold no link, mention or hidden character");
        }
        asked.labels = names.iter().map(|name| name.as_str().into()).collect();
        Ok(on.change(Labels { names, is_added: self.is_added, may_create: self.may_create }))
    }

    fn names(&self, asked: Asked) -> Option<(Vec<String>, usize)> {
        Some((asked.labels.iter().map(Value::to_string).collect(), self.most_per_item))
    }
}

impl Change for Labels {
    fn summary(&self) -> String {
        let (what, place) = if self.is_added { ("labels", "on") } else { ("removal of", "from") };
        format!("{what} {:?} {place}", self.names)
    }

    fn remaining(&self, seen: &mut Seen, writer: &mut Writer) -> Result<Vec<Request>> {
        let mut names = self.names.clone();
        names.retain(|name| {
            let is_so = seen.item.has_labels(std::slice::from_ref(name)) == self.is_added;
            seen.needs(is_so, &["labeled", "unlabeled"], Some(("/label/name", name)))
        });
        let path = format!("{}/labels", seen.path);
        if !self.is_added || names.is_empty() {
            return Ok(names.iter().map(|name| writer.delete(&path).named(name)).collect());
        }
        // GitHub creates a missing label without being asked to.
        if !self.may_create {
            let known: Vec<Value> = writer.github.all(&writer.get("labels"))?;
            for name in &names {
                ensure!(
                    known.iter().any(|label| items::is(&label["name"], name)),
                    "{} has no label {name:?}; create it, or set `create-if-missing`",
                    writer.repo
                );
            }
        }
        Ok(vec![writer.post(&path, json!({"labels": names}))])
    }
}

fn name(label: Value) -> Result<String> {
    let name =
        if label.is_object() { items::without_remarks(label)?.remove("name") } else { Some(label) };
    Ok(name.as_ref().and_then(Value::as_str).context("each of `labels` must be a name")?.to_owned())
}
