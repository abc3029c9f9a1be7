//! Makes an agent's text fit to post.
//!
//! The text is edited in place, never written afresh, so what needs no change keeps every byte.
//! `markdown` and `html` judge its links and tags, and collect the words that a reader would be
//! shown, which `prose` then judges. An edit can change how its surroundings parse, so the steps are
//! repeated until none finds anything. A misplaced edit therefore cannot let something through.
//!
//! Of the rest of Pinhole, this module uses only the list of invisible characters.

mod characters;
mod html;
mod lenient;
mod markdown;
mod prose;
mod source;
mod urls;

use prose::{Setting, Shown};
use source::{Edits, Traced};

const REDACTED: &str = "(redacted)";
const MASK: &str = "***";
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

/// What a workflow lets a text do, besides linking to its hosts.
pub struct Leave<'a> {
    /// Whether a mention may notify this account. No team is ever notified.
    pub mention: &'a dyn Fn(&str) -> bool,
    pub max_mentions: usize,
    /// The most of those that may be of bots which act on a mention.
    pub max_bots: usize,
    /// Whether the text may refer to an issue of this `owner/name`, which is empty for `#12`.
    pub reference: &'a dyn Fn(&str) -> bool,
    /// Whether a URL in code, where it is no link, must have an allowed host too.
    pub judges_code: bool,
}

impl Leave<'_> {
    pub const NONE: Self = Self {
        mention: &|_| false,
        max_mentions: 0,
        max_bots: 0,
        reference: &|_| true,
        judges_code: false,
    };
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

    /// Cleans Markdown. `None` if it is too tangled for that.
    pub fn markdown(&self, text: &str) -> Option<String> {
        self.markdown_with(text, &Leave::NONE)
    }

    pub fn markdown_with(&self, text: &str, leave: &Leave) -> Option<String> {
        self.settle(text, |text| {
            let (shown, mut edits) = markdown::read(text, &self.allows)?;
            prose::judge(&shown, self, leave, &mut edits);
            let edited = edits.apply(text)?;
            // Once all else has settled, any URL that is left to redact is in code.
            if leave.judges_code && edited == text { self.redact_all(text) } else { Some(edited) }
        })
    }

    /// Cleans a title, which is one line and not Markdown. It may become a commit's message.
    pub fn title(&self, text: &str) -> Option<String> {
        self.title_with(text, &Leave::NONE)
    }

    pub fn title_with(&self, text: &str, leave: &Leave) -> Option<String> {
        self.settle(text, |text| {
            let parts = text.split(['\n', '\t']).map(str::trim).filter(|part| !part.is_empty());
            let line = parts.collect::<Vec<_>>().join(" ");
            let (mut shown, mut edits) = (Shown::default(), Edits::default());
            shown.push(Traced::verbatim(&line, Some(0)), Setting::Prose);
            prose::judge(&shown, self, leave, &mut edits);
            edits.apply(&line)
        })
    }

    pub fn count_secrets(&self, text: &str) -> usize {
        self.secrets.iter().map(|secret| text.matches(secret).count()).sum()
    }

    fn redact_all(&self, text: &str) -> Option<String> {
        let (mut edits, mut at) = (Edits::default(), 0);
        while let Some(c) = text[at..].chars().next() {
            let url = urls::judge(&text[at..], text[..at].chars().next_back(), &self.allows);
            if let Some((urls::Verdict::Redact, length)) = url {
                edits.replace(Some(at..at + length), REDACTED);
            }
            at += url.map_or(0, |(_, length)| length).max(c.len_utf8());
        }
        edits.apply(text)
    }

    fn settle(&self, text: &str, edit: impl Fn(&str) -> Option<String>) -> Option<String> {
        let mut text = text.to_owned();
        for _ in 0..MAX_ROUNDS {
            let mut edits = Edits::default();
            for place in characters::hidden(&text) {
                // A lone carriage return ends a line, but lets a terminal write over it.
                let with = if &text[place.clone()] == "\r" { "\n" } else { "" };
                edits.replace(Some(place), with);
            }
            let mask = |text: String, secret| text.replace(secret, MASK);
            let edited = edit(&self.secrets.iter().fold(edits.apply(&text)?, mask))?;
            if edited == text {
                return Some(text);
            }
            text = edited;
        }
        None
    }
}

fn strip_prefix_in_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}
