//! The words that a reader is shown, in which GitHub looks for URLs, mentions and closing keywords.

use std::collections::HashSet;
use std::ops::Range;

use super::source::{Edits, Traced};
use super::urls::{self, Verdict};
use super::{Cleaner, Leave, MASK, REDACTED, characters};

const CLOSING_KEYWORDS: [&str; 9] =
    ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];
/// It looks like `@`, but is no mention to GitHub, or to the bots that search a comment's source.
const FULLWIDTH_AT: &str = "\u{ff20}";
/// The accounts that start work when they are mentioned.
const BOTS: [&str; 6] = ["copilot", "github-actions", "dependabot", "renovate", "claude", "codex"];

/// What a run of words is part of.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Prose,
    /// A link or `<code>`, in which a mention does nothing.
    Sheltered,
    /// A URL, within which a closing keyword does nothing either.
    Url,
    /// A diagram or a formula, likewise.
    Drawn,
}

/// All that is shown except code, in runs that no element starts or ends within.
#[derive(Default)]
pub struct Shown {
    words: Traced,
    runs: Vec<(Range<usize>, Setting)>,
    seams: HashSet<usize>,
    count: usize,
}

impl Shown {
    pub fn push(&mut self, run: Traced, setting: Setting) {
        let start = self.words.text.len();
        self.count += usize::from(!run.text.trim().is_empty());
        self.words.append(run);
        self.runs.push((start..self.words.text.len(), setting));
    }

    pub fn push_code(&mut self) {
        self.count += 1;
        self.interrupt();
    }

    /// Marks a place at which GitHub or a browser may join two runs, as by dropping a tag.
    pub fn push_seam(&mut self) {
        self.seams.insert(self.words.text.len());
    }

    /// Keeps what follows from being read as one phrase with what came before.
    pub fn interrupt(&mut self) {
        self.words.push("|", None);
    }

    /// How many runs and pieces of code so far are more than white space.
    pub fn count(&self) -> usize {
        self.count
    }
}

pub fn judge(
    Shown { words, runs, seams, .. }: &Shown,
    cleaner: &Cleaner,
    leave: &Leave,
    edits: &mut Edits,
) {
    let (mut mentions, mut bots) = (0, 0);
    // Entities can spell what was already removed from the source.
    characters::hidden(&words.text).into_iter().for_each(|it| edits.replace(words.place(it), ""));
    for (at, secret) in cleaner.secrets.iter().flat_map(|it| words.text.match_indices(it)) {
        edits.replace(words.place(at..at + secret.len()), MASK);
    }
    for (run, setting) in runs {
        let mut at = run.start;
        while let Some(c) = words.text[at..run.end].chars().next() {
            let (before, rest) = (&words.text[run.start..at], &words.text[at..run.end]);
            let previous = before.chars().next_back();
            let mut length = c.len_utf8();
            let next = at + length;
            let end = if seams.contains(&next) {
                words.text.ceil_char_boundary(next + 1)
            } else {
                run.end
            };
            let after = &words.text[next..end];
            // A formula between dollar signs is prose to the parser, and has its URL in braces.
            let may_be_short = previous == Some('{')
                || (*setting == Setting::Drawn && !previous.is_some_and(char::is_alphanumeric));
            let url = urls::judge(rest, previous, &cleaner.allows)
                .or_else(|| urls::judge_short(may_be_short.then_some(rest)?, &cleaner.allows));
            if let Some((verdict, judged)) = url {
                length = judged;
                match verdict {
                    Verdict::Redact => edits.replace(words.place(at..at + length), REDACTED),
                    Verdict::Close if *setting != Setting::Sheltered => {
                        edits.replace(words.after(at + length), "/");
                    }
                    _ => {}
                }
            } else if c == '@' && *setting == Setting::Prose && is_mention(before, after) {
                let login = login(&words.text[next..]).filter(|it| next + it.len() <= run.end);
                let is_bot = login.is_some_and(|it| BOTS.contains(&&*it.to_ascii_lowercase()));
                let has_room = mentions < leave.max_mentions && (!is_bot || bots < leave.max_bots);
                if has_room && login.is_some_and(leave.mention) {
                    (mentions, bots) = (mentions + 1, bots + usize::from(is_bot));
                } else {
                    edits.replace(words.place(at..next), FULLWIDTH_AT);
                }
            } else if let Some(with) = defused_reference(c, &words.text[..at], &words.text[next..])
                && *setting == Setting::Prose
                // GitHub may or may not read a repository's name across the start of the run.
                && ![before, &words.text[..at]].into_iter().map(repository).all(leave.reference)
            {
                edits.replace(words.place(at..next), with);
            } else if !previous.is_some_and(|c| c.is_ascii_alphanumeric())
                && let Some(length) = closing_keyword(&words.text[at..])
                && (!matches!(setting, Setting::Url | Setting::Drawn) || at + length == run.end)
            {
                // The reference still links, but no longer follows the keyword.
                edits.replace(words.after(at + length), " issue");
            }
            at += length;
        }
    }
}

