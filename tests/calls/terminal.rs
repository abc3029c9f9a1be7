//! No command lets untrusted text drive the operator's terminal.

use serde_json::json;

use crate::support::{Ran, request};
use crate::{REPO, world};

/// A C1 control, a direction override and a tag character, all of which JSON may hold as they are.
const HOSTILE: &str = "X\u{9b}2J\u{202e}\u{e0041}Y";
const SHOWN: &str = r"X\u{9b}2J\u{202e}\u{e0041}Y";

#[track_caller]
fn is_harmless(ran: &Ran) -> &Ran {
    let harmless = |c: char| c == '\n' || c == ' ' || c.is_ascii_graphic();
    assert!(ran.stdout.chars().chain(ran.stderr.chars()).all(harmless), "{ran:?}");
    ran
}

#[test]
fn an_enclaves_words_are_shown_as_escapes_except_in_the_reply() {
    let world = world("trusted");
    let script = format!(
        "import os\nos.write(2, '{HOSTILE}'.encode() + b'\\x1b[2J\\xff\\n')\nprint('\"{HOSTILE}\"')"
    );
    let request = request(REPO, json!({"type": "string"}), &script);
    let reply = format!(r#"{{"status":"ok","result":"{HOSTILE}"}}"#);
    let stderr = format!(r"{SHOWN}\u{{1b}}[2J\xff");
    let file = world.write("request.json", request.to_string());
    let file = file.to_str().unwrap();

    world.run(&["try", file]).is(0, &reply).says(&stderr);
    world.run(&["call", file]).is(0, &reply);
    assert!(is_harmless(&world.run(&["replay"])).says(&stderr).stdout.contains(SHOWN));
    is_harmless(&world.run(&["audit"])).succeeds();
    let log = is_harmless(&world.run(&["audit", "--json"])).lines();
    assert!(log.iter().any(|line| line["request"]["script"] == script));
    assert!(is_harmless(&world.run(&["sweep", file])).stdout.contains(SHOWN));
    assert_eq!(is_harmless(&world.run(&["sweep", "--json", file])).lines()[0]["result"], HOSTILE);
}

#[test]
fn an_error_shows_what_it_quotes_as_escapes() {
    let world = world("internal");
    is_harmless(&world.run(&["check", "--workflow", HOSTILE])).is(2, "").says(SHOWN);
}

#[test]
fn text_cannot_pass_for_a_style() {
    let world = world("internal");
    let name = "\x1b[1m.md";
    std::fs::rename(world.path("workflow.md"), world.path("work").join(name)).unwrap();
    let mut check = world.pinhole(&["check", "--workflow", name]);
    let printed = check.env("CLICOLOR_FORCE", "1").output().unwrap().stdout;
    let printed = String::from_utf8(printed).unwrap();
    assert!(printed.starts_with(r"\u{1b}[1m.md is valid"), "{printed:?}");
    assert!(printed.contains("\x1b[1mRepository"), "{printed:?}");
}
