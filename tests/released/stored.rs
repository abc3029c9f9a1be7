//! The ledger, private log, proposals, export and launch of the release.

use std::fs;

use serde_json::{Value, json};

use crate::support::github::{Github, Repo};
use crate::support::{ERROR, Ran, TRUE, World, boolean, finish, git, request, start};
use crate::{REPO, fixture, pinned, world};

const RUNS: [&str; 4] = ["spent", "failed", "exact", "proposed"];
const SITE: &str = "acme/site";

/// A world with a copy of the stored state, since opening a database changes it.
fn upgraded() -> World {
    let world = world();
    for file in fs::read_dir(fixture("state")).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        world.write(&format!("state/{name}"), fs::read(file.path()).unwrap());
    }
    world
}

fn of_each_run(world: &World, command: &[&str]) -> Value {
    let lines = |run| world.run(&[command, &["--run", run]].concat()).succeeds().lines();
    RUNS.into_iter().map(|run| (run, lines(run))).collect()
}

#[test]
fn the_ledger_and_the_private_log_read_the_same_before_and_after_new_calls() {
    let world = upgraded();
    let compare = || {
        pinned("stored-report", of_each_run(&world, &["report", "--format", "jsonl"]));
        pinned("stored-audit", of_each_run(&world, &["audit", "--json"]));
    };
    compare();
    world.call(&["--run", "new"], &request(REPO, boolean(), "print('true')")).is(0, TRUE);
    compare();
    for format in ["table", "markdown"] {
        let report = world.run(&["report", "--run", "spent", "--format", format]);
        assert!(report.succeeds().stdout.contains("6 of 8 bits"), "{report:?}");
    }
}

#[test]
fn a_backup_holds_everything_and_leaves_the_formats_of_the_release() {
    let world = upgraded();
    world.run(&["backup", "copy"]).succeeds();
    for folder in ["state", "work/copy"] {
        for name in ["ledger.db", "private-log.db", "proposals.db"] {
            let database = rusqlite::Connection::open(world.path(folder).join(name)).unwrap();
            let version = database.pragma_query_value(None, "user_version", |row| row.get(0));
            assert_eq!(version, Ok(1), "{folder}/{name}");
        }
    }
    let of_copy = |command: &[&str]| of_each_run(&world, &[command, &["--state", "copy"]].concat());
    pinned("stored-report", of_copy(&["report", "--format", "jsonl"]));
    pinned("stored-audit", of_copy(&["audit", "--json"]));
}

#[test]
fn the_charges_of_the_release_are_recovered_from_its_private_log() {
    let world = upgraded();
    for name in ["ledger.db", "ledger.db-wal"] {
        fs::remove_file(world.path("state").join(name)).unwrap();
    }
    let question = request(REPO, boolean(), "print('true')");
    world.call(&["--run", "spent"], &question).is(2, "").says("is missing");
    world.run(&["recover"]).succeeds();
    for run in ["spent", "failed"] {
        world.call(&["--run", run], &question).is(1, ERROR).says("2 remain");
    }
}

#[test]
fn stored_charges_still_count_against_their_run_and_the_cap() {
    let world = upgraded();
    let question = request(REPO, boolean(), "print('true')");
    for run in ["spent", "failed"] {
        world.call(&["--run", run], &question).is(1, ERROR).says("2 remain");
    }
    // The stored runs hold 6 + 6 + 1 bits, and the question costs 6.
    world.call(&["--run", "new", "--cap", "18/36500d"], &question).is(1, ERROR).says("cap");
    world.call(&["--run", "new", "--cap", "19/36500d"], &question).is(0, TRUE);
}

#[test]
fn a_stored_run_keeps_its_commit_and_its_sensitivity() {
    let world = upgraded();
    world.write("source/later", "");
    crate::support::commit(&world.path("source"));
    let script = "import os; print('false' if os.path.exists('repo/later') else 'true')";
    world.call(&["--run", "exact"], &request(REPO, boolean(), script)).is(0, TRUE);

    let loosened = fs::read_to_string(fixture("workflow.yml")).unwrap();
    world.workflow(&loosened.replace("confidential", "internal"));
    assert_ne!(world.call(&["--run", "spent"], &request(REPO, boolean(), script)).code, 0);
}

