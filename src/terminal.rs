//! Makes untrusted text safe to show to a person.
//!
//! Text from an enclave, an agent, a server or git could otherwise drive the terminal with escape
//! sequences, or hide and reorder what the reader sees. Nothing that leaves this module holds such
//! a character. Each is shown as an escape, such as `\u{1b}`, so the reader knows that it was there.

use std::fmt::Write as _;
use std::io::{self, ErrorKind, Read, Write};

/// Keeps newlines and tabs, and shows every other invisible character as an escape.
pub fn clean(text: &str) -> String {
    escape(text, is_invisible)
}

/// Like [`clean`], but also escapes newlines and tabs, so the text cannot pose as a line of ours.
pub fn clean_line(text: &str) -> String {
    escape(text, |c| c.is_control() || is_invisible(c))
}

/// Rewrites JSON from `serde_json` with its invisible characters as `\uXXXX`. The value is the
/// same, since such characters occur only inside its strings.
pub fn clean_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        if is_invisible(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Copies a stream through [`clean`] as it arrives. Bytes that are not UTF-8 are shown as `\xff`.
pub fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let (mut buffer, mut pending) = ([0; 8192], Vec::new());
    loop {
        let count = match from.read(&mut buffer) {
            Ok(0) => return to.write_all(clean_bytes(&pending).as_bytes()),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            read => read?,
        };
        pending.extend(&buffer[..count]);
        // Invalid bytes at the very end may be a character that the next read completes.
        let unfinished = pending.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let ready = pending.len() - unfinished;
        to.write_all(clean_bytes(&pending[..ready]).as_bytes())?;
        pending.drain(..ready);
    }
}

fn clean_bytes(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks
        .map(|chunk| format!("{}{}", clean(chunk.valid()), chunk.invalid().escape_ascii()))
        .collect()
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// The C0 and C1 controls (except newline and tab), the line and paragraph separators, the
/// annotation marks, and all that Unicode calls "default ignorable": direction marks and overrides,
/// joiners, fillers, variation selectors and tags.
pub fn is_invisible(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_characters_are_shown_and_ordinary_text_is_kept() {
        let text = "\x1b[2J\u{9b}1m\u{202e}\u{e0041}\r\0\x7f";
        assert_eq!(clean(text), r"\u{1b}[2J\u{9b}1m\u{202e}\u{e0041}\r\u{0}\u{7f}");
        let ordinary = "naïve \"שלום\" 日本語 🦀 e\u{301} C:\\dir\n\tnext";
        assert_eq!(clean(ordinary), ordinary);
        assert_eq!(clean_line("a\n\tb\u{2028}é"), r"a\n\tb\u{2028}é");
    }

    #[test]
    fn json_keeps_its_value() {
        let every_character: String = ('\0'..='\u{e1000}').collect();
        let value = serde_json::json!({"k\u{202e}": ["\\\u{9b}", every_character]});
        let shown = clean_json(&format!("{value:#}"));
        assert!(!shown.contains(is_invisible));
        assert!(serde_json::from_str::<serde_json::Value>(&shown).unwrap() == value);
    }

    #[test]
    fn a_stream_is_cleaned_alike_wherever_its_reads_end() {
        let bytes = ["é🦀\u{9b}\u{202e}".as_bytes(), b"\x9b\xff\xe2\x80x\x1b\n\xf0\x9f"].concat();
        for first in 0..=bytes.len() {
            for second in first..=bytes.len() {
                let reads = bytes[..first].chain(&bytes[first..second]).chain(&bytes[second..]);
                let mut shown = Vec::new();
                copy(reads, &mut shown).unwrap();
                let expected = "é🦀\\u{9b}\\u{202e}\\x9b\\xff\\xe2\\x80x\\u{1b}\n\\xf0\\x9f";
                assert_eq!(String::from_utf8(shown).unwrap(), expected);
            }
        }
    }
}
