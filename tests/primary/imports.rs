//! Imports and expressions, from `run` to `apply`.

use std::fs;

use serde_json::{Value, json};

use crate::support::github::{Github, Repo, git};
use crate::support::{World, commit, finish, start};
use crate::{agent, passes};

#[test]
fn an_import_is_read_only_inside_and_holds_in_apply_after_it_is_gone() {
    let world = World::empty();
    let outputs = "safe-outputs: {add-comment: {target: '${{ vars.ITEM }}'}}";
    world.write("work/flow/main.md", format!("---\nimports: [shared/dry.md]\n{outputs}\n---\n"));
    world.write("work/flow/shared/dry.md", "---\nsafe-outputs: {staged: true}\n---\n");
    let script = "
assert fails(lambda: open('flow/shared/dry.md', 'w')) and fails(lambda: os.rename('flow/shared', 'moved'))
assert not call('add_comment', body='Hello')['isError']";
    let mut command = agent(&world, &["--run", "one", "--workflow", "flow/main.md"], script);
    finish(start(command.env("PINHOLE_VARS", r#"{"ITEM": "12"}"#), "")).succeeds();
    fs::remove_dir_all(world.path("work/flow")).unwrap();

    let github = Github::start();
    world.run(&["apply", "--run", "one", "--export", "out.json"]).succeeds();
    let mut apply = world.pinhole(&["apply", "--from", "out.json", "--github-url", &github.url]);
    apply.envs([("GITHUB_REPOSITORY", "acme/site"), ("GITHUB_TOKEN", "token")]);
    let applied = finish(start(&mut apply, ""));
    assert!(applied.succeeds().stdout.contains("comment on #12"), "{applied:?}");
    assert!(github.world().requests.is_empty());

    // The first release recorded no imports, so what they restricted is not known.
    let mut export: Value =
        serde_json::from_slice(&fs::read(world.path("work/out.json")).unwrap()).unwrap();
    assert_eq!((&export["version"], &export["status"]), (&json!(3), &json!(0)));
    export.as_object_mut().unwrap().retain(|key, _| key != "settings" && key != "status");
    export["version"] = 1.into();
    world.write("work/out.json", export.to_string());
    finish(start(&mut apply, "")).is(2, "").says("recorded without its imports");
}

#[test]
fn a_run_keeps_the_imports_that_it_began_with() {
    let world = World::empty();
    world.workflow("imports: [shared.md]");
    world.write("shared.md", "---\nsafe-outputs: {create-issue: }\n---\n");
    passes(&world, &["--run", "one"], "assert 'create_issue' in tools()");
    world.write("shared.md", "---\nsafe-outputs: {create-issue: {max: 9}}\n---\n");
    finish(start(&mut agent(&world, &["--run", "one"], ""), "")).is(2, "").says("other imports");
}

#[test]
fn a_remote_import_is_fetched_once_and_never_from_a_metered_repository() {
    let (world, github) = (World::empty(), Github::start());
    world.write("lib/net.md", "---\nnetwork: {allowed: [lib.test]}\n---\n");
    let lib = world.path("lib");
    git(&lib, &["init", "-q", "-b", "main"], b"").unwrap();
    commit(&lib);
    let id = String::from_utf8(git(&lib, &["rev-parse", "HEAD"], b"").unwrap()).unwrap();
    github
        .world()
        .repos
        .insert("acme/lib".into(), Repo { git: Some(lib.join(".git")), ..Repo::default() });
    let imports = format!("imports: [acme/lib/net.md@{}]", id.trim());
    world.workflow(&imports);
    let check = || world.run(&["check", "--github-url", &github.url]);
    for _ in 0..2 {
        assert!(check().succeeds().stdout.contains("Network: lib.test"));
    }
    assert_eq!(github.world().requests.len(), 1);
    let entry = crate::support::entry("script:", &[("acme/lib", "internal")], "");
    world.workflow(&format!("{imports}\nenclaves:\n{entry}"));
    check().is(2, "").says("acme/lib is internal");
}

#[test]
fn the_ecosystems_are_asked_of_github_at_a_commit_unless_a_file_is_named() {
    let (world, github) = (World::empty(), Github::start());
    world.workflow("network: defaults");
    let unserved = |more: &[&str]| {
        let ran = world.run(&[&["check", "--json", "--github-url", &github.url], more].concat());
        serde_json::from_str::<Value>(&ran.succeeds().stdout).unwrap()["unserved"].take()
    };
    assert_eq!(unserved(&[]), json!([{"key": "network.defaults", "effect": "closed"}]));
    world.write("work/lists.json", r#"{"defaults": ["a.test"]}"#);
    assert_eq!(unserved(&["--ecosystems", "lists.json"]), json!([]));
    let requests = github.world().requests.clone();
    let (path, commit) = requests[0]["line"].as_str().unwrap().split_once("?ref=").unwrap();
    assert!(path.starts_with("GET /repos/github/gh-aw/contents/"));
    assert_eq!((commit.len(), requests.len()), (40, 1));
}
