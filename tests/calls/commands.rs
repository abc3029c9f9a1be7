use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{ERROR, TRUE, World, finish, start};
use crate::{REPO, world, yes};

const BOOLEAN: &str = r#"{"type":"boolean"}"#;

#[test]
fn the_demo_is_what_the_readme_shows() {
    let world = World::empty();
    let ran = world.run(&["demo"]);
    assert!(include_str!("../../README.md").contains(&ran.succeeds().stdout), "{}", ran.stdout);
    assert_eq!(fs::read_dir(world.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_starter_workflow_is_valid() {
    let world = World::empty();
    let starter = world.run(&["init", "Acme/Billing", "acme/billing", "a/b"]);
    for name in ["workflow.md", "workflow.yml"] {
        let path = world.write(name, &starter.succeeds().stdout);
        world.run(&["check", "--workflow", path.to_str().unwrap()]).succeeds();
        let checked = world.run(&["check", path.to_str().unwrap()]);
        assert!(checked.succeeds().stdout.contains(&format!("{name} is valid")));
    }
    let checked = &world.run(&["check", "--json"]).lines()[0];
    assert_eq!(
        checked["repos"][0],
        json!({"repo": REPO, "sensitivity": "confidential", "bits": 8})
    );
    assert!(world.run(&["check"]).succeeds().stdout.contains("timeout above 61 s"));
    world.run(&["init", "billing"]).is(2, "").says("owner/name");
}

#[test]
fn a_bad_or_missing_workflow_is_status_two() {
    let world = World::empty();
    world.workflow("enclaves:\n  - scrpit:");
    world
        .run(&["check"])
        .is(2, "")
        .says("workflow.md:3:5: unknown key `scrpit`; did you mean `script`?");
    world.workflow("enclave: []");
    world.run(&["check"]).is(2, "").says("no `enclaves` list");
    world.write("work/workflow.md", "");
    finish(start(world.pinhole(&["check"]).env_remove("PINHOLE_WORKFLOW"), ""))
        .is(2, "")
        .says("--workflow FILE");
}

#[test]
fn a_quote_takes_a_file_standard_input_or_inline_json() {
    let world = World::empty();
    let six = r#"{"type":"integer","minimum":1,"maximum":6}"#;
    let file = world.write("schema.json", format!("\u{feff}{six}\r\n"));
    for argument in [six, "-", file.to_str().unwrap()] {
        finish(start(&mut world.pinhole(&["quote", "--json", argument]), six))
            .is(0, r#"{"answers":"6","bits":8}"#);
    }
    world
        .run(&["quote", "--json", r#"{"type":"string"}"#])
        .is(0, r#"{"answers":null,"bits":null}"#);
    world.run(&["quote", r#"{"type":"number"}"#]).is(2, "").says("unknown type");
}

#[test]
fn a_request_comes_from_a_file_or_from_options() {
    let world = world("internal");
    let file = world.write("request.json", format!("\u{feff}{:#}", yes()).replace('\n', "\r\n"));
    world.run(&["call", file.to_str().unwrap()]).is(0, TRUE);
    world.write("work/ask.py", "\u{feff}if True:\r\n    print('true')\r\n");
    let call =
        |script| world.run(&["call", "--repo", REPO, "--schema", BOOLEAN, "--script", script]);
    call("ask.py").is(0, TRUE);
    call("print('true')").is(0, TRUE);
    call("aks.py").is(2, "").says("cannot read aks.py");
    call("questions/ask").is(2, "").says("cannot read questions/ask");
    call("print('true') # as in setup.py").is(0, TRUE);
    world.run(&["call", "--schema", BOOLEAN, "--script", "ask.py"]).is(2, "").says("--repo");
    world.run(&["call", "/dev/zero"]).is(2, "").says("larger than 4 MiB");
    finish(start(&mut world.pinhole(&["call"]), "{")).is(1, ERROR).says("not valid JSON");
    assert_eq!(world.spent(), 24.0);
}

#[test]
fn a_source_option_adds_to_the_variable_and_wins_over_it() {
    let world = World::new(&[(REPO, "public"), ("acme/other", "public")], "");
    world.write("work/newer/marker", "");
    let folder = |repo| world.path(&format!("repos/{repo}")).display().to_string();
    // With the line ends, indentation and blank lines that a YAML file may leave in a variable.
    let variable = format!("{REPO}={}\r\n\n  acme/other={}\n", folder(REPO), folder("acme/other"));
    let script = "import os; print(int(os.path.exists('repo/marker')))";
    let mut sweep = world.pinhole(&["sweep", "--json", "--source", "Acme/Other=newer"]);
    sweep.args(["--schema", r#"{"enum":[0,1]}"#, "--script", script]);
    let rows = finish(start(sweep.env("PINHOLE_SOURCE", variable), "")).lines();
    assert_eq!([&rows[0]["result"], &rows[1]["result"]], [0, 1], "{rows:?}");

    let mut check = world.pinhole(&["check", "--source", "acme/other=newer"]);
    let ran = finish(start(check.env("PINHOLE_SOURCE", "a/b=c\nacme/billing"), ""));
    ran.is(2, "").says("PINHOLE_SOURCE, line 2: expected owner/name=");
    world.run(&["check", "--source", ""]).is(2, "").says("--source: expected owner/name=");
}

#[test]
fn a_source_may_start_with_the_home_directory() {
    let world = World::new(&[(REPO, "public")], "");
    world.write("elsewhere/billing/marker", "");
    let mut stage = world.pinhole(&["stage", "--source", "acme/billing=~/billing"]);
    finish(start(stage.env("HOME", world.path("elsewhere")), "")).succeeds();
}

#[test]
fn approvals_says_when_the_state_directory_may_be_the_wrong_one() {
    World::empty().run(&["approvals"]).is(0, "No request is waiting.").says("with --state");
}

#[test]
fn a_rehearsal_shows_standard_error_and_the_cause_and_needs_no_workflow() {
    let world = World::empty();
    world.write("work/folder/file", "");
    let rehearse = |script| {
        let mut command =
            world.pinhole(&["try", "--dir", "folder", "--schema", BOOLEAN, "--script", script]);
        finish(start(command.env_remove("PINHOLE_WORKFLOW"), ""))
    };
    rehearse("open('repo/file'); print('true')").is(0, TRUE).says("would cost 6 bits of 8");
    let failed = rehearse("raise KeyError('\x1b[2J'[1:] + 'x')");
    failed.is(1, ERROR).says("KeyError").says("cause: the enclave exited with status 1");
    assert!(!failed.stderr.contains('\x1b') && !world.path("state/ledger.db").exists());
}

#[test]
fn a_rehearsal_keeps_to_the_deadline_and_the_fallback() {
    let terms = ["--accounting", "exact", "--deadline-ms", "200", "--fallback", "false"];
    let script = "import time; time.sleep(20); print('true')";
    let ask = ["try", "--repo", REPO, "--schema", BOOLEAN, "--script", script];
    let ran = world("confidential").run(&[&ask[..], &terms].concat());
    ran.is(0, r#"{"status":"ok","result":false}"#).says("passed its deadline");
}

#[test]
fn check_covers_what_the_primary_agent_may_do() {
    let world = World::empty();
    world.workflow("network: {allowed: [a.test, node]}\nsafe-outputs: {add-comment: {max: 2}}");
    let ran = world.run(&["check"]);
    let shown = &ran.succeeds().says("network.allowed.node is closed").stdout;
    assert!(shown.contains("Network: a.test\n  Proposed comments: at most 2"), "{shown}");
    world.workflow("safe-outputs: {add-comment: {target: all}}");
    world.run(&["check"]).is(2, "").says("expected `triggering`");
}

#[test]
fn check_gives_the_github_access_in_words_and_explains_an_ignored_key() {
    let world = World::empty();
    let github =
        "{allowed: [issue_read], allowed-repos: [acme/app, public], blocked-users: [spam]}";
    world.workflow(&format!("roles: all\ntools: {{github: {github}}}"));
    let ran = world.run(&["check"]);
    let shown = &ran.succeeds().says("roles is ignored: it decides").stdout;
    let words = "  GitHub: reads acme/app, public repositories\n    Tools: issue_read\n    \
                 Minimum integrity: approved\n    Blocked users: spam";
    assert!(shown.contains(words), "{shown}");
    let json = world.run(&["check", "--json"]).stdout;
    assert!(json.contains(r#""GitHub: {\"tools\":[\"issue_read\"],"#), "{json}");
}

#[test]
fn clean_keeps_the_ledger() {
    let world = world("confidential");
    world.call(&[], &yes()).is(0, TRUE);
    world.run(&["clean"]).is(0, "");
    assert!(!world.path("state/snapshots").exists() && !world.path("state/rootfs").exists());
    assert!(world.run(&["report"]).stdout.contains("6 of 8 bits  ████████████░░░░"));
    let markdown = world.run(&["report", "--format", "markdown"]).stdout;
    assert!(markdown.contains("| `acme/billing` | confidential | 6 of 8 bits |"), "{markdown}");
    world.run(&["report", "--run", "other"]).is(2, "").says("no run other");
}

#[test]
fn a_state_directory_is_private_and_never_somebody_s_folder() {
    let world = World::empty();
    world.run(&["clean", "--state", "new/state"]).succeeds();
    assert_eq!(
        world.path("work/new/state").metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
    let kept = world.write("work/mine/snapshots/holiday.jpg", "");
    world.run(&["clean", "--state", "mine"]).is(2, "").says("holds other files");
    assert!(kept.exists());
}
