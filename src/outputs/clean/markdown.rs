//! Walks the tree that GitHub would make of a text.

use std::collections::HashSet;

use comrak::arena_tree::NodeEdge;
use comrak::nodes::{NodeCodeBlock, NodeLink, NodeValue};
use comrak::{Arena, Node, Options};

use super::html::Html;
use super::prose::{Setting, Shown};
use super::source::{Edits, Place, Source, Traced};
use super::{Allows, REDACTED, lenient, urls};

/// Parsers give up on nesting at different depths, and all of them beyond this one.
const MAX_DEPTH: usize = 64;

struct Reader<'a> {
    source: Source<'a>,
    allows: &'a Allows,
    html: Html<'a>,
    shown: Shown,
    edits: Edits,
    /// The labels of the definitions that a link needs, until each one's first definition is met.
    needed: HashSet<String>,
}

/// What a reader would be shown, and the edits that links, tags and hidden parts need.
pub fn read(text: &str, allows: &Allows) -> Option<(Shown, Edits)> {
    let arena = Arena::new();
    // Without a newline after it, comrak misses a last definition whose URL is in angle brackets.
    let root = comrak::parse_document(&arena, &format!("{text}\n"), &options());
    let label = |node: Node| match &node.data().value {
        NodeValue::Link(link) | NodeValue::Image(link) => link.reference.clone(),
        _ => None,
    };
    let mut reader = Reader {
        source: Source::new(text),
        allows,
        html: Html::new(allows),
        shown: Shown::default(),
        edits: Edits::default(),
        needed: root.descendants().filter_map(label).collect(),
    };
    let mut settings = vec![Setting::Prose];
    for edge in root.traverse() {
        match edge {
            NodeEdge::Start(node) => settings.push(reader.enter(node, *settings.last()?)),
            NodeEdge::End(_) => drop(settings.pop()),
        }
        (settings.len() <= MAX_DEPTH).then_some(())?;
    }
    reader.html.finish(&reader.shown, &mut reader.edits);
    Some((reader.shown, reader.edits))
}

fn options() -> Options<'static> {
    let mut options = Options::default();
    let github = &mut options.extension;
    (github.autolink, github.footnotes, github.strikethrough) = (true, true, true);
    (github.table, github.tasklist) = (true, true);
    options.parse.leave_footnote_definitions = true;
    options.parse.leave_link_reference_definitions = true;
    options
}

