//! Puts the agent's text into the body that an item already has.

use anyhow::{Result, ensure};
use comrak::nodes::NodeValue;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Seen;
use crate::outputs::rules::Rules;
use crate::outputs::writer::Writer;

/// GitHub's limit.
const MAX_CHARS: usize = 65_536;
/// The starts of the hidden lines with which Pinhole opens an item.
const KEPT: [&str; 2] = ["<!-- pinhole:", "<!-- pinhole-marks:"];
const RULE: &str = "\n\n---\n\n";
/// In each of the edits, of which GitHub keeps a hundred, `diff` is the whole body.
const EDITS: &str = "query Edits($id: ID!) { node(id: $id) { ... on Comment {
    userContentEdits(first: 100) { nodes { diff } } } } }";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Append,
    Prepend,
    Replace,
    /// Replaces the part that this workflow wrote last time, its island, or else appends one.
    ReplaceIsland,
}

pub struct Rewrite {
    /// Cleaned, and without the footer.
    text: String,
    rules: Rules,
    pub operation: Operation,
    /// The name of the workflow's island.
    island: String,
}

impl Operation {
    pub const ALL: [(&str, Self); 4] = [
        ("append", Self::Append),
        ("prepend", Self::Prepend),
        ("replace", Self::Replace),
        ("replace-island", Self::ReplaceIsland),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

impl Rewrite {
    pub fn new(text: &str, operation: Operation, island: &str, rules: &Rules) -> Result<Self> {
        check_whole(&rules.with_footer(text)?)?;
        Ok(Self { text: text.into(), rules: rules.clone(), operation, island: island.into() })
    }

    /// The text for a dry run.
    pub fn shown(&self) -> String {
        self.rules.with_footer(&self.text).unwrap_or_default()
    }

    /// The new body. `None` if this text is there, or was there once and has been edited away.
    pub fn remaining(&self, seen: &Seen, writer: &mut Writer) -> Result<Option<String>> {
        let marker = format!("<!-- pinhole-edit:{} -->", seen.stamp.id);
        let old = seen.item.body.as_deref().unwrap_or_default();
        if old.contains(&marker) {
            return Ok(None);
        }
        let data = writer.graphql(EDITS, json!({"id": seen.item.node_id}))?;
        let mut edits = data["node"]["userContentEdits"]["nodes"].as_array().into_iter().flatten();
        if edits.any(|edit| edit["diff"].as_str().is_some_and(|body| body.contains(&marker))) {
            return Ok(None);
        }
        let text = format!("{marker}\n\n{}", self.rules.as_posted(&self.text, writer)?);
        self.applied_to(old, &text).map(Some)
    }

    fn applied_to(&self, old: &str, text: &str) -> Result<String> {
        // If Pinhole opened the item, its markers stay on top, where a later `apply` looks for them.
        let is_kept = |line: &&str| {
            KEPT.iter().any(|start| line.starts_with(start)) || line.trim().is_empty()
        };
        let (top, old) =
            old.split_at(old.split_inclusive('\n').take_while(is_kept).map(str::len).sum());
        let rule = if old.is_empty() { "" } else { RULE };
        // These are gh-aw's own, so that an island outlives a move from one to the other.
        let [start, end] =
            ["start", "end"].map(|it| format!("<!-- gh-aw-island-{it}:{} -->", self.island));
        let around = split_at_marker(old, &start)
            .and_then(|(before, rest)| Some((before, split_at_marker(rest, &end)?.1)));
        let (before, after) = match (self.operation, around) {
            (Operation::Append, _) => (format!("{old}{rule}"), String::new()),
            (Operation::Prepend, _) => (String::new(), format!("{rule}{old}")),
            (Operation::Replace, _) => (String::new(), String::new()),
            (Operation::ReplaceIsland, None) => {
                (format!("{old}{rule}{start}\n"), format!("\n\n{end}"))
            }
            (Operation::ReplaceIsland, Some((before, after))) => {
                (format!("{before}{start}\n"), format!("\n\n{end}{after}"))
            }
        };
        // The text was cleaned as Markdown by itself. After an open fence, its code would be prose.
        ensure!(
            is_whole(&before),
            "the present body leaves a code block or a comment open; close it"
        );
        let gap = if top.is_empty() || top.ends_with('\n') { "" } else { "\n" };
        let body = format!("{top}{gap}{before}{text}{after}");
        ensure!(body.chars().count() <= MAX_CHARS, "the body would be longer than GitHub allows");
        Ok(body)
    }
}

/// What stands before and after a hidden line. An agent can write one only as code, where it must
/// not count: a cut there would turn the rest of that code into live text, which nobody cleaned.
fn split_at_marker<'a>(text: &'a str, marker: &str) -> Option<(&'a str, &'a str)> {
    let mut sides =
        text.match_indices(marker).map(|(at, _)| (&text[..at], &text[at + marker.len()..]));
    sides.find(|(before, _)| (before.is_empty() || before.ends_with('\n')) && is_whole(before))
}

/// Refuses a cleaned body that other text could not safely follow.
pub fn check_whole(body: &str) -> Result<()> {
    ensure!(is_whole(body), "`body` leaves a code block open, which would swallow what follows");
    Ok(())
}

/// Whether Markdown that follows `text` is read as it would be by itself.
fn is_whole(text: &str) -> bool {
    let (arena, probe) = (comrak::Arena::new(), format!("{text}\n\n***"));
    let last = comrak::parse_document(&arena, &probe, &comrak::Options::default()).last_child();
    last.is_some_and(|last| matches!(last.data.borrow().value, NodeValue::ThematicBreak(_)))
}
