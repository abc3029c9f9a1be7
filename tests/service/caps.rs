//! Nothing that a caller or the owner's routine does gets past a cap.

use serde_json::json;

use crate::support::issuer::{AUDIENCE, Issuer};
use crate::support::service::digest;
use crate::{ASK, OTHER, Owner, REPO, bits_left, everything, has_file};

#[test]
fn a_cap_holds_over_runs_callers_reloads_and_restarts() {
    let (issuer, mut owner) = (Issuer::start(), Owner::new("18/30d"));
    let mut grants = everything();
    grants["oidc"] =
        json!({"issuer": issuer.url, "audience": AUDIENCE, "claims": {"repository_id": 4711}});
    owner.add("ci", grants);
    let mut service = owner.serve();
    let question = has_file(REPO, "README.md");
    for run in ["1", "../../x"] {
        service.client(&issuer.token(json!({"run_id": run}))).tool(ASK, &question).answers(true);
    }
    service.client("a").tool(ASK, &question).answers(true);

    let fresh = issuer.token(json!({"run_id": "3"}));
    service.client(&fresh).tool(ASK, &question).is_refused("0 remain under the cap of 18/30d");
    owner.add("new", everything());
    owner.reload(&mut service);
    service.client("new").tool(ASK, &question).is_refused("under the cap");
    drop(service);
    let service = owner.serve();
    service.client(&fresh).tool(ASK, &question).is_refused("under the cap");
    assert_eq!(owner.charges(), 3);
    service.client(&fresh).tool(ASK, &has_file(OTHER, "README.md")).answers(true);
}

#[test]
fn a_caller_s_own_cap_outlasts_a_new_name_and_a_new_token() {
    let mut owner = Owner::new("64/30d");
    owner.callers()[0]["cap"] = json!("8/30d");
    owner.add("b", json!({"repos": [REPO], "ask": ["has-file"], "cap": "8/30d"}));
    let mut service = owner.serve();
    service.client("a").tool(ASK, &has_file(REPO, "x")).answers(false);
    assert_eq!(bits_left(&service.client("b")), 8);

    owner.callers()[0]["name"] = json!("renamed");
    owner.reload(&mut service);
    service
        .client("a")
        .tool(ASK, &has_file(REPO, "y"))
        .is_refused("2 remain under your cap of 8/30d");
    owner.callers()[0]["token-sha256"] = json!(digest("rotated"));
    owner.reload(&mut service);
    assert_eq!(
        (service.client("a").status(), bits_left(&service.client("rotated"))),
        (401, json!(2))
    );
}

#[test]
fn bits_come_back_with_time_but_not_with_a_clock_that_is_set_back() {
    const DAY: i64 = 24 * 3600 * 1000;
    let mut owner = Owner::new("12/30d");
    owner.add("b", everything());
    let service = owner.serve();
    let (a, b) = (service.client("a"), service.client("b"));
    let shift =
        |by: i64| owner.ledger().execute("UPDATE calls SET reserved = reserved + ?", [by]).unwrap();
    a.tool(ASK, &has_file(REPO, "x")).answers(false);

    // The clock now seems to have been set back by 100 days, and a second call is made under it.
    shift(100 * DAY);
    assert_eq!(bits_left(&b), 6);
    a.tool(ASK, &has_file(REPO, "y")).answers(false);
    shift(-100 * DAY);
    assert_eq!(bits_left(&b), 0);
    shift(-29 * DAY);
    assert_eq!(bits_left(&b), 0);
    shift(-DAY - 1);
    assert_eq!(bits_left(&b), 12);
}

#[test]
fn a_reload_tightens_an_open_run_and_never_loosens_it() {
    let mut owner = Owner::new("500/30d");
    let mut service = owner.serve();
    let client = service.client("a");
    client.tool(ASK, &has_file(REPO, "x")).answers(false);
    owner.repo()["bits"] = json!(200);
    owner.reload(&mut service);
    assert_eq!(bits_left(&client), 58);
    owner.repo()["bits"] = json!(8);
    owner.reload(&mut service);
    client.tool(ASK, &has_file(REPO, "y")).is_refused("6 bits and 2 remain");
    owner.repo()["bits"] = json!(64);
    owner.reload(&mut service);
    assert_eq!(bits_left(&client), 2);
}
