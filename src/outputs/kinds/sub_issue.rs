//! `link-sub-issue`: puts one issue under another, its parent. `target` is about the parent.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Post};
use crate::github::Request;
use crate::outputs::items::{Action, Change, On, Seen, number_schema, schema};
use crate::outputs::journal::Reference;
use crate::outputs::keys;
use crate::outputs::reading::{text, texts};
use crate::outputs::rules::Rules;
use crate::outputs::target::{Sort, Target};
use crate::outputs::writer::{Item, Writer};
use crate::workflow::{Key, Section, yaml};

pub const KIND: Kind = Kind {
    key: "link-sub-issue",
    tool: "link_sub_issue",
    plural: "sub-issues",
    about: "the agent may propose to put one issue under another",
    sections: &[&SECTION],
    max: 1,
    uses_event: true,
    read: |reading| {
        let [parent, sub] = ["parent", "sub"].map(|side| read_side(reading.own, side));
        Settings(sub?).open(reading, parent?, "parent_issue_number")
    },
};

static SECTION: Section =
    Section { path: "safe-outputs.link-sub-issue", keys: &[keys::COMMON, keys::REPOS, OWN] };

const OWN: &[Key] = &[
    Key::served("target", "the parent: `triggering`, a number, or \"*\" for the agent's choice"),
    Key::served("parent-required-labels", "a parent that lacks one of these is skipped"),
    Key::served("parent-title-prefix", "a parent whose title starts otherwise is skipped"),
    Key::served("sub-required-labels", "a sub-issue that lacks one of these is skipped"),
    Key::served("sub-title-prefix", "a sub-issue whose title starts otherwise is skipped"),
];

/// The filters of the sub-issue.
struct Settings(Target);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    sub_issue_number: Reference,
}

/// The sub-issue.
struct Link(On);

fn read_side(own: yaml::Map, side: &str) -> yaml::Result<Target> {
    let mut target = Target::read(own, Sort::Issue)?;
    target.required_labels =
        own.read(&format!("{side}-required-labels"), texts)?.unwrap_or_default();
    target.required_title_prefix = own.read(&format!("{side}-title-prefix"), text)?;
    Ok(target)
}

impl Action for Settings {
    type Asked = Asked;

    fn describe(&self, item: &str) -> (String, Value) {
        let properties = json!({"sub_issue_number": number_schema()});
        (
            format!("making an issue a sub-issue of {item}"),
            schema(properties, &["sub_issue_number"]),
        )
    }

    fn check(&self, asked: &mut Asked, parent: On, _: &Rules) -> Result<Box<dyn Post>> {
        let item = asked.sub_issue_number.clone();
        ensure!(
            item.to_string() != parent.item.to_string(),
            "an issue cannot be its own sub-issue"
        );
        Ok(parent.change(Link(On { target: self.0.clone(), item })))
    }
}

impl Change for Link {
    fn summary(&self) -> String {
        format!("{} as a sub-issue of", self.0.item)
    }

    fn remaining(&self, parent: &mut Seen, writer: &mut Writer) -> Result<Vec<Request>> {
        let Self(On { target, item }) = self;
        let number = writer.journal.number(item, &writer.repo)?;
        let mut sub = Seen::read(writer, number, parent.stamp)?;
        let path = format!("{}/sub_issues", parent.path);
        let linked = writer.github.find(&writer.get(&path), |it: &Item| it.id == sub.item.id)?;
        if !sub.needs(linked.is_some(), &["parent_issue_added", "parent_issue_removed"], None) {
            parent.left = sub.left;
            return Ok(Vec::new());
        }
        parent.left = target.obstacle(writer, number)?;
        let link = writer.post(&path, json!({"sub_issue_id": sub.item.id}));
        Ok(Vec::from_iter(parent.left.is_none().then_some(link)))
    }
}