#[test]
fn a_stored_call_is_replayed() {
    // The bundle differs, since the root file system is another host's.
    let replayed = upgraded().run(&["replay", "--run", "spent"]);
    assert!(replayed.stdout.contains(&format!("The reply matches: {TRUE}")), "{replayed:#?}");
    assert!(!replayed.stdout.contains("snapshot was"), "{replayed:#?}");
}

#[test]
fn stored_proposals_are_exported_whole() {
    let exported = upgraded().run(&["apply", "--run", "proposed", "--export", "-"]);
    let now: Value = serde_json::from_str(&exported.succeeds().stdout).unwrap();
    let then: Value = serde_json::from_slice(&fs::read(fixture("export.json")).unwrap()).unwrap();
    for member in ["run", "workflow", "proposals"] {
        assert_eq!(crate::differences(member, &then[member], &now[member]), [""; 0]);
    }
}

#[test]
fn a_mistake_in_an_output_that_the_release_passed_over_closes_only_that_output() {
    let world = world();
    let export = fs::read_to_string(fixture("export.json")).unwrap();
    let mistaken =
        r"safe-outputs:\n  assign-to-user: {blocked: '[a, b]', github-token: '${{ secrets.BOT }}'}";
    let path = world.path("mistaken.json");
    fs::write(&path, export.replace("safe-outputs:", mistaken)).unwrap();
    let mut apply = world.pinhole(&["apply", "--dry-run", "--from", path.to_str().unwrap()]);
    let ran = finish(start(apply.env("BOT", "compatible"), ""));
    assert!(ran.succeeds().stdout.contains("Version 2 is ***."), "its token is still a secret");
    assert!(ran.stderr.contains("assign-to-user is closed"), "{ran:#?}");
}

#[test]
fn stored_and_exported_proposals_are_posted_alike_and_once() {
    let export = fixture("export.json");
    for origin in [["--run", "proposed"], ["--from", export.to_str().unwrap()]] {
        let (world, github) = (upgraded(), Github::start());
        let history = Some(world.path("source/.git"));
        let site = Repo { issues: vec![json!({})], git: history, ..Repo::default() };
        github.world().repos.insert(SITE.into(), site);
        let apply = |more: &[&str]| -> Ran {
            let mut apply = world.pinhole(&["apply", "--github-url", &github.url]);
            apply.envs([("GITHUB_REPOSITORY", SITE), ("GITHUB_TOKEN", "ghs_write0123456789")]);
            finish(start(apply.args(origin).args(more), ""))
        };

        assert!(apply(&["--dry-run"]).succeeds().stdout.contains("Version 2 is compatible."));
        assert!(github.world().repos[SITE].comments.is_empty());
        apply(&[]).succeeds();
        apply(&[]).succeeds();
        let site = github.world().repos.remove(SITE).unwrap();
        let branch = site.issues[2]["head"].as_str().unwrap();
        let file = git(&world.path("source"), &["show", &format!("{branch}:VERSION")]);
        // The bodies hold the markers by which any release knows what is already posted.
        pinned("posted", json!({"comments": site.comments, "issues": site.issues, "file": file}));
    }
}

#[test]
fn the_shim_runs_a_launch_of_version_1() {
    let world = world();
    let shim = |launch: &str| {
        finish(start(world.pinhole(&["shim", "run"]).current_dir(world.path("")), launch))
    };
    let launch = fs::read_to_string(fixture("launch.json")).unwrap();
    shim(&launch).is(0, r#"{"status":"ok","result":"A sample.\n"}"#);
    shim(&launch.replace("import json", "raise SystemExit(3)")).is(1, ERROR);
    assert!(fs::read_to_string(world.path("cause")).unwrap().contains("status 3"));
    shim(&launch.replace("trusted", "internal")).is(2, "");
}
