//! `pinhole call --remote`, against a service.

use std::process::Command;

use serde_json::json;

use crate::remote::asker;
use crate::support::issuer::AUDIENCE;
use crate::support::owner::{CALLER_TOKEN, Owner, REPO, slow_request};
use crate::support::relay::Relay;
use crate::support::{ERROR, TRUE, finish, start};
use crate::wait_for_enclave;

fn with_token(address: &str) -> Command {
    let mut command = asker(address);
    command.env("PINHOLE_TOKEN", CALLER_TOKEN);
    command
}

fn answer(owner: &Owner) -> String {
    format!(r#"{{"status":"ok","result":{}}}"#, owner.number)
}

#[test]
fn a_job_asks_a_named_question_with_its_identity_token() {
    let owner = Owner::start();
    let ask = |audience, repo| {
        let mut command = asker(&owner.address);
        command.envs(owner.actions.variables()).args(["--audience", audience, "--repo", repo]);
        finish(start(command.args(["--question", "has-file", "--argument", "name=NUMBER"]), ""))
    };
    ask(AUDIENCE, REPO).is(0, TRUE);
    ask(AUDIENCE, "acme/other").is(1, ERROR).says("refused: ");
    ask("https://other.example", REPO).is(2, "").says("--audience");
    let prompt = json!({"privateRepo": REPO, "schema": {"type": "boolean"}, "prompt": "Is it?"});
    finish(start(&mut with_token(&owner.address), &prompt.to_string()))
        .is(1, ERROR)
        .says("refused");
}

#[test]
fn a_lost_connection_and_a_restart_cost_no_second_charge() {
    let (mut owner, request) = (Owner::start(), slow_request().to_string());
    let relay = Relay::to(&owner.address);
    let call = start(&mut with_token(&relay.address), &request);
    wait_for_enclave(&owner.world, true);
    relay.cut();
    finish(call).is(0, &answer(&owner)).says("asking again");

    owner.restart();
    finish(start(&mut with_token(&owner.address), &request)).is(0, &answer(&owner));
    assert_eq!(owner.charges(), 1);
}
