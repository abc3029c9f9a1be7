//! Puts the workflow's words and the agent's together into the body that is posted.

use anyhow::{Context, Result, ensure};

use super::kinds::Report;
use super::rules::{MAX_BODY_CHARS, Rules};
use super::writer::Writer;

/// For one report, and for all of those in one post.
pub const MAX_REPORT_CHARS: usize = MAX_BODY_CHARS / 2;

impl Rules {
    /// A cleaned body as it is posted: between the workflow's headers and footers.
    pub fn with_footer(&self, body: &str) -> Result<String> {
        let (messages, fill) = (&self.style.messages, |template| self.own_words(template, &[]));
        let mut parts = messages.above().map(fill).collect::<Result<Vec<_>>>()?;
        // This ends a header's list, within which the body's indented code would be live text.
        parts.extend((!parts.is_empty()).then(|| "<!-- -->".into()));
        parts.push(body.to_owned());
        parts.extend(messages.below(&self.footer, body).map(fill).collect::<Result<Vec<_>>>()?);
        parts.retain(|part| !part.is_empty());
        let whole = parts.join("\n\n");
        ensure!(
            whole.chars().count() <= MAX_BODY_CHARS,
            "`body` is longer than {MAX_BODY_CHARS} characters with the workflow's footer; shorten it"
        );
        Ok(whole)
    }

    /// As [`Self::with_footer`], and with numbers for temporary IDs. Those can change what the text
    /// around them means, so it is cleaned once more.
    pub fn as_posted(&self, body: &str, writer: &Writer) -> Result<String> {
        self.with_footer(&self.body(&writer.journal.resolve(body, &writer.repo))?)
    }

    /// The template of `messages` that has this key, filled in.
    pub fn message(&self, key: &str, default: &str, values: &[(&str, &str)]) -> Result<String> {
        self.own_words(self.style.messages.get(key).unwrap_or(default), values)
    }

    /// A template can hold a stranger's text, by an expression over the event, so it is cleaned.
    pub fn own_words(&self, template: &str, values: &[(&str, &str)]) -> Result<String> {
        let filled = self.style.messages.fill(template, &self.event, values);
        let cleaned = self.own_cleaner.markdown(filled.trim_end());
        cleaned.context("one of the workflow's `messages` is too tangled to clean")
    }

    /// As many of the reports as leave room for a footer. One can leave a fence open and so turn
    /// the next one's code into live text, which is why they are cleaned together.
    pub fn reports(&self, reports: &[Report]) -> Result<String> {
        let mut room = MAX_REPORT_CHARS + 2;
        let mut parts = Vec::from_iter(reports.iter().map(|report| &*report.body).filter(|body| {
            room.checked_sub(body.chars().count() + 2).inspect(|left| room = *left).is_some()
        }));
        if parts.len() < reports.len() {
            parts.insert(0, "Some reports did not fit here; `apply --dry-run` shows them all.");
        }
        self.body(&parts.join("\n\n"))
    }

    pub fn with_reports(&self, text: &str, reports: &[Report]) -> Result<String> {
        let reports = self.reports(reports)?;
        Ok(if reports.is_empty() {
            text.into()
        } else {
            format!("{text}\n\n<!-- -->\n\n{reports}")
        })
    }
}
