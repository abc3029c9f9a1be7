//! Finds the settings in a workflow file: the front matter of Markdown, or the whole of plain YAML.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::yaml;

/// The top-level keys that Pinhole reads as maps. `enclaves` is the one list.
const MAP_KEYS: [&str; 6] =
    ["questions", "service", "network", "tools", "mcp-servers", "safe-outputs"];

/// Returns the text up to the line that ends the first YAML document. An opening `---` stays, so
/// that line numbers are those of the file.
///
/// In Markdown the rest is the body. Settings there are refused, because they may be stricter than
/// the ones that would be used.
pub fn find<'a>(name: &str, text: &'a str) -> Result<&'a str> {
    let (first, rest) = split(text);
    let has_more =
        if is_yaml(name) { lines(rest).any(has_content) } else { starts_with_settings(rest) };
    if has_more {
        let line = first.replace("\r\n", "\n").matches(['\n', '\r']).count() + 1;
        bail!(
            "{name}:{line}:1: the settings end at this line, and a second YAML document follows; \
             merge the two, or remove one"
        );
    }
    Ok(first)
}

/// The settings and the Markdown of an imported file, which may lack either.
pub fn split_import<'a>(name: &str, is_yaml: bool, text: &'a str) -> Result<(&'a str, &'a str)> {
    if is_yaml || has_front_matter(text) {
        let settings = find(name, text)?;
        return Ok((settings, after(settings, text)));
    }
    let start = after_comments(text);
    ensure!(
        !has_front_matter(start) && !starts_with_settings(start) && !starts_with_settings(text),
        "{name}:1:1: put its settings between two `---` lines, with nothing before the first"
    );
    Ok(("", text))
}

/// Markdown without the white space and comments that it starts with.
fn after_comments(mut text: &str) -> &str {
    while let Some((_, rest)) =
        text.trim_start().strip_prefix("<!--").and_then(|comment| comment.split_once("-->"))
    {
        text = rest;
    }
    text.trim_start()
}

/// Markdown without its front matter.
pub fn body(text: &str) -> &str {
    if has_front_matter(text) { after(split(text).0, text) } else { text }
}

/// What follows the `settings` that `text` starts with, and the line that ends them.
pub fn after<'a>(settings: &str, text: &'a str) -> &'a str {
    let rest = &text[settings.len()..];
    &rest[lines(rest).next().map_or(0, str::len)..]
}

pub fn is_yaml(name: &str) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
    extension == "yml" || extension == "yaml"
}

fn has_front_matter(text: &str) -> bool {
    lines(text).find(|line| !line.trim().is_empty()).is_some_and(is_separator)
}

fn split(text: &str) -> (&str, &str) {
    let (mut end, mut opened) = (0, false);
    for line in lines(text) {
        if opened && is_separator(line) {
            break;
        }
        opened |= is_separator(line) || has_content(line);
        end += line.len();
    }
    text.split_at(end)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(['\n', '\r'])
}

fn is_separator(line: &str) -> bool {
    let before_comment = line.split_once(" #").map_or(line, |(before, _)| before);
    matches!(before_comment.trim_end(), "---" | "...")
}

/// False for a separator, a blank line, a comment and a directive such as `%YAML 1.2`.
fn has_content(line: &str) -> bool {
    !is_separator(line) && !line.trim().is_empty() && !line.trim_start().starts_with(['#', '%'])
}

/// Whether a Markdown body starts with YAML that gives one of our keys a value of the right shape.
/// Prose does not, and neither does an example in a code fence.
fn starts_with_settings(body: &str) -> bool {
    let start: usize = lines(body).take_while(|line| !has_content(line)).map(str::len).sum();
    let sets_key = |map: yaml::Map| {
        let is_map = |value: &yaml::Node| value.scalar().is_none() && value.map().is_ok();
        map.get("enclaves").is_some_and(|value| value.list().is_ok())
            || MAP_KEYS.iter().filter_map(|key| map.get(key)).any(is_map)
    };
    yaml::parse(split(&body[start..]).0).is_ok_and(|root| root.map().is_ok_and(sets_key))
}

#[cfg(test)]
mod tests {
    use crate::workflow::Workflow;

    const FIRST: &str = "enclaves: [{script: {}, repos: [{repo: a/b, sensitivity: public}]}]\n";

    #[test]
    fn a_second_document_is_refused_at_its_separator() {
        let stricter = FIRST.replace("public", "sealed");
        for (name, rest) in [
            ("w.yml", format!("---\n{stricter}")),
            ("w.YAML", "---\n---\n# a comment\nother: key".into()),
            ("w.yml", "...\n[not: even, {valid".into()),
            ("w.yml", format!("--- # stricter\n{stricter}")),
            ("w.md", format!("---\n{stricter}---\n# The body\n")),
            ("w.md", "---\n\n---\non: push\nnetwork: {allowed: []}".into()),
            ("-", format!("...\n---\n{stricter}")),
        ] {
            for end in ["\n", "\r\n", "\r"] {
                let text = format!("---\n{FIRST}{rest}").replace('\n', end);
                let error = Workflow::parse(name, &text).unwrap_err().to_string();
                assert!(error.starts_with(&format!("{name}:3:1: ")), "{text}: {error}");
                assert!(error.contains("second YAML document"), "{text}: {error}");
            }
        }
    }

    #[test]
    fn a_body_or_an_empty_document_may_follow() {
        for (name, rest) in [
            ("w.yml", "---\n".into()),
            ("w.yml", "...\n# the end\n---\n\n".into()),
            ("w.md", "---\nTask: triage this issue\ntools: whichever you like".into()),
            ("w.md", "---\n# Triage\nquestions:\n- Is it a bug?\n- Is it new?".into()),
            ("w.md", format!("---\n```yaml\n---\n{FIRST}---\n```\n")),
            ("w.md", format!("---\nWrite a file like this one.\n\n{FIRST}")),
        ] {
            let workflow = Workflow::parse(name, &format!("---\n{FIRST}{rest}")).unwrap();
            assert_eq!(workflow.text, format!("---\n{FIRST}"));
        }
    }
}
