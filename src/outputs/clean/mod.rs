//! Makes an agent's text fit to post.
//!
//! The text is edited in place, never written afresh, so what needs no change keeps every byte.
//! A Markdown parser finds the links, the comments and the code. GitHub's parser is another one,
//! so all that is not certain to be code is then searched again without regard to its structure.
//! An edit can change how its surroundings parse: the steps are repeated until none has anything
//! to do, which also makes cleaning idempotent.
//!
//! This module imports nothing from the rest of Pinhole.

mod characters;
mod code;
mod dispute;
mod markup;
mod prose;
mod structure;
mod urls;

use std::ops::Range;

const REDACTED: &str = "(redacted)";
/// Ordinary text stops changing after two to four rounds. The limit keeps the time linear for any
/// text.
const MAX_ROUNDS: usize = 12;
/// Shorter secrets are not masked, since they would match ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// Whether a link may lead to a host.
type Allows = dyn Fn(&str) -> bool + Send + Sync;

pub struct Cleaner {
    allows: Box<Allows>,
    secrets: Vec<String>,
}

/// A text with some parts replaced, from left to right.
struct Edited<'a> {
    source: &'a str,
    output: String,
    copied: usize,
}

impl Cleaner {
    pub fn new(allows: impl Fn(&str) -> bool + Send + Sync + 'static, secrets: &[String]) -> Self {
        let secrets = secrets.iter().map(|secret| secret.trim());
        let spellings = |secret: &str| [secret.to_owned(), secret.replace('_', "\\_")];
        let mut secrets: Vec<_> =
            secrets.filter(|secret| secret.len() >= MIN_SECRET_BYTES).flat_map(spellings).collect();
        // The longest come first, since one secret may contain another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { allows: Box::new(allows), secrets }
    }

    /// Cleans Markdown. `None` if the text still changes after [`MAX_ROUNDS`].
    pub fn markdown(&self, text: &str) -> Option<String> {
        self.settle(text, |text| {
            structure::edit(text, &self.allows).unwrap_or_else(|| {
                let mut edited = Edited::new(text);
                for stretch in code::outside(text) {
                    prose::edit(&mut edited, stretch, &self.allows);
                }
                edited.finish()
            })
        })
    }

    /// Cleans a title, which is one line and not Markdown. It may become a commit's message.
    pub fn title(&self, text: &str) -> Option<String> {
        self.settle(text, |text| {
            let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
            let mut edited = Edited::new(&line);
            let stretch = code::Stretch { range: 0..line.len(), markup: None };
            prose::edit(&mut edited, stretch, &self.allows);
            edited.finish()
        })
    }

    pub fn count_secrets(&self, text: &str) -> usize {
        self.secrets.iter().map(|secret| text.matches(secret).count()).sum()
    }

    fn settle(&self, text: &str, edit: impl Fn(&str) -> String) -> Option<String> {
        let mut text = text.to_owned();
        for _ in 0..MAX_ROUNDS {
            let visible = characters::visible(&text);
            let masked =
                self.secrets.iter().fold(visible, |text, secret| text.replace(secret, "***"));
            let edited = edit(&masked);
            if edited == text {
                return Some(text);
            }
            text = edited;
        }
        None
    }
}

impl<'a> Edited<'a> {
    fn new(source: &'a str) -> Self {
        Self { source, output: String::with_capacity(source.len()), copied: 0 }
    }

    /// An edit that overlaps an earlier one is left to the next round.
    fn replace(&mut self, range: Range<usize>, with: &str) {
        if let Some(between) = self.source.get(self.copied..range.start) {
            self.output.extend([between, with]);
            self.copied = range.end;
        }
    }

    fn finish(self) -> String {
        self.output + &self.source[self.copied..]
    }
}

/// Footnotes are not parsed. On GitHub they hide text and change what counts as code, so cleaning
/// escapes them.
fn parser(text: &str) -> pulldown_cmark::OffsetIter<'_> {
    pulldown_cmark::Parser::new_ext(text, pulldown_cmark::Options::ENABLE_TABLES).into_offset_iter()
}

fn strip_prefix_in_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}