impl Reader<'_> {
    /// Returns the setting of the node's children.
    fn enter(&mut self, node: Node, setting: Setting) -> Setting {
        let data = node.data();
        let (start, place) = (data.sourcepos.start, self.source.place(data.sourcepos));
        if data.value.block() {
            self.shown.interrupt();
        }
        match &data.value {
            NodeValue::Text(text) => {
                let opens_shelter = |before: Node| match &before.data().value {
                    NodeValue::HtmlInline(tag) => Html::opens_shelter(tag),
                    _ => false,
                };
                let is_sheltered = node.previous_sibling().is_some_and(opens_shelter);
                let setting = if is_sheltered { Setting::Sheltered } else { setting };
                let text = self.source.inline(text, start);
                lenient::escape(self.source.text, &text, &mut self.edits);
                self.shown.push(text, setting);
            }
            NodeValue::FootnoteReference(_) => {
                lenient::escape_link(self.source.text, place, &mut self.edits);
            }
            NodeValue::SoftBreak | NodeValue::LineBreak => {
                self.shown.push(Traced::verbatim("\n", None), setting);
            }
            NodeValue::CodeBlock(block) if is_drawn(block) => {
                self.shown.push(self.source.block(&block.literal, start.line + 1), Setting::Drawn);
            }
            NodeValue::Code(code) if is_formula(node) => {
                self.shown.interrupt();
                self.shown.push(self.source.inline(&code.literal, start), Setting::Drawn);
                self.shown.push_code();
            }
            NodeValue::Code(_) | NodeValue::CodeBlock(_) => self.shown.push_code(),
            NodeValue::HtmlBlock(block) => {
                let html = self.source.block(&block.literal, start.line);
                self.html.read(&html, &mut self.shown, &mut self.edits);
            }
            NodeValue::HtmlInline(tag) => {
                let (first, rest) = tag.split_once('\n').unwrap_or((tag, ""));
                let mut html = self.source.inline(first, start);
                if !rest.is_empty() {
                    html.push("\n", html.after(first.len()));
                    html.append(self.source.block(rest, start.line + 1));
                }
                self.html.read(&html, &mut self.shown, &mut self.edits);
            }
            NodeValue::Link(link) | NodeValue::Image(link) => return self.link(node, link, place),
            // A definition is not shown, so one that nothing uses could hide text.
            NodeValue::LinkReferenceDefinition(it) if !self.needed.remove(&it.normalized_label) => {
                self.edits
                    .replace(place.filter(|it| self.source.text[it.clone()].starts_with('[')), "");
            }
            NodeValue::FootnoteDefinition(it) if it.total_references == 0 => {
                let opening = self.source.inline("[^", start).place(0..1);
                self.edits.replace(opening, "\\[");
            }
            _ => {}
        }
        setting
    }

    fn link(&mut self, node: Node, link: &NodeLink, place: Place) -> Setting {
        let written = place.clone().map_or("", |place| &self.source.text[place]);
        let is_allowed = urls::is_allowed(&link.url, self.allows);
        if is_autolink(node, link, written) {
            // `prose` has gentler ways with a bare URL, and the first edit at a place wins.
            let text = link.url.strip_prefix("http://").filter(|_| written.starts_with("www."));
            let verdict = urls::judge(text.unwrap_or(&link.url), None, self.allows);
            let is_left =
                matches!(verdict, Some((urls::Verdict::Close | urls::Verdict::Redact, _)));
            if !is_allowed && (written.starts_with('<') || !is_left) {
                self.edits.replace(place, REDACTED);
            }
            self.shown.push_seam();
            return Setting::Url;
        }
        if !is_allowed {
            self.unlink(node, place);
        }
        // In a browser, a tag or another link can end this one early.
        let is_plain = |inner: Node| {
            use NodeValue::{FootnoteReference, HtmlInline, Link};
            !matches!(inner.data().value, HtmlInline(_) | Link(_) | FootnoteReference(_))
        };
        let is_image = matches!(node.data().value, NodeValue::Image(_));
        let shelters =
            (is_image || urls::stays_link(&link.url)) && node.descendants().skip(1).all(is_plain);
        if shelters { Setting::Sheltered } else { Setting::Prose }
    }

    /// Leaves the text of a link, or the description of an image.
    fn unlink(&mut self, node: Node, place: Place) {
        let text = self.source.text;
        let parts = || {
            let whole = place.filter(|it| text[it.clone()].ends_with([')', ']']))?;
            let opening = ["[", "!["].iter().find(|it| text[whole.clone()].starts_with(**it))?;
            let label = whole.start + opening.len();
            let last = node.last_child().and_then(|it| self.source.place(it.data().sourcepos));
            let last = last.map_or(label, |last| last.end.max(label));
            Some((whole.start..label, last + text.get(last..whole.end)?.find(']')?..whole.end))
        };
        let (opening, closing) = parts().unzip();
        self.edits.replace(opening, "");
        let has_label = node.first_child().is_some();
        self.edits.replace(closing, if has_label { " (redacted)" } else { REDACTED });
    }
}

/// Whether the link's text is its own address.
fn is_autolink(node: Node, link: &NodeLink, written: &str) -> bool {
    let shows_url =
        |child: Node| child.data().value.text().is_some_and(|it| link.url.ends_with(it));
    let is_link = matches!(node.data().value, NodeValue::Link(_));
    is_link && !written.starts_with('[') && node.first_child().is_some_and(shows_url)
}

/// GitHub draws some code blocks as diagrams or formulas, which can hold a link or an image.
fn is_drawn(block: &NodeCodeBlock) -> bool {
    let language = block.info.split_whitespace().next().unwrap_or_default();
    ["mermaid", "math"].iter().any(|drawn| language.eq_ignore_ascii_case(drawn))
}

/// It draws code between two dollar signs as a formula too.
fn is_formula(code: Node) -> bool {
    let text = |node: Option<Node>| Some(node?.data().value.text()?.to_owned());
    text(code.previous_sibling()).is_some_and(|before| before.ends_with('$'))
        && text(code.next_sibling()).is_some_and(|after| after.starts_with('$'))
}
