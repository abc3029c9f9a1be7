//! Who gets in, and what each is shown.

use serde_json::{Value, json};

use crate::support::issuer::{AUDIENCE, Issuer};
use crate::support::service::Told;
use crate::support::{boolean, finish, request, start};
use crate::{ASK, OTHER, Owner, REPO, SCRIPT, asking, bits_left, everything, has_file};

fn names(tools: &Value) -> Vec<&str> {
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn a_caller_has_only_the_tools_that_it_was_granted_and_never_a_rehearsal() {
    let mut owner = Owner::new("64/30d");
    owner.add("named", json!({"repos": [REPO], "ask": ["has-file"]}));
    owner.add("nothing", json!({}));
    let service = owner.serve();
    let [all, named, nothing] = ["a", "named", "nothing"].map(|name| service.client(name));
    assert_eq!(service.client("stranger").status(), 401);
    let free = ["enclave_quote", "enclave_repos"];
    assert_eq!(names(&all.tools()), [&[SCRIPT, ASK, "enclave_sweep"][..], &free].concat());
    assert_eq!(names(&named.tools()), [&[ASK, "enclave_sweep"][..], &free].concat());
    assert_eq!(names(&nothing.tools()), free);
    let rehearsal = json!({"schema": boolean(), "script": "print('true')"});
    assert!(all.raw("enclave_rehearse", &rehearsal)["error"].is_object());

    named.tool(SCRIPT, &asking("print('true')")).is_refused("a script of your own is not allowed");
    nothing.tool(ASK, &has_file(REPO, "README.md")).is_refused("there is no question");
    assert_eq!(owner.charges(), 0);
    named.tool(ASK, &has_file(REPO, "README.md")).answers(true);
    all.tool(SCRIPT, &asking("print('false')")).answers(false);
}

#[test]
fn a_repository_that_was_not_granted_looks_like_one_that_does_not_exist() {
    let seen = |exists: bool| {
        let mut owner = Owner::new("64/30d");
        owner.callers()[0]["repos"] = json!([REPO]);
        owner.workflow["enclaves"][0]["repos"][1]["about"] = json!("Salaries");
        if !exists {
            owner.workflow["enclaves"][0]["repos"].as_array_mut().unwrap().pop();
        }
        let service = owner.serve();
        let client = service.client("a");
        let sweep =
            |repos| json!({"repos": repos, "question": "has-file", "arguments": {"name": "x"}});
        let told = [
            (SCRIPT, request(OTHER, boolean(), "print('true')")),
            (ASK, has_file(OTHER, "x")),
            ("enclave_quote", json!({"privateRepo": OTHER, "schema": boolean()})),
            ("enclave_quote", request(OTHER, boolean(), "print(")),
            ("enclave_repos", json!({})),
            ("enclave_sweep", sweep(json!([REPO, OTHER]))),
            ("enclave_sweep", sweep(json!(["acme/p*"]))),
        ]
        .map(|(tool, arguments)| client.raw(tool, &arguments));
        let marks = owner.world.run(&["report", "--format", "jsonl"]).lines();
        (client.tools(), told, marks)
    };
    let (hidden, absent) = std::thread::scope(|scope| {
        let hidden = scope.spawn(|| seen(true));
        let absent = seen(false);
        (hidden.join().unwrap(), absent)
    });
    assert_eq!((&hidden.0, &hidden.1), (&absent.0, &absent.1));
    Told::of(&hidden.1[0]["result"]).is_refused("is not a repository");
    for rows in [hidden.2, absent.2] {
        assert!(
            rows.len() == 4 && rows.iter().all(|row| row["repo"].is_null() && row["bits"] == 0)
        );
    }
}

#[test]
fn an_identity_token_has_a_run_for_each_attempt_and_shares_it_with_no_one() {
    let (issuer, mut owner) = (Issuer::start(), Owner::new("64/30d"));
    owner.repo()["sensitivity"] = json!("confidential");
    for (name, id) in [("ci", 4711), ("other-ci", 4712)] {
        let mut grants = everything();
        grants["oidc"] =
            json!({"issuer": issuer.url, "audience": AUDIENCE, "claims": {"repository_id": id}});
        owner.add(name, grants);
    }
    let service = owner.serve();
    let with = |claims| service.client(&issuer.token(claims));
    assert_eq!(with(json!({"repository_id": "1"})).status(), 401);
    with(json!({})).tool(ASK, &has_file(REPO, "README.md")).answers(true);
    assert_eq!(bits_left(&with(json!({"jti": "another token"}))), 2);
    for fresh in
        [json!({"run_attempt": "2"}), json!({"run_id": null}), json!({"repository_id": "4712"})]
    {
        assert_eq!(bits_left(&with(fresh)), 8);
    }
    let admitted = owner.world.run(&["audit", "--json", "--run", "ci.run-100-1"]).lines();
    assert_eq!(
        (&admitted[0]["caller"], &admitted[0]["question"]["name"]),
        (&json!("ci"), &json!("has-file"))
    );
}

#[test]
fn a_service_refuses_what_would_let_an_asker_choose_its_run_or_share_its_machine() {
    let owner = Owner::new("64/30d");
    owner.save();
    let http = ["serve", "--http", "127.0.0.1:0"];
    let with_token = finish(start(owner.world.pinhole(&http).env("PINHOLE_TOKEN", "secret"), ""));
    with_token.is(2, "").says("unset PINHOLE_TOKEN");
    owner.world.run(&[&http[..], &["--run", "mine"]].concat()).is(2, "").says("leave out --run");
    owner.world.run(&["serve"]).is(2, "").says("needs --http");
    owner.world.run(&["run", "--", "true"]).is(2, "").says("no agent may run beside");
    let _first = owner.serve();
    owner.world.run(&http).is(2, "").says("another service is using");
}

#[test]
fn check_says_what_each_caller_may_ask_and_the_most_that_it_can_learn() {
    let mut owner = Owner::new("64/30d");
    owner.repo()["cap"] = json!("500/1w");
    owner.repo()["bits"] = json!(10);
    owner.add("b", json!({"repos": [OTHER, "acme/typo"], "ask": ["script"], "approve": ["script"], "cap": "6/20d"}));
    owner.save();
    let callers = owner.world.run(&["check", "--json"]).lines()[0]["service"]["callers"].take();
    let grant = |ask: &[&str], approve: &[&str], bits| json!({"ask": ask, "approve": approve, "bitsPerMonth": bits});
    let both = ["script", "has-file"];
    assert_eq!(
        callers[0]["repos"],
        json!({REPO: grant(&both, &[], 310), OTHER: grant(&both, &[], 64)})
    );
    assert_eq!(callers[1]["repos"], json!({OTHER: grant(&["script"], &["script"], 12)}));
    let shown = owner.world.run(&["check"]);
    assert!(shown.says("b is granted acme/typo").stdout.contains("script (if approved)"));

    let warns = |owner: &Owner| owner.world.run(&["check"]).stdout.contains("can pass bits");
    assert!(warns(&owner));
    owner.callers().pop();
    owner.callers()[0]["ask"] = json!(["has-file"]);
    owner.save();
    assert!(!warns(&owner));
}

#[test]
fn a_caller_without_repositories_is_told_so() {
    let mut owner = Owner::new("64/30d");
    owner.add("b", json!({"ask": ["has-file"]}));
    let service = owner.serve();
    let b = service.client("b");
    b.tool(ASK, &has_file(REPO, "x")).is_refused("no repository that you may ask about");
    assert_eq!(
        b.tools()[0]["inputSchema"]["properties"]["privateRepo"]["description"],
        "owner/name"
    );
}

#[test]
fn a_remote_call_says_how_to_give_an_argument_that_is_no_string() {
    let mut owner = Owner::new("64/30d");
    owner.workflow["questions"]["has-file"]["arguments"]["depth"] =
        json!({"type": "integer", "minimum": 1, "maximum": 9});
    let service = owner.serve();
    let ask = |depth: &str| {
        let url = format!("http://{}/mcp", service.address);
        let mut call = owner.world.pinhole(&["call", "--remote", &url, "--repo", REPO]);
        call.args(["--question", "has-file", "--argument", "name=7", "--argument", depth]);
        finish(start(call.env("PINHOLE_TOKEN", "a"), ""))
    };
    ask("depth=3").is(1, r#"{"status":"error"}"#).says("write --argument depth:=3");
    ask("depth:=3").is(0, r#"{"status":"ok","result":false}"#);
}
