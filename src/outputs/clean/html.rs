//! Raw HTML, which the Markdown parser passes on unread.
//!
//! A tag stays if it is well formed, shows what it holds and leads to no other host. Any other is
//! escaped, so that it shows as text. What remains is read alike by every browser.

use std::ops::Range;

use super::prose::{Setting, Shown};
use super::source::{self, Edits, Place, Traced};
use super::{Allows, urls};

/// These always start a new line.
const BLOCK_TAGS: &str = "blockquote dd details div dl dt h1 h2 h3 h4 h5 h6 li ol p pre summary ul";
const OTHER_TAGS: &str = "a abbr b big br caption center cite code col colgroup del dfn em \
                          figcaption figure font hr i img ins kbd mark picture q rt ruby s samp \
                          small source span strike strong sub sup table tbody td tfoot th thead \
                          time tr tt u var wbr";
/// GitHub's parser shows these as text by itself.
const ESCAPED_TAGS: &str = "iframe noembed noframes plaintext script style title xmp";
/// GitHub drops nearly all others, so they could only hide text.
const ATTRIBUTES: &str = "align alt border cellpadding cellspacing class clear color colspan dir \
                          height href hspace id lang media name open rel rowspan size src srcset \
                          start target title type valign vspace width";
/// These are words for a reader, or a URL. Any other with a long value could only hide text.
const LONG_ATTRIBUTES: &str = "alt href src srcset title";
const MAX_VALUE_BYTES: usize = 100;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub struct Html<'a> {
    allows: &'a Allows,
    /// The `<` of a `<picture>` that is still open, and how much had been shown before it.
    picture: Option<(Place, usize)>,
}

struct Tag<'a> {
    name: String,
    is_closing: bool,
    /// Each one's name, value, and range with the space before it.
    attributes: Vec<(String, &'a str, Range<usize>)>,
    length: usize,
}

impl<'a> Html<'a> {
    pub fn new(allows: &'a Allows) -> Self {
        Self { allows, picture: None }
    }

    /// Whether `html` starts with the tag of an element in which GitHub looks for no mentions.
    pub fn opens_shelter(html: &str) -> bool {
        Tag::parse(html).filter(|tag| !tag.is_closing).is_some_and(|tag| {
            let href = tag.attributes.iter().find(|it| it.0 == "href");
            is_in("code pre", &tag.name)
                || (tag.name == "a" && href.is_some_and(|it| urls::stays_link(&decode(it.1))))
        })
    }

    pub fn read(&mut self, html: &Traced, shown: &mut Shown, edits: &mut Edits) {
        let (mut at, mut words, mut setting) = (0, Traced::default(), Setting::Prose);
        let last_comment_end = html.text.rfind("-->").unwrap_or(0);
        while let Some(c) = html.text[at..].chars().next() {
            let rest = &html.text[at..];
            if rest.starts_with("<!--") && at < last_comment_end {
                let end = at + 2 + rest[2..].find("-->").unwrap_or(0) + 3;
                edits.replace(html.place(at..end), "");
                at = end;
                continue;
            }
            let tag = Tag::parse(rest);
            if let Some(tag) = tag.as_ref().filter(|tag| self.allows_tag(tag)) {
                shown.push(std::mem::take(&mut words), setting);
                setting =
                    if Self::opens_shelter(rest) { Setting::Sheltered } else { Setting::Prose };
                for (_, _, part) in tag.attributes.iter().filter(|it| !tag.keeps(&it.0, it.1)) {
                    edits.replace(html.place(at + part.start..at + part.end), "");
                }
                self.meet(tag, html.place(at..at + 1), shown, edits);
                at += tag.length;
                continue;
            }
            let opens = |c: char| c.is_ascii_alphabetic() || "/!?".contains(c);
            let is_text =
                tag.is_some_and(|it| it.attributes.is_empty() && is_in(ESCAPED_TAGS, &it.name));
            if c == '<' && rest[1..].starts_with(opens) && !is_text {
                edits.replace(html.place(at..at + 1), "&lt;");
            }
            let (meant, length) = character(rest);
            words.push(&meant, html.place(at..at + length));
            at += length;
        }
        shown.push(words, setting);
    }

    fn allows_tag(&self, tag: &Tag) -> bool {
        let is_allowed = |(name, value, _): &(String, &str, _)| match &**name {
            "href" | "src" => urls::is_allowed(&decode(value), self.allows),
            // A comma may part two URLs or be within one.
            "srcset" => decode(value)
                .split(SPACE)
                .flat_map(|word| word.split(',').chain([word.trim_start_matches(',')]))
                .all(|url| urls::is_allowed(url, self.allows)),
            _ => true,
        };
        (is_in(BLOCK_TAGS, &tag.name) || is_in(OTHER_TAGS, &tag.name))
            && tag.attributes.iter().all(is_allowed)
    }

