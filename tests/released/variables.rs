//! The variables that belong to no flag.

use std::process::Command;

use serde_json::json;

use crate::support::github::{Github, Repo};
use crate::support::mcp::{Http, message};
use crate::support::provider::{Provider, Reply};
use crate::support::{Ran, TRUE, boolean, entry, finish, request, start};
use crate::{REPO, fixture, world};

fn run(command: &mut Command) -> Ran {
    finish(start(command, &request(REPO, boolean(), "print('true')").to_string()))
}

#[test]
fn the_run_is_that_of_actions_and_otherwise_default() {
    let world = world();
    let actions = [("GITHUB_RUN_ID", "41"), ("GITHUB_RUN_ATTEMPT", "2")];
    run(world.pinhole(&["call"]).envs(actions)).is(0, TRUE);
    run(&mut world.pinhole(&["call"])).is(0, TRUE);
    for id in ["41-2", "default"] {
        assert_eq!(world.run(&["report", "--format", "jsonl", "--run", id]).lines().len(), 1);
    }
}

#[test]
fn the_default_state_directory_stays_where_it_was() {
    let world = world();
    let clean = || world.pinhole(&["clean"]);
    run(clean().env_remove("PINHOLE_STATE")).succeeds();
    assert!(world.path("home/.local/state/pinhole").is_dir());
    run(clean().env_remove("PINHOLE_STATE").env("XDG_STATE_HOME", world.path("xdg"))).succeeds();
    assert!(world.path("xdg/pinhole").is_dir());
}

#[test]
fn a_repository_without_a_source_comes_from_github_server_url() {
    let world = world();
    crate::support::git(&world.path(""), &["clone", "-q", "--bare", "source", "acme/private.git"]);
    let server = format!("file://{}", world.path("").display());
    let mut call = world.pinhole(&["call"]);
    run(call.env_remove("PINHOLE_SOURCE").env("GITHUB_SERVER_URL", server)).is(0, TRUE);
}

#[test]
fn apply_reads_the_api_and_the_item_from_the_variables_of_actions() {
    let (world, github) = (world(), Github::start());
    let site = Repo { issues: vec![json!({}), json!({})], ..Repo::default() };
    github.world().repos.insert("acme/site".into(), site);
    let export = std::fs::read_to_string(fixture("export.json")).unwrap();
    let mut export: serde_json::Value =
        serde_json::from_str(&export.replace("{target: 1}", "")).unwrap();
    export["proposals"].as_array_mut().unwrap().truncate(1);
    world.write("work/export.json", export.to_string());

    let mut apply = world.pinhole(&["apply", "--from", "export.json"]);
    apply.env_remove("PINHOLE_GITHUB_URL").env("GITHUB_API_URL", &github.url);
    apply.env("GITHUB_EVENT_PATH", world.write("event.json", r#"{"issue": {"number": 2}}"#));
    apply.envs([("GITHUB_REPOSITORY", "acme/site"), ("GITHUB_TOKEN", "ghs_write0123456789")]);
    run(apply.env("GITHUB_SERVER_URL", &github.url)).succeeds();
    assert_eq!(github.world().repos["acme/site"].comments[0]["issue"], 2);
}

#[test]
fn each_provider_gets_the_key_of_its_own_variable() {
    for (profile, header, expected) in
        [("openai", "authorization", "Bearer first-key"), ("anthropic", "x-api-key", "second-key")]
    {
        let (world, provider) = (world(), Provider::start(|_| Reply::Text("true".into())));
        let agent = format!("agent: {{model: m, profile: {profile}}}");
        world.workflow(&format!("enclaves:\n{}", entry(&agent, &[(REPO, "public")], "")));
        let mut ask = world.pinhole(&["try", "--repo", REPO, "--schema", crate::BOOLEAN]);
        ask.args(["--prompt", "Is it?", "--model-url", &provider.url(profile)]);
        run(ask.envs([("OPENAI_API_KEY", "first-key"), ("ANTHROPIC_API_KEY", "second-key")]));
        assert_eq!(provider.requests().last().unwrap().headers[header], expected);
    }
}

#[test]
fn pinhole_token_guards_the_http_server() {
    let world = world();
    let server = Http::start(world.pinhole(&["serve"]));
    let list = message(1, "tools/list", json!({})).to_string();
    assert_eq!(Http::read(server.send(&list)).0, 200);
    assert_eq!(
        Http::read(server.open("Authorization: Bearer other\r\n", list.len(), &list)).0,
        401
    );
}
