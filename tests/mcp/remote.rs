//! `pinhole call --remote`, against a server that is not a service.

use std::process::Command;

use crate::support::actions::{Actions, serve, unsigned_token};
use crate::support::mcp::{Http, TOKEN};
use crate::support::relay::Relay;
use crate::support::{ERROR, TRUE, World, finish, program, start};
use crate::{HANG, REPO, asking, wait_for_enclave};

/// With no workflow, state, home, `PATH` or certificate authority.
pub fn asker(address: &str) -> Command {
    let mut command = Command::new(program());
    command.args(["call", "--remote", &format!("http://{address}/mcp")]).env_clear();
    command.env("SSL_CERT_FILE", "/dev/null");
    command
}

#[test]
fn a_remote_call_prints_what_a_local_one_does() {
    let world = World::new(&[(REPO, "internal")], "");
    let server = Http::start(world.pinhole(&["serve"]));
    let ask = |request: &str| {
        finish(start(asker(&server.address).env("PINHOLE_TOKEN", format!("{TOKEN}\n")), request))
    };
    assert_eq!(ask(&asking("print('true')").to_string()).is(0, TRUE).stderr, "");
    assert_eq!(ask(&asking("exit(1)").to_string()).is(1, ERROR).stderr, "");
    ask(r#"{"prompt": "Is it?"}"#)
        .is(1, ERROR)
        .says("refused: this caller may not ask in that way");
    ask("{").is(1, ERROR).says("not valid JSON");
    ask("[]").is(1, ERROR).says("a request is a JSON object");
    assert_eq!(world.spent(), 12.0);
}

#[test]
fn a_wrong_address_or_credential_is_named_and_gives_no_reply() {
    let world = World::new(&[(REPO, "internal")], "");
    let server = Http::start(world.pinhole(&["serve"]));
    let ask = |command: &mut Command| finish(start(command, &asking("print('true')").to_string()));
    let with_token = |address: &str| ask(asker(address).env("PINHOLE_TOKEN", "wrong"));
    with_token(&server.address).is(2, "").says("does not accept the token in PINHOLE_TOKEN");
    with_token(&format!("{}/other", server.address)).is(2, "").says("/mcp address");
    with_token("127.0.0.1:1").is(2, "").says("cannot connect");
    let mut secure = world.pinhole(&["call", "--remote", &format!("https://{}", server.address)]);
    ask(secure.env("PINHOLE_TOKEN", TOKEN)).is(2, "").says("does not speak TLS");
    let page = serve(axum::Router::new().fallback(async || "a web page"));
    with_token(page.trim_start_matches("http://")).is(2, "").says("/mcp address");
    ask(&mut asker(&server.address)).is(2, "").says("PINHOLE_TOKEN").says("id-token: write");

    let actions = Actions::start(|audience| unsigned_token(audience, 300));
    let in_job = |more: &[&str]| ask(asker(&server.address).envs(actions.variables()).args(more));
    actions.state().faults = vec![403];
    in_job(&[]).is(2, "").says("no identity token: it answered 403");
    actions.state().faults = vec![503];
    let origin = format!("http://{}", server.address);
    in_job(&[]).is(2, "").says(&format!("identity token for the audience {origin};"));
    in_job(&["--audience", "a b&c=d"]).is(2, "");
    let audiences: Vec<_> = actions.state().issued.iter().map(|(to, _)| to.clone()).collect();
    assert_eq!(audiences, [&origin, "a b&c=d"]);
}

#[test]
fn a_lost_call_is_not_repeated_to_a_server_that_would_charge_again() {
    let world = World::new(&[(REPO, "internal")], "");
    let server = Http::start(world.pinhole(&["serve"]));
    let relay = Relay::to(&server.address);
    let call = start(asker(&relay.address).env("PINHOLE_TOKEN", TOKEN), &asking(HANG).to_string());
    wait_for_enclave(&world, true);
    relay.cut();
    finish(call).is(2, "").says("keeps no replies");
    wait_for_enclave(&world, false);
    assert_eq!(world.spent(), 6.0);
}
