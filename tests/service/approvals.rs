//! Requests that wait for the owner.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::boolean;
use crate::support::issuer::{AUDIENCE, Issuer};
use crate::support::service::Told;
use crate::{ASK, HELD, Owner, REPO, SCRIPT, asking, everything, has_file};

const WAITS: &str = "waits for the owner's approval";

fn wary() -> Owner {
    let mut owner = Owner::new("500/30d");
    owner.add("b", everything());
    owner.callers().iter_mut().for_each(|it| it["approve"] = json!(["script", "has-file"]));
    owner
}

fn waiting(owner: &Owner) -> Vec<Value> {
    owner.world.run(&["approvals", "--json"]).lines()
}

fn approve_first(owner: &Owner) {
    owner.world.run(&["approve", waiting(owner)[0]["id"].as_str().unwrap()]).succeeds();
}

#[test]
fn a_request_waits_for_free_and_only_that_request_from_that_caller_is_let_through() {
    let mut owner = wary();
    owner.workflow["enclaves"][0]["explain"] = json!(false);
    let service = owner.serve();
    let (a, request) = (service.client("a"), asking("print('true')"));
    let told = a.tool(SCRIPT, &request);
    assert_eq!(a.tool(SCRIPT, &request), told);
    let [line] = &waiting(&owner)[..] else { panic!("one request waits") };
    told.is_refused(line["id"].as_str().unwrap());
    assert_eq!(
        [&line["caller"], &line["repo"], &line["bits"], &line["request"]],
        [&json!("a"), &json!(REPO), &json!(6), &request]
    );
    let quote = a.tool("enclave_quote", &json!({"privateRepo": REPO, "schema": boolean()})).reply;
    assert_eq!((&quote["remainingBits"], &quote["callsLeft"]["script"]), (&json!(64), &json!(32)));

    approve_first(&owner);
    service.client("b").tool(SCRIPT, &request).is_refused(WAITS);
    a.tool(SCRIPT, &asking("print('true') ")).is_refused(WAITS);
    a.tool(SCRIPT, &request).answers(true);
    a.tool(SCRIPT, &request).answers(true);
    assert_eq!(owner.charges(), 1);
}

#[test]
fn an_approved_request_runs_once_even_if_the_service_is_killed() {
    let (issuer, mut owner) = (Issuer::start(), wary());
    let oidc =
        json!({"issuer": issuer.url, "audience": AUDIENCE, "claims": {"repository_id": 4711}});
    owner.add(
        "ci",
        json!({"oidc": oidc, "repos": [REPO], "ask": ["script"], "approve": ["script"]}),
    );
    let in_run = |run: &str| issuer.token(json!({"run_id": run}));
    let service = owner.serve();
    service.client(&in_run("1")).tool(SCRIPT, &asking(HELD)).is_refused(WAITS);
    approve_first(&owner);
    let _open = service.client(&in_run("2")).send(SCRIPT, &asking(HELD));
    owner.held(1);
    service.signal(Signal::SIGKILL);
    drop(service);
    owner.serve().client(&in_run("3")).tool(SCRIPT, &asking(HELD)).is_refused(WAITS);
    assert_eq!(owner.charges(), 1);
}

#[test]
fn an_approval_ends_with_a_day_a_denial_or_a_change_of_the_question() {
    let owner = wary();
    let mut service = owner.serve();
    let (a, request) = (service.client("a"), has_file(REPO, "README.md"));
    a.tool(ASK, &request).is_refused(WAITS);
    let line = waiting(&owner).remove(0);
    assert_eq!((&line["request"], &line["text"]), (&request, &json!(crate::HAS_FILE)));
    let id = line["id"].as_str().unwrap();
    owner.world.run(&["approve", id]).succeeds();
    owner.world.run(&["deny", id]).succeeds();
    owner.world.run(&["approve", id]).is(2, "").says("no request waits");
    a.tool(ASK, &request).is_refused(WAITS);

    approve_first(&owner);
    owner.ledger().execute("UPDATE approvals SET approved = approved - 86400001", []).unwrap();
    a.tool(ASK, &request).is_refused(WAITS);

    approve_first(&owner);
    owner.world.write("has_file.py", "print('false')");
    service.reload();
    a.tool(ASK, &request).is_refused(WAITS);
    assert_eq!(owner.charges(), 0);
}

#[test]
fn the_owner_sees_all_of_a_request_safely_and_is_spared_what_could_not_run() {
    let owner = wary();
    let service = owner.serve();
    let a = service.client("a");
    a.tool(SCRIPT, &asking("print(")).is_refused("does not compile");
    let dear = json!({"type": "array", "length": 64, "items": boolean()});
    a.tool(SCRIPT, &crate::support::request(REPO, dear, "pass")).is_refused("64 remain");
    assert_eq!(owner.world.run(&["approvals"]).stdout, "No request is waiting.");

    a.tool(SCRIPT, &asking("# \u{1b}[2J\u{202e}\rhidden = 1\nprint('true')")).is_refused(WAITS);
    let shown = owner.world.run(&["approvals"]).stdout;
    assert!(!shown.contains(['\u{1b}', '\u{202e}', '\r']), "{shown}");
    assert!(shown.contains("│ hidden = 1") && shown.contains("│ print('true')"), "{shown}");

    let disguised = asking("# coding: unicode_escape\npass # \\nprint('true')");
    a.tool(SCRIPT, &disguised).is_refused("no encoding but UTF-8");
    assert_eq!(waiting(&owner).len(), 1);
}

#[test]
fn a_named_question_is_shown_by_its_name_and_arguments() {
    let owner = wary();
    let service = owner.serve();
    service.client("a").tool(ASK, &has_file(REPO, "x\n")).is_refused(WAITS);
    let shown = owner.world.run(&["approvals"]).stdout;
    let lines: Vec<_> = shown.lines().skip(1).collect();
    assert_eq!(lines, [r#"  question: "has-file""#, r#"  arguments: {"name":"x\n"}"#]);
    assert_eq!(waiting(&owner)[0]["text"], crate::HAS_FILE);
}

#[test]
fn a_caller_may_have_sixteen_waiting() {
    let owner = wary();
    let service = owner.serve();
    service.client("a").tool(ASK, &has_file(REPO, "first")).is_refused(WAITS);
    for number in 1..16 {
        let copy = "INSERT INTO approvals SELECT ?1, caller, ?1, shown, asked, NULL FROM approvals LIMIT 1";
        owner.ledger().execute(copy, [number.to_string()]).unwrap();
    }
    let open = ["a", "b"].map(|name| service.client(name).send(ASK, &has_file(REPO, "last")));
    let [a, b] = open.map(Told::read);
    a.is_refused("16 of yours are waiting");
    b.is_refused(WAITS);
}
