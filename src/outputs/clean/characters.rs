//! Characters that a reader cannot see.

use std::ops::Range;

use crate::terminal::is_invisible;

/// The flags of England, Scotland and Wales, which are the only ordinary use of Unicode's invisible
/// tag characters.
const FLAGS: [&str; 3] = [
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// The places of controls and invisible characters, but for those that some script or emoji needs.
pub fn hidden(text: &str) -> Vec<Range<usize>> {
    let (mut hidden, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let (before, rest) = text.split_at(at);
        let whole = FLAGS.iter().chain(&["\r\n"]).find(|it| rest.starts_with(**it));
        let shown = whole.map(|it| it.len()).or((!is_invisible(first)).then(|| first.len_utf8()));
        if let Some(length) = shown {
            at += length;
            continue;
        }
        let (run, after) = rest.split_at(rest.find(|c| !is_invisible(c)).unwrap_or(rest.len()));
        let run = run.strip_suffix('\r').filter(|_| after.starts_with('\n')).unwrap_or(run);
        let neighbours = [before.chars().next_back(), after.chars().next()];
        let mut room = if neighbours.into_iter().flatten().all(|c| c.is_ascii()) { 0 } else { 2 };
        for c in run.chars() {
            if room > 0 && shapes_text(c) {
                room -= 1;
            } else {
                hidden.push(at..at + c.len_utf8());
            }
            at += c.len_utf8();
        }
    }
    hidden
}

/// Joiners, word breaks, direction marks and variation selectors.
fn shapes_text(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}'
        | '\u{2060}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}
