//! The edits that need a parser: whole links, their definitions, and HTML comments.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Tag, TagEnd};

use super::{Allows, Edited, REDACTED, parser, urls};

/// `None` if there is nothing to do.
pub fn edit(text: &str, allows: &Allows) -> Option<String> {
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let mut events = parser(text);
    let mut needed_definitions = HashSet::new();
    // Whether each link that is open here is being redacted, and where the last text ended.
    let (mut open, mut label_end) = (Vec::new(), 0);
    while let Some((event, range)) = events.next() {
        let mut end = range.end;
        match event {
            Event::Start(
                Tag::Link { link_type, dest_url, id, .. }
                | Tag::Image { link_type, dest_url, id, .. },
            ) => {
                let bracketed = !matches!(link_type, LinkType::Autolink | LinkType::Email);
                let foreign = is_foreign(&dest_url, allows);
                end = range.start + if text[range.clone()].starts_with('!') { 2 } else { 1 };
                match (foreign, bracketed) {
                    (true, true) => edits.push((range.start..end, String::new())),
                    (true, false) => edits.push((range, REDACTED.into())),
                    (false, _) => needed_definitions
                        .extend(events.reference_definitions().get(&id).map(|def| def.span.start)),
                }
                open.push(foreign && bracketed);
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let space = if text[..label_end].ends_with('[') { "" } else { " " };
                let redacted = open.pop().filter(|&redacted| redacted);
                edits.extend(
                    redacted.map(|_| (label_end.min(end)..end, format!("{space}{REDACTED}"))),
                );
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                edits.extend(comments(text, range).map(|comment| (comment, String::new())));
            }
            _ => {}
        }
        label_end = end;
    }
    // A link definition is invisible and could hide text, so it stays only if a visible link uses
    // it.
    for (label, definition) in events.reference_definitions().iter() {
        if !label.starts_with('^') && !needed_definitions.contains(&definition.span.start) {
            edits.push((definition.span.clone(), String::new()));
        }
    }
    edits.sort_by_key(|(range, _)| range.start);
    let mut edited = Edited::new(text);
    edits.iter().for_each(|(range, with)| edited.replace(range.clone(), with));
    (!edits.is_empty()).then(|| edited.finish())
}

/// A relative link does not count, since it may be code such as `table[i](x)`. A later step escapes
/// it, so that it shows as it was written.
fn is_foreign(destination: &str, allows: &Allows) -> bool {
    let is_slash = |c| c == '/' || c == '\\';
    let names_host =
        destination.strip_prefix(is_slash).is_some_and(|rest| rest.starts_with(is_slash));
    match url::Url::parse(destination) {
        Ok(url) => !(urls::is_web(destination) && url.host_str().is_some_and(allows)),
        Err(error) => names_host || error != url::ParseError::RelativeUrlWithoutBase,
    }
}

/// A comment that is never closed is left here. A later step escapes it, which shows all that it
/// hid.
fn comments(text: &str, mut within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = within.start + text[within.clone()].find("<!--")?;
        within.start = start + 2 + text[start + 2..within.end].find("-->")? + 3;
        Some(start..within.start)
    })
}
