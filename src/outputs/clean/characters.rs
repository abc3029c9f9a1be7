//! Characters that a reader cannot see.

pub use crate::terminal::is_invisible;

/// The flags of England, Scotland and Wales, which are the only ordinary use of Unicode's invisible
/// tag characters.
const FLAGS: [&str; 3] = [
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// Drops controls and invisible characters, but for those that some script or emoji needs.
pub fn visible(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let shown = FLAGS.iter().find(|flag| rest.starts_with(**flag)).map(|flag| flag.len());
        if let Some(length) = shown.or((!is_invisible(first)).then(|| first.len_utf8())) {
            kept.push_str(&rest[..length]);
            rest = &rest[length..];
            continue;
        }
        let (run, after) = rest.split_at(rest.find(|c| !is_invisible(c)).unwrap_or(rest.len()));
        let neighbours = [kept.chars().next_back(), after.chars().next()];
        if neighbours.into_iter().flatten().any(|neighbour| !neighbour.is_ascii()) {
            kept.extend(run.chars().filter(|&c| shapes_text(c)).take(2));
        }
        rest = after;
    }
    kept
}

/// Joiners, word breaks, direction marks and variation selectors.
fn shapes_text(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}'
        | '\u{2060}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}
