//! What a reviewer is given: `bundle` and `replay`.

#[path = "../support/mod.rs"]
mod support;

mod github_mock;
mod layers;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use support::{TRUE, World, boolean, commit, entry, finish, request, start};

const REPO: &str = "acme/billing";

fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()))
        .collect()
}

fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

#[test]
fn a_bundle_is_the_same_whatever_the_time_umask_or_state_directory_and_is_what_a_call_logs() {
    let world = World::new(&[(REPO, "confidential")], "");
    let ask = request(REPO, boolean(), "print('true')");
    let first = finish(start(&mut world.pinhole(&["bundle", "--out", "first"]), &ask.to_string()));
    assert!(!world.path("state/ledger.db").exists(), "nothing is charged");

    let mut strict =
        world.shell(r#"umask 077 && "$0" bundle --state elsewhere/state --out second"#);
    finish(start(&mut strict, &ask.to_string())).is(0, &first.succeeds().stdout);
    let bundle = files(&world.path("work/first"));
    assert!(bundle == files(&world.path("work/second")));

    let manifest: Value = serde_json::from_slice(&bundle["manifest.json"]).unwrap();
    let others = bundle.iter().filter(|(name, _)| *name != "manifest.json");
    assert_eq!(
        manifest["files"],
        Value::from_iter(others.map(|(name, bytes)| (name, sha256(bytes))))
    );
    assert_eq!(first.stdout, sha256(&bundle["manifest.json"]));
    let readme = sha256(&fs::read(world.path("repos/acme/billing/README.md")).unwrap());
    assert_eq!(
        manifest["snapshot"],
        sha256(format!("100644 {} README.md\0", &readme[7..]).as_bytes())
    );

    world.call(&[], &ask).is(0, TRUE);
    assert_eq!(world.audit()[0]["bundle"], first.stdout);
}

/// `just examples` writes them afresh, so that any change of policy shows in review.
#[test]
fn the_checked_in_bundles_have_not_drifted() {
    let world = World::new(&[(REPO, "confidential")], "");
    let repos = [(REPO, "confidential")];
    world.workflow(&format!(
        "enclaves:\n{}{}",
        entry("script:", &repos, ""),
        entry("agent: {model: gpt-5}", &repos, "")
    ));
    for (kind, key, task, listing) in [
        (
            "script",
            "script",
            "print(\"true\")\n",
            include_str!(concat!(env!("OUT_DIR"), "/script-x86_64.txt")),
        ),
        (
            "agent",
            "prompt",
            "Is it tested?",
            include_str!(concat!(env!("OUT_DIR"), "/agent-x86_64.txt")),
        ),
    ] {
        let ask = json!({"privateRepo": REPO, "schema": boolean(), key: task});
        finish(start(&mut world.pinhole(&["bundle", "--out", kind]), &ask.to_string())).succeeds();
        let mut bundle = files(&world.path("work").join(kind));
        // The manifest names this host's root file system, and the listing stands for the program.
        bundle.retain(|name, _| name != "manifest.json" && name != "seccomp.bpf");
        bundle.insert("seccomp.txt".into(), listing.into());
        assert_checked_in(kind, &bundle);
    }
    // The rest of this container depends on the host.
    let listing = include_bytes!(concat!(env!("OUT_DIR"), "/primary-x86_64.txt"));
    assert_checked_in("primary", &[("seccomp.txt".into(), listing.into())].into());
}

#[test]
fn the_table_of_keys_has_not_drifted() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/keys.md");
    let page = fs::read_to_string(&path).unwrap();
    let introduction = &page[..page.find("| Under |").unwrap()];
    let fresh =
        introduction.to_owned() + &World::empty().run(&["check", "--keys"]).succeeds().stdout;
    if std::env::var_os("WRITE_EXAMPLES").is_some() {
        fs::write(&path, &fresh).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == fresh,
        "the keys have changed; run `just examples`"
    );
}

fn assert_checked_in(kind: &str, bundle: &BTreeMap<String, Vec<u8>>) {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/bundles").join(kind);
    if std::env::var_os("WRITE_EXAMPLES").is_some() {
        fs::create_dir_all(&example).unwrap();
        bundle.iter().for_each(|(name, bytes)| fs::write(example.join(name), bytes).unwrap());
    }
    assert!(
        *bundle == files(&example),
        "the {kind} bundle has changed; run `just examples`, and review the difference"
    );
}

#[test]
fn a_replay_matches_or_says_what_differs() {
    let world = World::new(&[(REPO, "internal")], "pids-limit: 7");
    let is_short =
        request(REPO, boolean(), "print(str(len(open('repo/README.md').read()) < 99).lower())");
    world.call(&[], &is_short).is(0, TRUE);
    world.call(&[], &json!({})).is(1, support::ERROR);
    let commit_then = world.audit()[0]["commit"].as_str().unwrap().to_owned();

    // Neither a newer commit nor another workflow matters.
    world.write("repos/acme/billing/README.md", ".".repeat(100));
    commit(&world.path("repos/acme/billing"));
    fs::remove_dir_all(world.path("state/snapshots")).unwrap();
    fs::remove_file(world.path("workflow.md")).unwrap();
    assert_eq!(world.run(&["replay"]).succeeds().stdout.matches("matches").count(), 2);

    world.write(&format!("state/snapshots/{REPO}/{commit_then}/tree/README.md"), ".".repeat(100));
    let tampered = world.run(&["replay", "1"]);
    assert_eq!(tampered.code, 1);
    for line in [
        "The bundle differs",
        "  snapshot was sha256:",
        r#"  it was {"status":"ok","result":true}"#,
    ] {
        assert!(tampered.stdout.contains(line), "{}", tampered.stdout);
    }
    world.run(&["replay", "2"]).is(2, "").says("no call 2 was admitted");
    assert_eq!(world.spent(), 6.0);
}

#[test]
fn a_replay_shows_the_fallback_and_does_not_vouch_for_free_text() {
    let world = World::new(&[(REPO, "trusted")], "");
    let mut failing = request(REPO, boolean(), "exit(1)");
    failing["fallback"] = true.into();
    world.call(&["--accounting", "exact"], &failing).is(0, TRUE);
    assert!(world.run(&["replay"]).succeeds().stdout.ends_with(TRUE));
    world.call(&[], &request(REPO, json!({"type": "string"}), "print('\"a\"')")).succeeds();
    assert!(world.run(&["replay"]).succeeds().stdout.contains("The status (free-form"));
}
