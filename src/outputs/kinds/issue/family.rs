//! Makes a new issue a sub-issue: of the one that the agent named, or of the workflow's group.

use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::outputs::marks::Marks;
use crate::outputs::proposal::Stamp;
use crate::outputs::tracking::Tracking;
use crate::outputs::writer::{Item, Posted, Writer};

/// As in gh-aw, the next issue starts a new group.
const MAX_IN_GROUP: usize = 64;

/// Whether an earlier `apply` or a person has given it a parent, which may since have been removed.
pub fn had_parent(writer: &mut Writer, number: u64) -> Result<bool> {
    let events = writer.get(&format!("issues/{number}/events"));
    let is_link = |event: &Value| event["event"] == "parent_issue_added";
    Ok(writer.github.find(&events, is_link)?.is_some())
}

pub fn adopt(writer: &mut Writer, parent: u64, child: &Posted) -> Result<()> {
    let is_linked = has_parent(child)
        || (!child.is_new && children(writer, parent)?.iter().any(|it| it.id == child.item.id));
    if is_linked {
        return Ok(());
    }
    let link = json!({"sub_issue_id": child.item.id});
    writer.send::<IgnoredAny>(&writer.post(&format!("issues/{parent}/sub_issues"), link)).map(drop)
}

/// Puts the issue below an open parent that has room, which is opened if there is none.
pub fn group(
    writer: &mut Writer,
    stamp: &Stamp,
    marks: &Marks,
    labels: &[String],
    child: &Posted,
) -> Result<()> {
    if has_parent(child) {
        return Ok(());
    }
    let (marks, mut with_room) = (marks.with_role("group"), None);
    let open = writer.marked_issues("open", None)?;
    for parent in open.iter().filter(|it| marks.is_same_series(&it.1)).filter_map(|it| it.0.number)
    {
        let children = children(writer, parent)?;
        if children.iter().any(|it| it.id == child.item.id) {
            return Ok(());
        }
        with_room = with_room.or((children.len() < MAX_IN_GROUP).then_some(parent));
    }
    if with_room.is_none() {
        let title = format!("Issues from {:.200}", marks.name);
        let group = Tracking { marks, title, labels: labels.to_vec() };
        let body = "This issue gathers those that the workflow opens, as its sub-issues.";
        with_room = group.open(writer, &stamp.derive("group"), body)?.item.number;
    }
    adopt(writer, with_room.context("GitHub gave no number")?, child)
}

fn has_parent(child: &Posted) -> bool {
    child.item.rest["parent_issue_url"].is_string()
}

fn children(writer: &mut Writer, parent: u64) -> Result<Vec<Item>> {
    writer.github.all(&writer.get(&format!("issues/{parent}/sub_issues")))
}
