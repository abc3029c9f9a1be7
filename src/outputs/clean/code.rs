//! Finds the text that is not code. Code is not cleaned, so a part counts as code only where
//! GitHub's parser is sure to agree with ours.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Tag};

use super::dispute::{self, is_table_rule};
use super::markup::Markup;
use super::parser;

/// In GitHub's parser, a run of more backticks than this does not start a code span.
const MAX_BACKTICKS: usize = 80;

/// Text that is not code, within one run of lines that has no blank one.
pub struct Stretch {
    pub range: Range<usize>,
    /// `None` outside Markdown.
    pub markup: Option<Markup>,
}

pub fn outside(text: &str) -> Vec<Stretch> {
    let (mut blocks, mut spans, mut agreed) = (Vec::new(), Vec::new(), HashSet::new());
    for (event, range) in parser(text) {
        match event {
            Event::Start(Tag::CodeBlock(kind))
                if !is_drawn_with_links(&kind, &text[range.clone()]) =>
            {
                blocks.push(range);
            }
            Event::Start(Tag::TableHead) => _ = agreed.insert(range.end),
            Event::Start(Tag::TableRow) | Event::Rule => _ = agreed.insert(range.start),
            Event::Code(_) => spans.push(range),
            _ => {}
        }
    }
    let disputed = dispute::find(text, &blocks, &agreed);
    let next_dispute = |at: usize| {
        let next = disputed.get(disputed.partition_point(|dispute| dispute.end <= at));
        next.map_or(text.len(), |dispute| dispute.start)
    };
    blocks.iter_mut().for_each(|block| block.end = block.end.min(next_dispute(block.start)));
    blocks.retain(|block| !block.is_empty());
    spans.retain(|span| span.start < next_dispute(span.start));
    blocks.push(text.len()..text.len());

    let mut stretches = Vec::new();
    let mut spans = spans.into_iter().peekable();
    let mut start = 0;
    for block in blocks {
        for lines in paragraphs(text, start..block.start) {
            let markup = Some(Markup::of(&text[lines.clone()]));
            let may_be_table = text[lines.clone()].lines().any(is_table_rule);
            let (mut from, mut certain) = (lines.start, true);
            while let Some(span) = spans.next_if(|span| span.start < lines.end) {
                // If GitHub might pair one span's backticks differently, the same goes for every
                // later span of the paragraph.
                certain = certain
                    && is_certain(&text[from..span.start], &text[span.clone()], may_be_table);
                if certain {
                    stretches.push(Stretch { range: from..span.start, markup });
                    from = span.end;
                }
            }
            stretches.push(Stretch { range: from..lines.end, markup });
        }
        start = block.end;
    }
    stretches
}

/// GitHub renders some code blocks as diagrams or formulas, which can hold a link or an image.
fn is_drawn_with_links(kind: &CodeBlockKind, block: &str) -> bool {
    let CodeBlockKind::Fenced(info) = kind else { return false };
    let language = info.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
    matches!(language.as_str(), "mermaid" | "math") && block.contains("//")
}

fn paragraphs(text: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let (mut start, mut end) = (within.start, within.start);
    let mut paragraphs = Vec::new();
    for line in text[within.clone()].split_inclusive('\n') {
        end += line.len();
        if end == within.end || line.trim_ascii().is_empty() {
            paragraphs.push(start..end);
            start = end;
        }
    }
    paragraphs
}

/// Whether GitHub is sure to see `span` as code too. `before` is the text since the last span.
fn is_certain(before: &str, span: &str, may_be_table: bool) -> bool {
    // A bare URL runs to the next space, and takes a backtick with it.
    let word = before.rsplit([' ', '\t', '\n']).next().unwrap_or_default();
    let in_url = word.contains("://") || word.contains("www.");
    let splits_cells = may_be_table && span.replace("\\|", "").contains('|');
    // Parsers differ on which lines continue a paragraph, but all agree on one that starts with a
    // letter.
    let wraps_oddly = span
        .split('\n')
        .skip(1)
        .any(|line| may_be_table || !line.trim_start_matches(' ').starts_with(char::is_alphabetic));
    let backticks = span.len() - span.trim_start_matches('`').len();
    !(before.contains('`') || in_url || splits_cells || wraps_oddly || backticks > MAX_BACKTICKS)
}
