//! `deduplicate-by-title`: finds an issue whose title is nearly that of a new one.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::outputs::reading::count;
use crate::outputs::writer::{Item, Writer};
use crate::workflow::yaml::{self, Node};

/// A closed issue counts if it has changed within this time.
const RECENTLY: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The most edits by which a duplicate differs. `None` if none is looked for.
pub fn read(node: &Node) -> yaml::Result<Option<usize>> {
    node.boolean().map(|is_on| is_on.then_some(0)).or_else(|_| count(node).map(Some))
}

/// The number of an open or recently closed issue with such a title.
pub fn find(writer: &mut Writer, title: &str, edits: usize) -> Result<Option<u64>> {
    let plain = |title: &str| Vec::from_iter(title.split_whitespace()).join(" ").to_lowercase();
    let title = plain(title);
    let is_duplicate = |issue: &Item| {
        issue.pull_request.is_none() && strsim::levenshtein(&title, &plain(&issue.title)) <= edits
    };
    let since = Timestamp::from_second(Timestamp::now().as_second())? - RECENTLY;
    let closed = writer.get("issues").query("state", "closed").query("since", since);
    for list in [writer.get("issues").query("state", "open"), closed] {
        if let Some(issue) = writer.github.find(&list, is_duplicate)? {
            return Ok(issue.number);
        }
    }
    Ok(None)
}
