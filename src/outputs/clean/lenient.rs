//! The two kinds of link that GitHub's parser accepts and comrak does not. A backslash, which is
//! not shown, makes each plain text to both.

use super::source::{Edits, Place, Traced};

/// A longer destination is not read to its end, which keeps the time linear.
const MAX_DESTINATION_BYTES: usize = 512;

/// `text` is what comrak takes for plain text in `source`.
pub fn escape(source: &str, text: &Traced, edits: &mut Edits) {
    for (at, _) in text.text.match_indices("](").chain(text.text.match_indices("]:")) {
        escape_link(source, text.place(at..at + 1), edits);
    }
    // GitHub links `www.` with all that follows it, even markup.
    if text.text.ends_with("www.") {
        let dot = text.place(text.text.len() - 1..text.text.len());
        let is_joined = dot.clone().is_none_or(|dot| {
            source[..dot.end].ends_with("www.")
                && source[dot.end..].starts_with(|c: char| !c.is_ascii_whitespace())
        });
        if is_joined {
            edits.replace(dot, "\\.");
        }
    }
}

/// GitHub lets a link or a definition, whose label ends with `label`, leave a parenthesis open.
pub fn escape_link(source: &str, label: Place, edits: &mut Edits) {
    let Some(label) = label else { return edits.replace(None, "") };
    let Some(rest) = source[label.end..].strip_prefix(['(', ':']) else { return };
    let rest = rest.trim_start_matches([' ', '\t']);
    let starts_line = rest.starts_with(['\r', '\n']);
    let rest = rest.trim_start_matches(|c| starts_line && " \t\r\n>".contains(c));
    let (mut open, mut is_escaped, mut may_leave) = (0, false, false);
    for (count, byte) in rest.bytes().take_while(|byte| !byte.is_ascii_whitespace()).enumerate() {
        match byte {
            _ if count == MAX_DESTINATION_BYTES => {
                (open, may_leave) = (1, true);
                break;
            }
            b'(' if !is_escaped => open += 1,
            b')' if !is_escaped && open == 0 => break,
            b')' if !is_escaped => open -= 1,
            // Without one of these, it names a file beside the page.
            _ => may_leave |= b"/\\:&".contains(&byte),
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    if open > 0 && may_leave {
        edits.replace(Some(label.end..label.end), "\\");
    }
}
