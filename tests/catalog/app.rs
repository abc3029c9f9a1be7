//! Listing and staging as a GitHub App.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::accounts::{APP_ID, TOKEN, USER};
use crate::support::issuer::rsa_der;
use crate::{Owner, repos, run};

fn pem(index: usize) -> String {
    let text = BASE64_STANDARD.encode(rsa_der(index));
    let lines: Vec<_> = text.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    let label = "RSA PRIVATE KEY";
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

/// With the App installed for `acme` and the user.
fn owner(repos: &[&str]) -> Owner {
    let owner = Owner::new(repos);
    owner.github.site().installed = vec!["acme", USER];
    owner.world.write("app.pem", pem(0));
    owner
}

fn as_app(owner: &Owner, args: &[&str]) -> Command {
    let mut command = owner.pinhole(args);
    command.env_remove("GH_TOKEN").env("GITHUB_APP_ID", APP_ID.to_string());
    command.env("GITHUB_APP_PRIVATE_KEY_FILE", owner.world.path("app.pem"));
    command
}

fn issued(owner: &Owner) -> Vec<Value> {
    let site = owner.github.site();
    let mut issued =
        Vec::from_iter(site.issued.iter().map(|one| json!([one.owner, one.permissions])));
    issued.sort_by_key(Value::to_string);
    issued
}

#[test]
fn each_owner_gets_one_token_for_each_purpose_and_none_reaches_the_disk() {
    let owner = owner(&["acme/a", "acme/b", "acme/c", "mona/d"]);
    owner.serves(&["acme/* internal", "mona/* internal"]);
    assert_eq!(repos(&run(&mut as_app(&owner, &["check", "--json"]))).len(), 4);
    let (names, commits) = (json!({"metadata": "read"}), json!({"contents": "read"}));
    assert_eq!(issued(&owner), [json!(["acme", names]), json!([USER, names])]);

    owner.github.site().issued.clear();
    let staged =
        run(as_app(&owner, &["stage"]).env("GH_TOKEN", "unused").env("PINHOLE_LOG", "debug"));
    assert!(!staged.succeeds().stderr.contains("ghs_"));
    let expected = ["acme", USER].map(|owner| [json!([owner, commits]), json!([owner, names])]);
    assert_eq!(issued(&owner), expected.concat());
    let files = walkdir::WalkDir::new(owner.world.path("")).into_iter().flatten();
    let mut files = files.filter_map(|entry| fs::read(entry.path()).ok());
    assert!(!files.any(|file| String::from_utf8_lossy(&file).contains("ghs_")));
}

#[test]
fn a_token_is_replaced_before_it_expires() {
    let owner = owner(&["acme/a", "acme/b"]);
    owner.github.site().lifetime = SignedDuration::from_mins(10);
    owner.serves(&["acme/a internal", "acme/b internal"]);
    run(&mut as_app(&owner, &["stage"])).succeeds();
    let for_fetching = issued(&owner).into_iter().filter(|one| one[1]["contents"] == "read");
    assert!(for_fetching.count() >= 2);
}

#[test]
fn an_owner_without_the_app_is_reached_as_before() {
    let owner = owner(&["acme/a", "labs/b"]);
    owner.serves(&["acme/a internal", "labs/b internal"]);
    run(&mut as_app(&owner, &["stage"])).says("cannot stage labs/b").says("not installed for labs");
    run(as_app(&owner, &["stage"]).env("GH_TOKEN", TOKEN)).succeeds();
}

#[test]
fn a_token_goes_to_no_other_server() {
    let (mut owner, other) = (owner(&["acme/a"]), Owner::new(&["acme/a"]));
    owner.world.source("acme/a", &format!("{}/acme/a.git", other.github.url));
    run(&mut as_app(owner.serves(&["acme/a internal"]), &["stage"])).says("cannot stage acme/a");
    assert_eq!((owner.requests(""), other.requests("")), (0, 1));
}

#[test]
fn a_key_reads_however_it_was_saved_and_a_bad_one_is_named() {
    let owner = owner(&["acme/a"]);
    owner.serves(&["acme/* internal"]);
    let check = |key: &[u8]| {
        owner.world.write("app.pem", key);
        run(as_app(&owner, &["check"]).env("GH_TOKEN", TOKEN))
    };
    check(format!("\u{feff}{}", pem(0).replace('\n', "\r\n")).as_bytes()).succeeds();
    check(pem(0).trim_end().as_bytes()).succeeds();
    check(&Vec::from_iter(format!("\u{feff}{}", pem(0)).encode_utf16().flat_map(u16::to_le_bytes)))
        .succeeds();
    check(pem(1).as_bytes()).is(2, "").says("check GITHUB_APP_ID, its key");
    for broken in ["", &pem(0)[..500], &pem(0).replacen("MII", "AAA", 1)] {
        check(broken.as_bytes()).is(2, "").says("holds no RSA private key");
    }
    let pasted = run(as_app(&owner, &["check"]).env("GITHUB_APP_PRIVATE_KEY_FILE", pem(0)));
    assert!(!pasted.is(2, "").says("names no file").stderr.contains("MII"));
}

#[test]
fn half_an_app_is_pointed_out() {
    let owner = owner(&["acme/a"]);
    owner.serves(&["acme/* internal"]);
    let without = |name| run(as_app(&owner, &["stage"]).env("GH_TOKEN", TOKEN).env_remove(name));
    without("GITHUB_APP_ID").is(2, "").says("but GITHUB_APP_ID is not");
    without("GITHUB_APP_PRIVATE_KEY_FILE").succeeds().says("no GitHub App is used");
}

#[test]
fn the_primary_agent_is_kept_from_the_key() {
    let owner = owner(&["acme/a"]);
    owner.serves(&["acme/a internal"]);
    let mut command = as_app(&owner, &["run", "--", "true"]);
    command.env("GITHUB_APP_PRIVATE_KEY_FILE", owner.world.write("work/app.pem", pem(0)));
    run(&mut command).is(2, "").says("the GitHub App's key");
}
