//! The structure of a workflow's Markdown: its sections, its code, and gh-aw's directives in it.

use std::ops::Range;
use std::sync::LazyLock;

use comrak::nodes::NodeValue;
use comrak::{Arena, Options, parse_document};
use regex::{Captures, Regex};

/// What gh-aw reads in the Markdown besides expressions. The two without braces are older spellings.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    // It ends before the next directive, so that no search has to read the rest of the file.
    let text = r"(?:[^{\n]|\{[^{\n]|\$\{\{[^#{\n])*?";
    let with_text = [
        r"\{\{#(?<word>if|elseif|else-if|else_if|elif|runtime-import|import)(?<optional>\?)?",
        &format!(r"[: \t][ \t]*(?<rest>\$\{{\{{{text}\}}\}}|{text})[ \t]*\}}\}}"),
    ];
    let forms = [
        "(?<comment><!--)",
        &with_text.concat(),
        r"\{\{#?(?<end>else|endif|/if)[ \t]*\}\}",
        r"(?mR:^[ \t]*@(?:include|import)(?<old_optional>\?)?[ \t]+(?<old>\S.*?)[ \t]*$)",
    ];
    Regex::new(&forms.join("|")).expect("the pattern is valid")
});

#[derive(Debug, PartialEq)]
pub enum Part<'a> {
    Text(&'a str),
    If(&'a str),
    ElseIf(&'a str),
    Else,
    End,
    /// Brings in a file's settings and its text. The target is written as under `imports`.
    Import(String),
    /// Brings in only a file's text.
    RuntimeImport(String),
}

/// Splits Markdown at its directives, and drops its comments. In code, both are only text.
pub fn parts(markdown: &str) -> Vec<Part<'_>> {
    let (code, mut parts, mut done) = (code(markdown), Vec::new(), 0);
    let (mut from, last_comment_end) = (0, markdown.rfind("-->"));
    while let Some(found) = DIRECTIVE.captures_at(markdown, from) {
        let whole = found.get_match();
        let around = code.get(code.partition_point(|code| code.end <= whole.start()));
        if let Some(code) = around.filter(|code| code.contains(&whole.start())) {
            from = code.end;
            continue;
        }
        from = whole.end();
        if found.name("comment").is_some() {
            let rest = last_comment_end.and_then(|last| markdown.get(from..last + "-->".len()));
            let Some(length) = rest.and_then(|rest| rest.find("-->")) else { continue };
            from += length + "-->".len();
        }
        parts.push(Part::Text(&markdown[done..whole.start()]));
        parts.extend(directive(&found));
        done = from;
    }
    parts.push(Part::Text(&markdown[done..]));
    parts
}

fn directive<'a>(found: &Captures<'a>) -> Option<Part<'a>> {
    let get = |name| found.name(name).map(|it| it.as_str());
    let rest = get("rest").or(get("old")).unwrap_or_default();
    let target =
        || format!("{rest}{}", get("optional").or(get("old_optional")).unwrap_or_default());
    Some(match get("word").or(get("end")).or(get("old").and(Some("import")))? {
        "if" => Part::If(rest),
        "else" => Part::Else,
        "endif" | "/if" => Part::End,
        "import" => Part::Import(target()),
        "runtime-import" => Part::RuntimeImport(target()),
        _ => Part::ElseIf(rest),
    })
}

/// The targets of the directives that import settings.
pub fn includes(markdown: &str) -> Vec<String> {
    let target = |part| if let Part::Import(target) = part { Some(target) } else { None };
    parts(markdown).into_iter().filter_map(target).collect()
}

/// From the heading with this text up to the next that is not below it.
pub fn section(markdown: &str, name: &str) -> Option<String> {
    let (arena, starts) = (Arena::new(), line_starts(markdown));
    let mut headings =
        parse_document(&arena, markdown, &Options::default()).children().filter_map(|node| {
            let data = node.data();
            let NodeValue::Heading(heading) = &data.value else { return None };
            Some((heading.level, *starts.get(data.sourcepos.start.line - 1)?))
        });
    let title = |start: usize| markdown[start..].split(['\n', '\r']).next().unwrap_or_default();
    let (level, start) =
        headings.find(|(_, start)| title(*start).trim().trim_matches('#').trim() == name)?;
    let end = headings.find(|(next, _)| *next <= level).map_or(markdown.len(), |(_, end)| end);
    Some(markdown[start..end].to_owned())
}

/// The fenced blocks and the spans of code, in order. A span of several lines does not count, since
/// two stray backticks could otherwise hide an import.
fn code(markdown: &str) -> Vec<Range<usize>> {
    let (arena, starts) = (Arena::new(), line_starts(markdown));
    let offset = |line: usize, column: usize| {
        let start = starts.get(line.saturating_sub(1)).copied().unwrap_or(markdown.len());
        markdown.ceil_char_boundary(start + column)
    };
    let nodes = parse_document(&arena, markdown, &Options::default()).descendants();
    let ranges = nodes.filter_map(|node| {
        let data = node.data();
        let is_fenced = matches!(&data.value, NodeValue::CodeBlock(block) if block.fenced);
        let (start, end) = (data.sourcepos.start, data.sourcepos.end);
        let is_span = matches!(data.value, NodeValue::Code(_)) && start.line == end.line;
        (is_fenced || is_span).then(|| {
            offset(start.line, start.column.saturating_sub(1))..offset(end.line, end.column)
        })
    });
    ranges.collect()
}

fn line_starts(text: &str) -> Vec<usize> {
    let ends = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
    [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect()
}
