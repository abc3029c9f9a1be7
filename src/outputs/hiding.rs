//! `hide-older-comments`: a new comment hides those of the workflow's earlier runs.

use anyhow::{Context, Result};
use serde_json::json;

use super::marks::Marks;
use super::proposal::Stamp;
use super::reading::{Reading, texts};
use super::writer::{Item, Writer};
use crate::workflow::yaml::{self, Node};
use crate::workflow::{Key, Section};

pub static SECTION: Section = Section {
    path: "safe-outputs.add-comment.hide-older-comments",
    keys: &[&[
        Key::served("enabled", "false hides none"),
        Key::served("match", "IDs or names of more workflows whose comments are hidden"),
    ]],
};

const REASON: &str = "outdated";
const IS_HIDDEN: &str =
    "query($ids: [ID!]!) { nodes(ids: $ids) { ... on IssueComment { isMinimized } } }";
/// The most nodes that GitHub gives at once.
const MAX_NODES: usize = 100;

#[derive(Clone)]
pub struct Hiding {
    own: Marks,
    others: Vec<String>,
}

impl Hiding {
    pub fn read(reading: &Reading) -> yaml::Result<Option<Self>> {
        let Some(node) = reading.own.get("hide-older-comments") else { return Ok(None) };
        let (is_on, others) = match node.boolean() {
            Ok(is_on) => (is_on, None),
            Err(_) => {
                let map = node.map()?;
                (map.read("enabled", Node::boolean)?.unwrap_or(true), map.read("match", texts)?)
            }
        };
        let reasons = reading.own.read("allowed-reasons", texts)?;
        let has_reason =
            reasons.is_none_or(|it| it.iter().any(|it| it.eq_ignore_ascii_case(REASON)));
        let more = reading.own.read("hide-older-comments-match", texts)?;
        let others = others.into_iter().chain(more).flatten().collect();
        let hiding = Self { own: Marks::of(reading.settings), others };
        Ok((is_on && has_reason).then_some(hiding))
    }

    /// Only what came before `new` is hidden, so that applying an old run again hides no later one.
    pub fn hide(&self, writer: &mut Writer, stamp: &Stamp, item: u64, new: &Item) -> Result<()> {
        let failed = || format!("{} is posted, but older comments still show", new.html_url);
        let comments = writer.marked_comments(item).with_context(failed)?.into_iter();
        let older = comments
            .filter(|(it, marks)| self.covers(marks) && it.id < new.id && !stamp.is_of_run(it));
        for ids in Vec::from_iter(older.map(|(comment, _)| comment.node_id)).chunks(MAX_NODES) {
            let states = writer.graphql(IS_HIDDEN, json!({"ids": ids})).with_context(failed)?;
            for (index, id) in ids.iter().enumerate() {
                if states["nodes"][index]["isMinimized"] == false {
                    writer.minimize(id, REASON).with_context(failed)?;
                }
            }
        }
        Ok(())
    }

    fn covers(&self, marks: &Marks) -> bool {
        let is_named = self.others.contains(&marks.workflow) || self.others.contains(&marks.name);
        marks.role.is_empty()
            && (self.own.is_same_workflow(marks) || (is_named && marks.repo == self.own.repo))
    }
}
