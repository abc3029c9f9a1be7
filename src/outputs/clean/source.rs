//! The way back from what the parser reports to the bytes that were written, and edits to those.

use std::ops::Range;

use comrak::nodes::{LineColumn, Sourcepos};

/// A part of the source. `None` if the parser's position for it proved wrong.
pub type Place = Option<Range<usize>>;

/// How far the parser's columns may lag, as they do by one for each `\|` in a table's cell.
const MAX_LAG: usize = 64;

pub struct Source<'a> {
    pub text: &'a str,
    line_starts: Vec<usize>,
}

/// Text that knows the place of each of its bytes.
#[derive(Default)]
pub struct Traced {
    pub text: String,
    places: Vec<Place>,
}

#[derive(Default)]
pub struct Edits(Vec<(Place, &'static str)>);

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        let later = text.match_indices('\n').map(|(at, _)| at + 1);
        Self { text, line_starts: [0].into_iter().chain(later).collect() }
    }

    pub fn place(&self, position: Sourcepos) -> Place {
        let range = self.offset(position.start)?..self.offset(position.end)? + 1;
        self.text.get(range.clone()).map(|_| range)
    }

    fn offset(&self, at: LineColumn) -> Option<usize> {
        (self.line_starts.get(at.line.checked_sub(1)?)? + at.column).checked_sub(1)
    }

    /// Traces a text from within one line, whose entities and escapes the parser has resolved.
    pub fn inline(&self, text: &str, start: LineColumn) -> Traced {
        // The parser starts a text after the backslash that escapes its first character.
        let with_escape = |at: usize| {
            let before = self.text.as_bytes().get(..at).unwrap_or_default().iter().rev();
            let is_escaped = text.starts_with(|c: char| c.is_ascii_punctuation())
                && before.take_while(|&&byte| byte == b'\\').count() % 2 == 1;
            at - usize::from(is_escaped)
        };
        let starts =
            self.offset(start).map(with_escape).into_iter().flat_map(|at| at..=at + MAX_LAG);
        let mut traces = starts.filter_map(|at| match self.text.get(at..)?.starts_with(text) {
            true => Some(Traced::verbatim(text, Some(at))),
            false => self.resolved(text, at),
        });
        traces.next().unwrap_or_else(|| Traced::verbatim(text, None))
    }

    fn resolved(&self, mut text: &str, mut at: usize) -> Option<Traced> {
        let mut traced = Traced::default();
        while let Some(c) = text.chars().next() {
            let written = &self.text[at..];
            let is_escaped = c.is_ascii_punctuation()
                && written.strip_prefix('\\').is_some_and(|rest| rest.starts_with(c));
            let (shown, length) = match entity(written) {
                Some((meant, length)) if text.starts_with(&meant) => (meant.len(), length),
                _ if is_escaped => (1, 2),
                _ => written.starts_with(c).then_some((c.len_utf8(), c.len_utf8()))?,
            };
            traced.push(&text[..shown], Some(at..at + length));
            (text, at) = (&text[shown..], at + length);
        }
        Some(traced)
    }

    /// Traces the lines of a block, from which the parser has taken the markers of quotes and lists.
    pub fn block(&self, text: &str, first_line: usize) -> Traced {
        let mut traced = Traced::default();
        for (number, line) in (first_line..).zip(text.split_inclusive('\n')) {
            let line = line.trim_start_matches([' ', '\t']);
            let start = self.line_starts.get(number - 1).copied().unwrap_or(self.text.len());
            let end = self.line_starts.get(number).copied().unwrap_or(self.text.len());
            let found = self.text[start..end].rfind(line.trim_end_matches(['\r', '\n']));
            traced.append(Traced::verbatim(line, found.map(|at| start + at)));
        }
        traced
    }
}

impl Traced {
    /// Text that stands at `start` just as it is.
    pub fn verbatim(text: &str, start: Option<usize>) -> Self {
        let place = |offset| start.map(|start| start + offset..start + offset + 1);
        Self { text: text.into(), places: (0..text.len()).map(place).collect() }
    }

    pub fn push(&mut self, text: &str, place: Place) {
        self.text.push_str(text);
        self.places.resize(self.text.len(), place);
    }

    pub fn append(&mut self, mut other: Self) {
        self.text.push_str(&other.text);
        self.places.append(&mut other.places);
    }

    /// Where a part of it was written. The part is not empty.
    pub fn place(&self, part: Range<usize>) -> Place {
        Some(self.places[part.start].clone()?.start..self.places[part.end - 1].clone()?.end)
    }

    /// The empty place after the text up to `end`.
    pub fn after(&self, end: usize) -> Place {
        self.place(end - 1..end).map(|place| place.end..place.end)
    }
}

impl Edits {
    pub fn replace(&mut self, place: Place, with: &'static str) {
        self.0.push((place, with));
    }

    /// An edit that overlaps an earlier one, or has no place, is left to the next round. `None` if
    /// no edit has one.
    pub fn apply(mut self, source: &str) -> Option<String> {
        self.0.sort_by_key(|(place, _)| place.as_ref().map(|place| place.start));
        let (mut output, mut copied, mut is_stuck) = (String::new(), 0, !self.0.is_empty());
        for (place, with) in self.0.into_iter().filter_map(|(place, with)| Some((place?, with))) {
            if let Some(between) =
                source.get(copied..place.start).filter(|_| source.get(place.clone()).is_some())
            {
                output.extend([between, with]);
                (copied, is_stuck) = (place.end, false);
            }
        }
        Some(output + &source[copied..])
            .filter(|output| !is_stuck && (copied == 0 || output != source))
    }
}

/// What the entity that starts `text` stands for, and its length.
pub fn entity(text: &str) -> Option<(String, usize)> {
    let name = text.strip_prefix('&')?;
    let length =
        name.bytes().take(33).position(|byte| !byte.is_ascii_alphanumeric() && byte != b'#')?;
    let written = name[length..].starts_with(';').then(|| &text[..length + 2])?;
    // The letters keep a space from being trimmed.
    let arena = comrak::Arena::new();
    let root = comrak::parse_document(&arena, &format!("a{written}a"), &Default::default());
    let node = root.first_child()?.first_child()?.data();
    let meant = node.value.text()?.strip_prefix('a')?.strip_suffix('a')?;
    (meant != written).then(|| (meant.to_owned(), written.len()))
}
