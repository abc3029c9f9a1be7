//! One pass over text that is not code.

use super::code::Stretch;
use super::markup::{self, Markup};
use super::urls::{self, Verdict};
use super::{Allows, Edited, REDACTED, strip_prefix_in_any_case};

const CLOSING_KEYWORDS: [&str; 9] =
    ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];
/// It looks like `@`, but is no mention to GitHub, or to the bots that search a comment's source.
const FULLWIDTH_AT: &str = "\u{ff20}";

/// What is known of the characters since the last space.
#[derive(Default)]
struct Word {
    is_url: bool,
    /// Whether GitHub might end a link or an entity inside the word, so that a later `@` is a
    /// mention and not part of an address.
    may_split: bool,
}

pub fn edit(edited: &mut Edited, stretch: Stretch, allows: &Allows) {
    let text = edited.source;
    let mut word = Word::default();
    let mut at = stretch.range.start;
    while let Some(c) = text.get(at..stretch.range.end).and_then(|rest| rest.chars().next()) {
        let (before, rest) = text.split_at(at);
        let previous = before.chars().next_back();
        let mut length = c.len_utf8();
        if let Some((verdict, judged)) = urls::judge(rest, previous, allows) {
            length = judged;
            match verdict {
                Verdict::Keep => {}
                Verdict::Close => edited.replace(at + length..at + length, "/"),
                Verdict::Redact => edited.replace(at..at + length, REDACTED),
            }
            word.is_url = !matches!(verdict, Verdict::Redact);
        } else if c == '@' && rest[1..].starts_with(|c: char| c.is_ascii_alphanumeric()) {
            let is_address = previous.is_some_and(|c| c.is_ascii_alphanumeric()) && !word.may_split;
            if word.is_url || !is_address {
                edited.replace(at..at + 1, if word.is_url { "%40" } else { FULLWIDTH_AT });
            }
        } else if !previous.is_some_and(|c| c.is_ascii_alphanumeric())
            && let Some(offset) = closed_issue(rest)
        {
            // The reference still links, but no longer follows the keyword.
            edited.replace(at + offset..at + offset, " issue");
        } else if let Some(markup) = stretch.markup {
            escape(edited, markup, at);
        }
        if c.is_ascii_whitespace() {
            word = Word::default();
        }
        word.may_split |= "@#&".contains(c);
        at += length;
    }
}

fn escape(edited: &mut Edited, markup: Markup, at: usize) {
    let (before, rest) = edited.source.split_at(at);
    match rest.as_bytes() {
        // These two become entities, since a backslash escapes nothing in raw HTML.
        [b'<', ..] if markup.opens_tag(before, &rest[1..]) => {
            edited.replace(at - escaping(before)..at + 1, "&lt;");
        }
        [b'&', ..] if markup::is_disguise(&rest[1..]) => {
            edited.replace(at - escaping(before)..at + 1, "&amp;");
        }
        [b']', b'(', ..] if !markup::is_plain_destination(&rest[2..]) => {
            edited.replace(at + 1..at + 1, "\\");
        }
        [b']', b':', ..]
            if label(before).is_some_and(|label| markup::defines(label, &rest[2..])) =>
        {
            edited.replace(at + 1..at + 1, "\\");
        }
        _ => {}
    }
}

/// 1 if a backslash escapes what follows `before`, else 0.
fn escaping(before: &str) -> usize {
    (before.len() - before.trim_end_matches('\\').len()) % 2
}

/// The label that `before` ends in, if its `[` starts a line.
fn label(before: &str) -> Option<&str> {
    if escaping(before) == 1 {
        return None;
    }
    let (at, bracket) =
        before.rmatch_indices(['[', ']']).find(|(at, _)| escaping(&before[..*at]) == 0)?;
    (bracket == "[" && markup::starts_line(&before[..at])).then(|| &before[at + 1..])
}

/// The length of the closing keyword that starts `text`, if a reference to an issue follows it.
fn closed_issue(text: &str) -> Option<usize> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    let keyword = &text[..text.len() - rest.len()];
    CLOSING_KEYWORDS.iter().find(|known| keyword.eq_ignore_ascii_case(known))?;

    let is_gap = |c: char| c.is_whitespace() || ":*_~[<>\\".contains(c);
    let mut next = rest.trim_start_matches(is_gap);
    while let Some(after) = ["&nbsp;", "b>", "i>", "em>", "strong>", "kbd>", "br>"]
        .iter()
        .find_map(|markup| strip_prefix_in_any_case(next.trim_start_matches('/'), markup))
    {
        next = after.trim_start_matches(is_gap);
    }
    // This is room for the longest reference: a URL with an owner's and a repository's name.
    let next = &next[..next.floor_char_boundary(256)];
    let path =
        next.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "._-/:\\".contains(c));
    let name = next[..next.len() - path.len()].to_ascii_lowercase();
    let numbered =
        |text: Option<&str>| text.is_some_and(|n| n.starts_with(|c: char| c.is_ascii_digit()));
    let refers = numbered(path.strip_prefix('#'))
        || numbered(name.strip_prefix("gh-"))
        || ["/issues/", "/pull/"].iter().any(|kind| numbered(name.split(kind).nth(1)));
    refers.then_some(keyword.len())
}
