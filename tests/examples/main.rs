//! What the documents show and name is real.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::iter::once;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use support::provider::{Provider, Reply};
use support::{World, finish, program, start};
use walkdir::WalkDir;

fn files(extensions: &[&str]) -> Vec<(PathBuf, String)> {
    let is_ours = |name: &str| !["target", "node_modules", ".git"].contains(&name);
    let entries = WalkDir::new(env!("CARGO_MANIFEST_DIR")).into_iter();
    let entries = entries.filter_entry(|entry| is_ours(&entry.file_name().to_string_lossy()));
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let paths =
        paths.filter(|path| extensions.iter().any(|e| path.extension() == Some(e.as_ref())));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// With the name of each folder's state cut short, and single spaces.
fn comparable(output: &str) -> Vec<String> {
    let mut parts = output.split("folder-");
    let first = parts.next().unwrap().to_owned();
    let rest =
        parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_hexdigit() || c == '…'));
    rest.fold(first, |text, part| text + "folder" + part)
        .split_whitespace()
        .map(String::from)
        .collect()
}

#[test]
fn each_example_prints_what_its_page_shows() {
    let world = World::empty();
    let look = Reply::Shell("cat *.py".into());
    let provider = Provider::expecting(look, "Client(retries=3)", r#""affected""#);
    let blocks: Vec<_> = include_str!("../../examples/README.md").split("```console\n$ ").collect();
    assert_eq!(blocks.len(), 1 + 5);
    for block in &blocks[1..] {
        let block = block.split("```").next().unwrap().replace("\\\n", "");
        let (command, shown) = block.split_once('\n').unwrap();
        let define = format!("pinhole() {{ '{}' \"$@\"; }}", program().display());
        let mut shell = world.shell(&format!("{define}; . ./setup.sh; {command}"));
        shell.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"));
        let ran = finish(start(shell.env("PINHOLE_MODEL_URL", provider.url("openai")), ""));
        assert_eq!(comparable(&ran.succeeds().stdout), comparable(shown), "{command}");
    }
}

#[test]
fn every_test_that_the_threat_model_names_exists() {
    let sources: String = files(&["rs", "py"]).into_iter().map(|(_, text)| text).collect();
    let rows = include_str!("../../docs/threat-model.md").lines().filter_map(|row| {
        let [_, _, status, _, tests, _] = row.split('|').collect::<Vec<_>>()[..] else {
            return None;
        };
        [" Charged ", " Closed "].contains(&status).then_some(tests)
    });
    let rows: Vec<_> = rows.collect();
    assert!(!rows.is_empty());
    for name in rows.iter().flat_map(|tests| tests.split(',')) {
        let name = name.trim().trim_matches('`');
        let defines = |keyword| sources.contains(&format!("{keyword} {name}("));
        assert!(defines("fn") || defines("def"), "there is no test {name:?}");
    }
}

/// The anchors that GitHub gives a page's headings: the text in lower case, with a dash for each space
/// and no other punctuation than `-` and `_`. A repeated one gets `-1`, `-2` and so on.
fn anchors(page: &str) -> Vec<String> {
    let (mut anchors, mut text) = (Vec::new(), String::new());
    for event in Parser::new_ext(page, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::Heading(_)) => {
                let mut plain = text.to_lowercase().replace(' ', "-");
                plain.retain(|c| c.is_alphanumeric() || "-_".contains(c));
                let numbered = (1..).map(|number| format!("{plain}-{number}"));
                let free = once(plain.clone()).chain(numbered).find(|it| !anchors.contains(it));
                anchors.extend(free);
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn anchors_are_spelt_as_on_github() {
    let page =
        "# The `--run` ID, & *more*\nText\n## gh-aw's max_calls\n```\n# No\n```\n# Ü\n# Ü\n# Ü";
    assert_eq!(anchors(page), ["the---run-id--more", "gh-aws-max_calls", "ü", "ü-1", "ü-2"]);
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for (page, text) in files(&["md"]) {
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = |text: String| anchors(&text).iter().any(|it| it == anchor);
            let is_found = match anchor {
                "" => target.exists(),
                _ => fs::read_to_string(target).is_ok_and(has_anchor),
            };
            if !is_found && !dest_url.contains("://") {
                broken.push(format!("{} links to {dest_url}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