    fn meet(&mut self, tag: &Tag, opening: Place, shown: &mut Shown, edits: &mut Edits) {
        if tag.name == "picture" && tag.is_closing {
            self.finish(shown, edits);
        } else if tag.name == "picture" {
            // One that is still open would outlast this one's end.
            if let Some((outer, _)) = self.picture.replace((opening, shown.count())) {
                edits.replace(outer, "&lt;");
            }
        } else if tag.name == "br" {
            shown.push(Traced::verbatim("\n", None), Setting::Prose);
        } else if is_in(BLOCK_TAGS, &tag.name) && !tag.is_closing {
            shown.interrupt();
        }
        shown.push_seam();
    }

    /// GitHub may hide the text in a `<picture>`, so one that holds some is escaped.
    pub fn finish(&mut self, shown: &Shown, edits: &mut Edits) {
        if let Some((opening, _)) = self.picture.take().filter(|it| it.1 < shown.count()) {
            edits.replace(opening, "&lt;");
        }
    }
}

impl<'a> Tag<'a> {
    fn keeps(&self, attribute: &str, value: &str) -> bool {
        let fits = value.len() <= MAX_VALUE_BYTES || is_in(LONG_ATTRIBUTES, attribute);
        !self.is_closing && is_in(ATTRIBUTES, attribute) && fits
    }

    /// It never reads past the next `<`, which keeps the time linear.
    fn parse(html: &'a str) -> Option<Self> {
        let inner = html.strip_prefix('<')?;
        let html = &html[..inner.find('<').map_or(html.len(), |at| at + 1)];
        let is_closing = inner.starts_with('/');
        let (name, mut rest) = word(&html[1 + usize::from(is_closing)..])?;
        let mut attributes = Vec::new();
        loop {
            let (start, next) = (html.len() - rest.len(), rest.trim_start_matches(SPACE));
            if let Some(after) = next.strip_prefix('>').or(next.strip_prefix("/>")) {
                return Some(Self {
                    name,
                    is_closing,
                    attributes,
                    length: html.len() - after.len(),
                });
            }
            let (attribute, after) = word(next).filter(|_| next.len() < rest.len())?;
            let value;
            (value, rest) = match after.trim_start_matches(SPACE).strip_prefix('=') {
                Some(after) => split_value(after.trim_start_matches(SPACE))?,
                None => ("", after),
            };
            attributes.push((attribute, value, start..html.len() - rest.len()));
        }
    }
}

/// The name that starts `text`, in lower case, and what follows it.
fn word(text: &str) -> Option<(String, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_:.".contains(c));
    let name = &text[..text.len() - rest.len()];
    (!name.is_empty()).then(|| (name.to_ascii_lowercase(), rest))
}

fn split_value(text: &str) -> Option<(&str, &str)> {
    match text.chars().next()? {
        quote @ ('"' | '\'') => text[1..].split_once(quote),
        _ => Some(text.split_at(text.find(|c| SPACE.contains(&c) || c == '>')?)),
    }
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

fn decode(mut text: &str) -> String {
    let mut decoded = String::new();
    while !text.is_empty() {
        let (meant, length) = character(text);
        decoded += &meant;
        text = &text[length..];
    }
    decoded
}

/// What a browser makes of the start of `text`, and the length of that. Unlike Markdown, it takes a
/// number of any length, and needs no semicolon after one or after some names.
fn character(text: &str) -> (String, usize) {
    let number = || {
        let text = text.strip_prefix("&#")?;
        let (digits, radix) = text.strip_prefix(['x', 'X']).map_or((text, 10), |it| (it, 16));
        let rest = digits.trim_start_matches(|c: char| c.is_digit(radix));
        let code = u32::from_str_radix(&digits[..digits.len() - rest.len()], radix).ok()?;
        Some((char::from_u32(code)?, rest.strip_prefix(';').unwrap_or(rest)))
    };
    let name = || {
        let names = [("&shy", '\u{ad}'), ("&nbsp", '\u{a0}')];
        let (c, rest) = names.iter().find_map(|(name, c)| Some((*c, text.strip_prefix(name)?)))?;
        Some((c, rest.strip_prefix(';').unwrap_or(rest)))
    };
    let lenient = number().or_else(name).map(|(c, rest)| (c.into(), text.len() - rest.len()));
    lenient.or_else(|| source::entity(text)).unwrap_or_else(|| {
        let length = text.ceil_char_boundary(1);
        (text[..length].into(), length)
    })
}
