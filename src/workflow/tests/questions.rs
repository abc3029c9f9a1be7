//! The `questions:` map, and the checking of a request's arguments.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

use super::assert_mistakes;
use crate::workflow::{Question, Workflow};

const QUESTIONS: &str = "\
enclaves:
  - script: {max-script-bytes: 100}
    repos: [{repo: acme/billing, sensitivity: confidential}]
  - agent: {model: m}
    repos: [{repo: acme/billing, sensitivity: confidential}]
questions:
  depends-on:
    about: Whether it depends on the package
    script: code/depends.py
    arguments:
      package: {type: string, maxLength: 5, pattern: 'a|[b-zé]+'}
      days: {type: integer, minimum: 1, maximum: 9}
    schema: {type: enum, values: [yes, no]}
  tidy:
    prompt: Is the code tidy?
    arguments: {area: {type: string, enum: [web, api]}}
    schema: {type: boolean}
";

/// Loads `workflow` from a folder in which `code/depends.py` holds `script`.
fn load(workflow: &str, script: &[u8]) -> Result<Workflow> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("code")).unwrap();
    fs::write(folder.path().join("code/depends.py"), script).unwrap();
    fs::write(folder.path().join("a prompt.md"), "From the file").unwrap();
    fs::write(folder.path().join("w.md"), workflow).unwrap();
    Workflow::load(&folder.path().join("w.md"))
}

fn question(workflow: &str, name: &str) -> Question {
    load(workflow, b"pass").unwrap().questions[name].clone()
}

fn check(question: &Question, arguments: Value) -> Result<Value, String> {
    question.check_arguments(arguments.as_object().unwrap())
}

#[test]
fn a_script_is_read_from_beside_the_workflow_however_it_was_saved() {
    let utf16: Vec<u8> = "\u{feff}'é'".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in ["'é'".as_bytes(), "\u{feff}'é'".as_bytes(), &utf16] {
        assert_eq!(load(QUESTIONS, saved).unwrap().questions["depends-on"].text, "'é'");
    }
}

#[test]
fn a_script_that_cannot_be_used_is_an_error_at_its_line() {
    for (path, script, message) in [
        ("code/missing.py", &b"pass"[..], "cannot read"),
        ("code", b"pass", "cannot read"),
        ("code/depends.py", b" \n", "code/depends.py is empty"),
        ("code/depends.py", b"'\xe9'", "is not UTF-8"),
        ("code/depends.py", &[b'#'; 101], "this is 101 bytes, and its entry allows 100"),
    ] {
        let workflow = QUESTIONS.replace("code/depends.py", path);
        let error = load(&workflow, script).unwrap_err().to_string();
        assert!(error.contains("w.md:9:13: ") && error.contains(message), "{error}");
    }
}

#[test]
fn a_prompt_is_a_file_or_else_the_text_itself() {
    let with_prompt = |prompt| QUESTIONS.replace("Is the code tidy?", prompt);
    assert_eq!(question(QUESTIONS, "tidy").text, "Is the code tidy?");
    assert_eq!(question(&with_prompt("a prompt.md"), "tidy").text, "From the file");
    let error = load(&with_prompt("missing.md"), b"pass").unwrap_err();
    assert!(error.to_string().contains("cannot read"), "{error}");
}

#[test]
fn only_a_prompt_with_a_string_argument_is_steered_by_the_asker() {
    assert!(!question(QUESTIONS, "depends-on").is_steered_by_asker());
    assert!(!question(QUESTIONS, "tidy").is_steered_by_asker());
    let with_string = QUESTIONS.replace("enum: [web, api]", "maxLength: 3");
    assert!(question(&with_string, "tidy").is_steered_by_asker());
}

#[test]
fn arguments_come_out_in_the_order_of_the_workflow() {
    let checked = check(&question(QUESTIONS, "depends-on"), json!({"days": 9, "package": "ééééé"}));
    assert_eq!(checked.unwrap().to_string(), r#"{"package":"ééééé","days":9}"#);
}

#[test]
fn a_bad_argument_is_named_with_what_to_change() {
    let question = question(QUESTIONS, "depends-on");
    for (arguments, message) in [
        (json!({"days": 1}), r#""package" is missing; all of ["package","days"] are needed"#),
        (json!({"package": "a", "days": 1, "day": 1}), r#""day" is not an argument"#),
        (json!({"package": 1, "days": 1}), r#""package": it must be a string"#),
        (json!({"package": "bbbbbb", "days": 1}), "at most 5 characters"),
        (json!({"package": "ab", "days": 1}), "all of it must match a|[b-zé]+"),
        (json!({"package": "a\n", "days": 1}), "all of it must match"),
        (json!({"package": "", "days": 1}), "all of it must match"),
        (json!({"package": "a", "days": 10}), r#"the argument "days": "#),
        (json!({"package": "a", "days": "1"}), r#"the argument "days": "#),
    ] {
        let error = check(&question, arguments).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_arguments_together_have_a_limit_in_bytes() {
    let question = question(&QUESTIONS.replace("maxLength: 5", "maxLength: 65536"), "depends-on");
    let error = check(&question, json!({"package": "é".repeat(40_000), "days": 1})).unwrap_err();
    assert!(error.contains("at most 65536 bytes together"), "{error}");
}

#[test]
fn mistakes() {
    let agent =
        "  - agent: {model: m}\n    repos: [{repo: acme/billing, sensitivity: confidential}]\n";
    let days = "{type: integer, minimum: 1, maximum: 9}";
    assert_mistakes(
        QUESTIONS,
        &[
            ("depends-on:", "depends on:", "a name is up to 64 letters"),
            ("depends-on:", "script:", "a question is not `script` or `agent`"),
            ("depends-on:", "7:", "a key here is not text"),
            ("tidy:", "depends-on:", "not valid YAML"),
            ("arguments:", "args:", "w.md:10:5: unknown key `args`; did you mean `arguments`?"),
            ("    script: code/depends.py\n", "", "either `script:` or `prompt:`"),
            ("about:", "prompt:", "either `script:` or `prompt:`"),
            ("code/depends.py", "|\n      import os", "`script` names a file"),
            (agent, "", "`agent` entry under `enclaves`"),
            ("    schema: {type: boolean}\n", "", "`schema` is missing"),
            ("[yes, no]", "[yes, yes]", "w.md:13:13: "),
            ("days:", "a/b:", "a name is up to 64 letters"),
            ("maxLength: 5, ", "", "`maxLength` is missing"),
            ("maxLength: 5", "maxLength: 65537", "from 1 to 65536"),
            ("maxLength: 5", "maxLength: 5, default: a", "unknown key `default`"),
            ("a|[b-zé]+", "[a", "not a regular expression: unclosed character class"),
            ("a|[b-zé]+", "a)|(b", "not a regular expression"),
            (days, "{type: integer}", "w.md:12:13: "),
            (days, "{type: tuple, items: [{type: string}]}", "a string is an argument by itself"),
        ],
    );
}
