//! What `pinhole init` prints and writes.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::init;
use crate::support::mcp::Piped;
use crate::support::{World, finish, start};

#[test]
fn a_plain_workflow_explains_refusals_and_comes_without_files() {
    let world = World::empty();
    assert!(init(&world, &["acme/billing"]).contains("\n    explain: true\n"));
    world.run(&["check"]).succeeds();
    assert!(!world.path("questions").exists());
}

#[test]
fn the_starter_set_is_described_within_what_every_client_shows() {
    let mut world = World::empty();
    world.repo("acme/billing", &[]);
    init(&world, &["--questions", "acme/billing"]);
    let mut client = Piped::start(world.pinhole(&["serve"]));
    let tools = client.request("tools/list", json!({}))["tools"].take();
    let about = tools[0]["description"].as_str().unwrap();
    assert!(about.contains("Only for a repository that has .git"), "{about}");
    assert!(about.chars().count() <= 2048, "{about}");
}

#[test]
fn questions_go_beside_the_workflow_or_else_into_the_current_directory() {
    let world = World::empty();
    world.run(&["init", "--questions", "a/b", "--workflow", "new/flow.md"]).succeeds();
    assert!(world.path("work/new/questions/depends_on.py").exists());
    assert!(!world.path("work/questions").exists());
    let mut command = world.pinhole(&["init", "--questions", "a/b"]);
    finish(start(command.env_remove("PINHOLE_WORKFLOW"), "")).succeeds();
    assert!(world.path("work/questions/tests/samples.py").exists());
}

#[test]
fn a_second_init_keeps_what_differs_and_restores_what_is_missing() {
    let world = World::empty();
    let args = ["init", "--questions", "acme/billing"];
    let first = world.run(&args);
    let edited = world.write("questions/licence.py", "print('\"MIT\"')");
    for name in ["questions/imports.py", "questions/has_file.py"] {
        fs::remove_file(world.path(name)).unwrap();
    }
    symlink("../elsewhere", world.path("questions/has_file.py")).unwrap();

    let second = world.run(&args);
    second
        .is(0, &first.stdout)
        .says("licence.py, which differs")
        .says("has_file.py, which differs");
    assert_eq!(second.stderr.matches("differs").count(), 2);
    assert_eq!(fs::read_to_string(edited).unwrap(), "print('\"MIT\"')");
    assert!(world.path("questions/imports.py").exists());
    assert!(!world.path("elsewhere").exists());
}

#[test]
fn no_workflow_is_printed_if_its_scripts_cannot_be_written() {
    let world = World::empty();
    world.write("questions", "a file");
    world.run(&["init", "--questions", "a/b"]).is(2, "").says("cannot write");
}

#[test]
fn patterns_are_taken_in_a_name_but_not_in_an_owner() {
    let world = World::empty();
    assert!(init(&world, &["Acme/svc-*"]).contains("- repo: \"acme/svc-*\"\n"));
    for bad in ["*/billing", "acme/*\"", "*"] {
        world.run(&["init", bad]).is(2, "").says("is not a pattern");
    }
}

#[test]
fn the_commented_callers_are_valid_once_uncommented() {
    let world = World::empty();
    let workflow = init(&world, &["--service", "acme/billing"]);
    let with_callers = workflow
        .replace("callers: []", "callers:")
        .replace("    # - ", "    - ")
        .replace("    #   ", "      ");
    assert_eq!(with_callers.matches("\n    - name: ").count(), 2);
    world.write("workflow.md", &with_callers);
    world.run(&["check"]).is(2, "").says("`pinhole token` prints one");
    world.write("workflow.md", with_callers.replace("HASH", &"ab".repeat(32)));
    world.run(&["check"]).succeeds();
}

#[test]
fn a_service_workflow_is_valid_at_every_sensitivity() {
    for sensitivity in ["sealed", "confidential", "internal", "public", "trusted"] {
        let world = World::empty();
        init(&world, &["--service", "--sensitivity", sensitivity, "acme/billing", "acme/web"]);
        world.run(&["check"]).succeeds();
    }
}
