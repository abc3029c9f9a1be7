//! HTML, entities and the syntax of links, judged by their spelling alone.
//!
//! Nothing is dropped here. What is not plainly harmless is escaped, so that it shows as text.

use pulldown_cmark::Event;

use super::characters::is_invisible;
use super::{parser, strip_prefix_in_any_case, urls};

const BLOCK_TAGS: [&str; 2] = ["details", "summary"];
/// Parsers differ over a line that starts with one of these tags, so they are allowed only later in
/// a line.
const INLINE_TAGS: [&str; 7] = ["b", "i", "em", "strong", "kbd", "br", "br/"];

/// What is known of the lines around a place.
#[derive(Clone, Copy)]
pub struct Markup {
    /// Without a `>`, `a<b` is no tag.
    can_close_tag: bool,
}

impl Markup {
    pub fn of(lines: &str) -> Self {
        Self { can_close_tag: lines.contains('>') }
    }

    /// Whether the `<` between `before` and `after` might open a tag that is not allowed.
    pub fn opens_tag(self, before: &str, after: &str) -> bool {
        if !after.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c)) {
            return false;
        }
        let first = starts_line(before);
        let name = after.strip_prefix('/').unwrap_or(after);
        let is = |tag: &&str| {
            let rest = strip_prefix_in_any_case(name, tag).unwrap_or_default();
            [">", " />", " open>"].iter().any(|end| rest.starts_with(end))
        };
        let mut ends = after.chars().filter(|&c| c.is_ascii_whitespace() || c == '<' || c == '>');
        let allowed = BLOCK_TAGS.iter().any(is)
            || (!first && INLINE_TAGS.iter().any(is))
            || (urls::is_web(after) && ends.next() == Some('>'));
        !allowed && (first || self.can_close_tag)
    }
}

/// Whether the text after a `&` could spell a URL, a mention or a hidden character unnoticed.
pub fn is_disguise(after: &str) -> bool {
    let name = after.strip_prefix('#').unwrap_or(after);
    let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    let numeric = name.len() < after.len();
    if !rest.starts_with(';') {
        // In raw HTML, a number and the soft hyphen need no semicolon.
        return if numeric { rest.len() < name.len() } else { name.starts_with("shy") };
    }
    let entity = format!("&{};", &after[..after.len() - rest.len()]);
    let harmless = |c: char| "<>&\"'|*`[]".contains(c) || !(c.is_ascii() || is_invisible(c));
    parser(&entity).any(|(event, _)| match event {
        Event::Text(text) if *text == entity => numeric,
        Event::Text(text) => !text.chars().all(harmless),
        _ => false,
    })
}

/// Whether a link may have this destination. The host of a URL is judged with all other URLs.
pub fn is_plain_destination(text: &str) -> bool {
    let text = text.trim_start_matches(' ');
    let text = text.strip_prefix('<').unwrap_or(text);
    text.starts_with('#') || urls::is_web(text)
}

/// Whether `[label]:` and then `after` might define a footnote, or a link that is not plain.
pub fn defines(label: &str, after: &str) -> bool {
    let blank = [' ', '\t'];
    let destination = after.trim_start_matches(blank);
    let title = destination.trim_start_matches(|c: char| !c.is_ascii_whitespace());
    let is_sentence = !destination.starts_with('<')
        && title.trim_start_matches(blank).starts_with(|c| !"\"'(\n".contains(c));
    label.starts_with('^') || !(is_sentence || is_plain_destination(after))
}

/// Whether nothing but the markers of quotes, lists and tasks can precede this place on its line.
pub fn starts_line(before: &str) -> bool {
    let text = before.trim_end_matches(is_marker);
    let task = ["[ ]", "[x]", "[X]"].iter().find_map(|task| text.strip_suffix(task));
    let text = task.unwrap_or(text).trim_end_matches(is_marker);
    text.is_empty() || text.ends_with('\n')
}

pub fn is_marker(c: char) -> bool {
    c.is_ascii_digit() || " \t>-+*.)".contains(c)
}
