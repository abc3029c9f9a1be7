//! The places where GitHub's parser is known to nest blocks differently from ours.

use std::collections::HashSet;
use std::ops::Range;

use super::markup::is_marker;

/// The parts of `text` in which nothing is sure to be code, in order. `agreed` holds the start of
/// each line that both parsers take for a table row or a horizontal rule.
pub fn find(text: &str, blocks: &[Range<usize>], agreed: &HashSet<usize>) -> Vec<Range<usize>> {
    let mut disputed = Vec::new();
    let mut blocks = blocks.iter().peekable();
    let (mut start, mut since, mut after_blank) = (0, None, false);
    for line in text.split_inclusive('\n') {
        // An unindented line after a blank one ends every list and quote, so from here the parsers
        // agree again.
        if after_blank && !line.starts_with(char::is_whitespace) {
            disputed.extend(since.take().map(|since| since..start));
        }
        while blocks.next_if(|block| block.end <= start).is_some() {}
        let block = blocks.peek().filter(|block| block.start < start);
        let is_outermost =
            |at| text[at..].starts_with(['`', '~']) && (at == 0 || text[..at].ends_with('\n'));
        let is_odd = match block {
            Some(block) => is_tabbed_quote(line) && !is_outermost(block.start),
            None if agreed.contains(&start) => is_tabbed_quote(line),
            None => is_tabbed_quote(line) || is_stray_rule(line) || is_empty_item(line),
        };
        since = since.or(is_odd.then_some(start));
        // Once they may differ over whether a code fence is open, the rest of the text is in doubt.
        if since.is_some() && ((is_odd && block.is_some()) || is_fence(line)) {
            break;
        }
        after_blank = line.trim_matches([' ', '\t', '\n']).is_empty();
        start += line.len();
    }
    disputed.extend(since.map(|since| since..text.len()));
    disputed
}

pub fn is_table_rule(line: &str) -> bool {
    line.contains('-') && line.chars().all(|c| " \t>|:-".contains(c))
}

fn is_stray_rule(line: &str) -> bool {
    is_table_rule(line.trim_end()) && line.contains(['|', ':'])
}

fn is_fence(line: &str) -> bool {
    line.contains("```") || line.contains("~~~")
}

fn split_markers(line: &str) -> (&str, &str) {
    line.split_at(line.find(|c| !is_marker(c)).unwrap_or(line.len()))
}

fn is_tabbed_quote(line: &str) -> bool {
    split_markers(line).0.split_once('\t').is_some_and(|(_, after)| after.contains('>'))
}

fn is_empty_item(line: &str) -> bool {
    let (markers, content) = split_markers(line);
    let last = markers.split([' ', '\t', '>']).rfind(|word| !word.is_empty()).unwrap_or_default();
    let is_numbered = last.strip_suffix(['.', ')']).is_some_and(|n| n.parse::<u32>().is_ok());
    let is_bullet = matches!(last, "-" | "+" | "*") || is_numbered;
    is_bullet && matches!(content.trim_end(), "" | "[ ]" | "[x]" | "[X]")
}