/// Whether an `@` between these names a user or a team.
fn is_mention(before: &str, after: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    // GitHub makes a link of an issue's number first, and what follows then starts a new run.
    let without_number = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let ends_reference = ["#", "GH-", "gh-"].iter().any(|it| without_number.ends_with(it));
    let in_word = before.trim_end_matches('_').ends_with(is_alphanumeric) && !ends_reference;
    let beyond = after.trim_start_matches(|c| is_alphanumeric(c) || c == '-' || c == '_');
    let is_domain = beyond.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_alphanumeric));
    after.starts_with(is_alphanumeric) && !in_word && !is_domain
}

/// The account that the text after an `@` names. `None` for a team, or past the longest name.
fn login(text: &str) -> Option<&str> {
    let text = &text[..text.floor_char_boundary(64)];
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_".contains(c));
    let login = &text[..text.len() - rest.len()];
    (!rest.starts_with('/') && login.len() <= 39).then_some(login)
}

/// If `c` is the sign in `#12` or `GH-12`, one that looks like it and refers to nothing.
fn defused_reference(c: char, before: &str, after: &str) -> Option<&'static str> {
    let follows_gh =
        || before.as_bytes().last_chunk::<2>().is_some_and(|it| it.eq_ignore_ascii_case(b"gh"));
    match c {
        _ if !after.starts_with(|c: char| c.is_ascii_digit()) => None,
        '#' => Some("\u{ff03}"),
        '-' if follows_gh() => Some("\u{2011}"),
        _ => None,
    }
}

/// The `owner/name` that ends `text`, or nothing.
fn repository(text: &str) -> &str {
    // This is room for the longest.
    let text = &text[text.floor_char_boundary(text.len().saturating_sub(160))..];
    let start = text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "._-/".contains(c));
    Some(&text[start.len()..]).filter(|name| name.contains('/')).unwrap_or_default()
}

/// The length of the closing keyword that starts `text`, if a reference to an issue follows it.
fn closing_keyword(text: &str) -> Option<usize> {
    let starts = |keyword: &&&str| super::strip_prefix_in_any_case(text, keyword).is_some();
    let length = CLOSING_KEYWORDS.iter().filter(starts).map(|keyword| keyword.len()).max()?;
    let rest = &text[length..];
    let next = rest.trim_start_matches(|c: char| c.is_whitespace() || ":*_~[<>\\".contains(c));
    (next.len() < rest.len() || next.starts_with('#')).then_some(())?;

    // This is room for the longest reference: a URL with an owner's and a repository's name.
    let next = &next[..next.floor_char_boundary(256)];
    let path = next.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "._-/:".contains(c));
    let name = next[..next.len() - path.len()].to_ascii_lowercase();
    let numbered =
        |text: Option<&str>| text.is_some_and(|n| n.starts_with(|c: char| c.is_ascii_digit()));
    let refers = numbered(path.strip_prefix('#'))
        || numbered(name.strip_prefix("gh-"))
        || ["/issues/", "/pull/"].iter().any(|kind| numbered(name.split(kind).nth(1)));
    refers.then_some(length)
}
