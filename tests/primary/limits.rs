//! The workflow's limits on time and spending, which hold for a command too.

use crate::support::provider::{Provider, Reply};
use crate::support::{World, finish, start};
use crate::{agent, freeze, launch, world};

/// Prints the status of each of five requests.
const FIVE_REQUESTS: &str = "
request = {'model': 'm', 'messages': [{'role': 'user', 'content': 'Hello'}]}
print(*(post('/v1/chat/completions', request, {})[0] for _ in range(5)))";

#[test]
fn the_provider_sees_no_more_than_the_workflow_allows() {
    for (settings, statuses, sent) in [
        ("max-turns: 3", "200 200 200 400 400", 3),
        ("max-ai-credits: 10", "404 404 404 404 404", 0),
    ] {
        let (world, provider) = (World::empty(), Provider::start(|_| Reply::Text("Hello".into())));
        world.workflow(settings);
        let mut command = agent(&world, &[], FIVE_REQUESTS);
        finish(start(command.env("PINHOLE_MODEL_URL", provider.url("openai")), "")).is(0, statuses);
        assert_eq!(provider.requests().len(), sent);
    }
}

#[test]
fn an_agent_that_ignores_signals_is_killed_when_its_time_is_up() {
    let world = World::empty();
    world.workflow("timeout-minutes: 0.01");
    let ran = world.run(&["run", "--", "sh", "-c", "trap '' TERM INT; sleep 600"]);
    ran.is(124, "").says("`timeout-minutes` has run out");
}

#[test]
fn a_frozen_agent_is_killed_too_and_its_call_ends_at_a_mark() {
    if !freeze::is_possible(&["--freeze"]) {
        return;
    }
    let world = world("timeout-minutes: 0.1");
    let script =
        "call('enclave_run_script', privateRepo='acme/billing', schema={'type': 'boolean'},
    script='import time; time.sleep(600)')
print('thawed')";
    finish(launch(&world, &["--freeze"], script)).is(124, "");
    let ended = jiff::Timestamp::now();
    let admission = world.audit().into_iter().find(|line| line["event"] == "admit").unwrap();
    let admitted: jiff::Timestamp = admission["at"].as_str().unwrap().parse().unwrap();
    // The time ran out within 6 s of the turn's start, and the next mark is at 10 s.
    assert!(ended.duration_since(admitted).as_secs() >= 8, "{admitted} to {ended}");
    assert_eq!((world.spent(), world.enclave_processes()), (6.0, vec![]));
}

#[test]
fn a_command_gets_no_weaker_sandbox_and_is_told_of_the_defaults_that_it_lacks() {
    let world = World::empty();
    world.workflow("sandbox: {agent: {runtime: docker-sbx}}");
    world.run(&["run", "--", "echo", "ran"]).is(2, "").says("cannot put the agent in `docker-sbx`");
    world.workflow("on: push\nmax-turns: 4\nroles: all\ntracker-id: a");
    let ran = world.run(&["run", "--", "echo", "ran"]);
    ran.says("keys are ignored (`pinhole check` says why").says("): roles, tracker-id");
    ran.is(0, "ran").says("not in force: timeout-minutes: 20, max-ai-credits: 1000");
}

#[test]
fn the_sandbox_limits_memory() {
    if !freeze::is_possible(&["--memory-limit", "64m"]) {
        return;
    }
    let world = World::empty();
    world.workflow("sandbox: {agent: {memory: 64m}}");
    finish(launch(&world, &[], "print('started', flush=True); b'x' * (256 << 20)"))
        .is(137, "started");
}
