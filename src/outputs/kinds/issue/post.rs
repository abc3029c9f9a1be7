//! Opens an issue that has passed its checks.

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Issue, Settings, duplicates, family};
use crate::outputs::kinds::{Post, quoted};
use crate::outputs::proposal::Stamp;
use crate::outputs::tracking::Found;
use crate::outputs::writer::{Applied, Item, Posted, Writer};

/// The account that GitHub's REST API takes for `copilot`.
const COPILOT: &str = "copilot-swe-agent[bot]";

impl Post for Issue {
    fn summary(&self) -> String {
        format!("issue \"{}\"", self.settings.heading.title(&self.text))
    }

    fn details(&self) -> Vec<String> {
        let Settings { heading, assignees, assigns_copilot, series, .. } = &self.settings;
        let assignees =
            assignees.iter().map(String::as_str).chain(assigns_copilot.then_some(COPILOT));
        let body = self.rules.with_footer(&self.text.body).unwrap_or_default();
        let lines = quoted(&body).chain(heading.details()).chain(series.details());
        let lines = lines.chain(assignees.map(|name| format!("assignee {}", name.escape_debug())));
        lines.chain(self.parent.iter().map(|parent| format!("sub-issue of {parent}"))).collect()
    }

    fn send(&self, writer: &mut Writer, stamp: &Stamp) -> Result<Applied> {
        let Settings { heading, series, assignees, duplicates, .. } = &self.settings;
        let title = heading.title(&self.text);
        let body = series.mark(stamp, &self.rules.as_posted(&self.text.body, writer)?);
        let list = writer.get("issues").query("state", "all").query("since", stamp.earliest()?);
        if let Some(comment) = self.add_to_todays(writer, stamp, &body)? {
            return Ok(comment.into());
        }
        if let Some(edits) = *duplicates
            && writer.find_ours(&list, &body)?.is_none()
            && let Some(number) = duplicates::find(writer, &title, edits)?
        {
            return Ok(Applied::Skipped(format!("#{number} has that title, or nearly")));
        }
        let mut issue = json!({"title": title, "body": body, "labels": heading.labels});
        if !assignees.is_empty() {
            issue["assignees"] = json!(assignees);
        }
        let posted = writer.post_once(&list, &body, |writer| Ok(writer.post("issues", issue)))?;
        let url = &posted.item.html_url;
        if posted.item.labels.is_some() && !posted.item.has_labels(&heading.labels) {
            tracing::warn!("{url} lacks a label; GitHub drops them without write access");
        }
        self.follow_up(writer, stamp, &posted).with_context(|| format!("{url} is open, but"))?;
        Ok(posted.into())
    }
}

impl Issue {
    /// With `group-by-day`, the comment that takes the issue's place.
    fn add_to_todays(
        &self,
        writer: &mut Writer,
        stamp: &Stamp,
        body: &str,
    ) -> Result<Option<Posted>> {
        if !self.settings.is_daily {
            return Ok(None);
        }
        let day = |time| Offset::UTC.to_datetime(time).date();
        let is_todays = |issue: &Item| issue.created_at().map(day) == Some(day(Timestamp::now()));
        Ok(match writer.find_in_series(&self.settings.series.marks, stamp, is_todays)? {
            Found::Host(issue) => Some(writer.comment_once(issue, stamp, body)?),
            Found::Posted(item) if item.number.is_none() => {
                Some(Posted { item: *item, is_new: false })
            }
            Found::Posted(_) | Found::Nothing => None,
        })
    }

    /// What takes more requests, which a crash may have prevented on an earlier attempt.
    fn follow_up(&self, writer: &mut Writer, stamp: &Stamp, posted: &Posted) -> Result<()> {
        let (issue, series) = (&posted.item, &self.settings.series);
        let number = issue.number.context("GitHub gave no number")?;
        self.temporary_id.iter().for_each(|id| writer.journal.name(id, &writer.repo, number));
        let needs_parent = (self.parent.is_some() || self.settings.is_grouped)
            && (posted.is_new || !family::had_parent(writer, number)?);
        if needs_parent && let Some(parent) = &self.parent {
            let parent = writer.journal.number(parent, &writer.repo)?;
            family::adopt(writer, parent, posted).context("it is no sub-issue")?;
        } else if needs_parent {
            let labels = &self.settings.heading.labels;
            family::group(writer, stamp, &series.marks, labels, posted)
                .context("it is in no group")?;
        }
        series.close_older(writer, stamp, issue).context("older ones are too")?;
        if self.settings.assigns_copilot && (posted.is_new || !had_copilot(writer, number)?) {
            let path = format!("issues/{number}/assignees");
            let request = writer.post(&path, json!({"assignees": [COPILOT]}));
            writer.send::<IgnoredAny>(&request).context("Copilot is not assigned")?;
        }
        Ok(())
    }
}

/// Assigning starts a session, so it is not done again after somebody has undone it.
fn had_copilot(writer: &mut Writer, number: u64) -> Result<bool> {
    let is_assignment = |event: &Value| {
        let login = event["assignee"]["login"].as_str().unwrap_or_default();
        event["event"] == "assigned" && [COPILOT, "Copilot"].contains(&login)
    };
    let events = writer.get(&format!("issues/{number}/events"));
    Ok(writer.github.find(&events, is_assignment)?.is_some())
}
