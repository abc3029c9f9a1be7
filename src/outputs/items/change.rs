//! Changes an item so that a repeated `apply` neither repeats the change nor overrules a person.
//!
//! A label or a state has no room for a marker. But GitHub lists an item's events, and any event
//! about the same thing since the proposal means that the change was made, or that somebody has
//! decided the matter since. Either way it is left alone.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::On;
use crate::github::Request;
use crate::outputs::kinds::Post;
use crate::outputs::proposal::Stamp;
use crate::outputs::writer::{Applied, Item, Writer};

/// What anybody can make happen to an item that they opened.
const OPEN_TO_AUTHORS: [&str; 3] = ["closed", "reopened", "renamed"];

pub trait Change: 'static {
    /// The start of a line that ends with the item's number.
    fn summary(&self) -> String;

    fn details(&self) -> Vec<String> {
        Vec::new()
    }

    /// The writes that are still to be made, in order. It makes none itself.
    fn remaining(&self, seen: &mut Seen, writer: &mut Writer) -> Result<Vec<Request>>;

    /// Looks at the answer to the last write, for a change that GitHub can drop without an error.
    fn confirm(&self, _answer: &Value) -> Result<()> {
        Ok(())
    }
}

/// An item as GitHub has it now.
pub struct Seen<'a> {
    pub item: Item,
    pub number: u64,
    /// Its path below the repository. A pull request is served there too.
    pub path: String,
    pub stamp: &'a Stamp,
    /// Why some of the change is left unmade.
    pub left: Option<String>,
    /// Those since the proposal.
    events: Vec<Value>,
}

struct Changing<C>(On, C);

impl On {
    pub fn change(self, change: impl Change) -> Box<dyn Post> {
        Box::new(Changing(self, change))
    }
}

impl<C: Change> Post for Changing<C> {
    fn summary(&self) -> String {
        format!("{} {}", self.1.summary(), self.0.item)
    }

    fn details(&self) -> Vec<String> {
        self.1.details()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let Self(On { target, item }, change) = self;
        let number = writer.journal.number(item, &writer.repo)?;
        let mut seen = Seen::read(writer, number, stamp)?;
        // This comes before the filters, since the change may itself take away what they ask for.
        let writes = change.remaining(&mut seen, writer);
        if writes.as_ref().is_ok_and(Vec::is_empty) {
            return Ok(seen.left.map_or(Applied::AlreadySo(seen.item.html_url), Applied::Skipped));
        }
        if let Some(why) = target.obstacle(writer, number)? {
            return Ok(Applied::Skipped(why));
        }
        let mut answer = Value::Null;
        for write in writes? {
            answer = writer.send(&write)?;
        }
        change.confirm(&answer)?;
        seen.left.inspect(|why| tracing::warn!("#{number}: {why}"));
        Ok(Applied::Changed(seen.item.html_url))
    }
}

impl<'a> Seen<'a> {
    pub fn read(writer: &mut Writer, number: u64, stamp: &'a Stamp) -> Result<Self> {
        let path = format!("issues/{number}");
        let item: Item = writer.send(&writer.get(&path))?;
        // They are read once, so that an earlier proposal of this `apply` holds no later one back.
        let key = format!("{}/{path}", writer.repo).to_lowercase();
        if !writer.events.contains_key(&key) {
            let events = writer.github.all(&writer.get(&format!("{path}/events")))?;
            writer.events.insert(key.clone(), events);
        }
        let is_since = |event: &&Value| {
            let time = event["created_at"].as_str().and_then(|it| it.parse::<Timestamp>().ok());
            time.is_none_or(|time| stamp.precedes(time))
        };
        let mut events = Vec::from_iter(writer.events[&key].iter().filter(is_since).cloned());
        let is_authors = |event: &Value| {
            event["actor"]["login"] == item.user["login"]
                && OPEN_TO_AUTHORS.iter().any(|name| event["event"] == *name)
        };
        // Otherwise a stranger could keep their issue open by closing and reopening it.
        if events.iter().any(is_authors) && writer.is_strangers(&item)? {
            events.retain(|event| !is_authors(event));
        }
        Ok(Self { events, item, number, path, stamp, left: None })
    }

    /// Whether one of the events `names` has happened since the proposal. `subject` narrows them
    /// to those with that text at that JSON pointer.
    pub fn has_happened(&self, names: &[&str], subject: Option<(&str, &str)>) -> bool {
        let mut events =
            self.events.iter().filter(|it| names.iter().any(|name| it["event"] == *name));
        events.any(|event| {
            subject
                .is_none_or(|(pointer, name)| event.pointer(pointer).is_some_and(|it| is(it, name)))
        })
    }

    /// Whether to write something, given whether it `is_so` already, and the events about it.
    pub fn needs(&mut self, is_so: bool, names: &[&str], subject: Option<(&str, &str)>) -> bool {
        let is_overtaken = !is_so && self.has_happened(names, subject);
        if is_overtaken {
            let what = subject.map_or("it".into(), |(_, name)| format!("{name:?}"));
            self.left = Some(format!("{what} has changed since the proposal, and stays as it is"));
        }
        !is_so && !is_overtaken
    }
}

/// GitHub's names are the same in any letter case.
pub fn is(value: &Value, name: &str) -> bool {
    value.as_str().is_some_and(|text| text.to_lowercase() == name.to_lowercase())
}
