//! Closes the issues or pull requests of earlier runs: those that a new one replaces, and those
//! that have expired.

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::json;

use super::kinds::Post;
use super::marks::Marks;
use super::proposal::Stamp;
use super::reading::{Reading, text};
use super::target::Sort;
use super::writer::{Applied, Item, Writer};
use crate::workflow::Key;
use crate::workflow::yaml::{self, Node};

/// A kind adds its own `close-older-…` to these.
pub const KEYS: &[Key] = &[
    Key::served("expires", "a later `apply` closes it after this time, such as `7d`"),
    Key::served("close-older-key", "the name of a series, in place of the workflow's ID"),
];

/// The most that one new item closes in an `apply`, as in gh-aw.
const MAX_REPLACED: usize = 10;
const CLOSED: &str = "closed";

/// The issues, or the pull requests, that a workflow opens from run to run.
#[derive(Clone)]
pub struct Series {
    sort: Sort,
    pub marks: Marks,
    /// Whether anything will look for the marks.
    pub is_marked: bool,
    pub closes_older: bool,
}

/// The step that closes what has expired.
struct Expiry(Series);

impl Series {
    pub fn read(reading: &Reading, sort: Sort) -> yaml::Result<Self> {
        let own = reading.own;
        let key = match sort {
            Sort::PullRequest => "close-older-pull-requests",
            Sort::Issue | Sort::Either => "close-older-issues",
        };
        let closes_older = own.read(key, Node::boolean)?.unwrap_or(false);
        let marks = Marks {
            key: own.read("close-older-key", text)?.unwrap_or_default(),
            hours: own.read("expires", hours)?.flatten(),
            ..Marks::of(reading.settings)
        };
        let is_marked = reading.settings.has_defaults
            || closes_older
            || marks.hours.is_some()
            || !marks.key.is_empty();
        Ok(Self { sort, marks, is_marked, closes_older })
    }

    /// In place of [`Stamp::mark`].
    pub fn mark(&self, stamp: &Stamp, body: &str) -> String {
        if self.is_marked { self.marks.mark(stamp, body) } else { stamp.mark(body) }
    }

    /// Lines for a dry run.
    pub fn details(&self) -> impl Iterator<Item = String> {
        let expiry = self.marks.hours.map(|hours| format!("expires after {hours} hours"));
        expiry.into_iter().chain(self.closes_older.then(|| "closes older ones".into()))
    }

    /// Closes the items of earlier runs that `new` replaces, if the workflow asks for that.
    pub fn close_older(&self, writer: &mut Writer, stamp: &Stamp, new: &Item) -> Result<()> {
        if !self.closes_older || new.state == "closed" {
            return Ok(());
        }
        let is_older = |item: &Item, marks: &Marks| {
            self.marks.is_same_series(marks) && item.number < new.number && !stamp.is_of_run(item)
        };
        let why = format!("This is replaced by #{}.", new.number.unwrap_or_default());
        self.close(writer, stamp, is_older, MAX_REPLACED, &why).map(drop)
    }

    /// For [`Output::chore`](super::kinds::Output::chore).
    pub fn expiry(&self) -> Option<Box<dyn Post>> {
        self.marks.hours.map(|_| Box::new(Expiry(self.clone())) as _)
    }

    /// Returns the URLs of what it closed.
    fn close(
        &self,
        writer: &mut Writer,
        stamp: &Stamp,
        is_due: impl Fn(&Item, &Marks) -> bool,
        most: usize,
        why: &str,
    ) -> Result<Vec<String>> {
        let (is_pull_request, mut closed) = (self.sort == Sort::PullRequest, Vec::new());
        let open = writer.marked_issues("open", None)?.into_iter();
        let due = open.filter(|(it, marks)| {
            it.pull_request.is_some() == is_pull_request && is_due(it, marks)
        });
        for (item, _) in due {
            let number = item.number.unwrap_or_default();
            // The comment follows the closing, so an open item that has one was reopened by hand.
            if writer.marked_comments(number)?.iter().any(|(_, marks)| marks.role == CLOSED) {
                continue;
            }
            writer.send::<IgnoredAny>(&if is_pull_request {
                writer.patch(&format!("pulls/{number}"), json!({"state": "closed"}))
            } else {
                let change = json!({"state": "closed", "state_reason": "not_planned"});
                writer.patch(&format!("issues/{number}"), change)
            })?;
            let body = self.marks.with_role(CLOSED).mark(&stamp.derive(CLOSED), why);
            let comment = writer.post(&format!("issues/{number}/comments"), json!({"body": body}));
            writer.send::<IgnoredAny>(&comment)?;
            closed.push(item.html_url);
            if closed.len() == most {
                break;
            }
        }
        Ok(closed)
    }
}

impl Post for Expiry {
    fn summary(&self) -> String {
        let plural = if self.0.sort == Sort::PullRequest { "pull requests" } else { "issues" };
        format!("closing of expired {plural}")
    }

    fn details(&self) -> Vec<String> {
        Vec::new()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let has_expired = |item: &Item, marks: &Marks| self.0.marks.has_expired(item, marks);
        let closed = self.0.close(writer, stamp, has_expired, usize::MAX, "This has expired.")?;
        Ok(if closed.is_empty() {
            Applied::Skipped("none has expired".into())
        } else {
            Applied::Changed(closed.join(" "))
        })
    }
}

/// A number of days, or a number and a unit. `None` for false or 0, which mean never.
fn hours(node: &Node) -> yaml::Result<Option<u32>> {
    let value = node.scalar().cloned().unwrap_or_default();
    let written = value.as_str().map_or_else(|| value.to_string(), str::to_ascii_lowercase);
    if ["false", "0"].contains(&&*written) {
        return Ok(None);
    }
    let units = [("h", 1), ("d", 24), ("w", 7 * 24), ("m", 30 * 24), ("y", 365 * 24), ("", 24)];
    let hours = units.into_iter().find_map(|(unit, hours)| {
        written.strip_suffix(unit)?.parse::<u32>().ok().filter(|&n| n > 0)?.checked_mul(hours)
    });
    // gh-aw takes less than a day for a day.
    let hours = hours.map(|hours| Some(hours.max(24)));
    hours.ok_or_else(|| node.error("expected a time such as 2h, 7d, 2w, 1m or 1y, or false"))
}
