//! Which commands start enclaves ahead.

use super::*;
use crate::support::mcp::{Http, tool_call};
use crate::support::service::{Service, Told, caller};

#[test]
fn serve_does_over_http_too() {
    let world = World::new(&[(REPO, "confidential")], TIMEOUT);
    let http = Http::start(world.pinhole(&["serve"]));
    waiting(http.server.id(), 2);
    let (_, response) = Http::read(http.send(tool_call(1, SCRIPT, &asking(WAS_AHEAD))));
    assert_eq!(response["result"]["structuredContent"], ok(true));
}

#[test]
fn run_does_with_and_without_freezing() {
    let world = World::new(&[(REPO, "internal")], TIMEOUT);
    let agent = format!(
        "{}\nfor _ in 'ab': print(json.dumps(call('{SCRIPT}', **{})['structuredContent']))",
        include_str!("../primary/client.py"),
        asking(WAS_AHEAD)
    );
    let can_freeze = nix::unistd::geteuid().is_root();
    for run in [&["run"][..], &["run", "--freeze"]].into_iter().take(1 + usize::from(can_freeze)) {
        let ran = world.run(&[run, &["--", "python3", "-c", &agent]].concat());
        assert_eq!(ran.succeeds().lines(), [ok(true), ok(true)]);
    }
}

#[test]
fn a_sweep_does_for_its_first_round_only() {
    let world = World::new(&["a/a", "a/b", "a/c"].map(|repo| (repo, "internal")), TIMEOUT);
    let schema = boolean().to_string();
    let sweep = ["sweep", "--json", "--jobs", "2", "--schema", &schema, "--script", WAS_AHEAD];
    let rows = world.run(&sweep).succeeds().lines();
    assert_eq!(rows.iter().filter(|row| row["result"] == true).count(), 2, "{rows:?}");
}

fn service_workflow(world: &World, settings: &str) {
    let entry = support::entry("script: {}", &[], settings).replace(
        "[]",
        &json!([{"repo": REPO, "sensitivity": "internal", "cap": "64/30d"}]).to_string(),
    );
    world
        .write("q.py", format!("open('/query/arguments.json').read().index('seven')\n{WAS_AHEAD}"));
    let arguments = json!({"word": {"type": "string", "maxLength": 9}});
    let question =
        json!({"about": "A", "script": "q.py", "schema": boolean(), "arguments": arguments});
    let callers =
        ["a", "b"].map(|name| caller(name, json!({"repos": [REPO], "ask": ["script", "q"]})));
    let service = json!({"jobs": 2, "callers": callers});
    world.workflow(&format!("enclaves:\n{entry}questions: {{q: {question}}}\nservice: {service}"));
}

fn named() -> Value {
    json!({"privateRepo": REPO, "question": "q", "arguments": {"word": "seven"}})
}

#[test]
fn a_service_does_only_while_no_caller_has_a_turn_and_holds_up_nobody_for_it() {
    let world = World::new(&[(REPO, "internal")], "");
    service_workflow(&world, TIMEOUT);
    let service = Service::start(world.pinhole(&["serve"]));
    let (broker, a, b) = (service.process.id(), service.client("a"), service.client("b"));
    let before = waiting(broker, 2);
    let held = a.send(SCRIPT, &asking(HELD));
    let snapshot = wait_for_call(&world);
    b.tool("enclave_ask", &named()).answers(false);
    assert!(shims(broker).iter().all(|shim| before.contains(shim)));
    std::fs::write(snapshot.join("go"), "").unwrap();
    Told::read(held).answers(true);
    a.tool("enclave_ask", &named()).answers(true);
}

#[test]
fn after_a_reload_the_waiting_enclave_has_the_new_limits() {
    let world = World::new(&[(REPO, "internal")], "");
    service_workflow(&world, TIMEOUT);
    let mut service = Service::start(world.pinhole(&["serve"]));
    waiting(service.process.id(), 2);
    service_workflow(&world, &format!("{TIMEOUT}\ntmpfs-limit: 1m"));
    service.reload();
    waiting(service.process.id(), 2);
    let script =
        format!("import shutil\nassert shutil.disk_usage('/tmp').total == 1 << 20\n{WAS_AHEAD}");
    service.client("a").tool(SCRIPT, &asking(&script)).answers(true);
}

#[test]
fn a_service_checks_a_script_again_so_that_no_caller_learns_what_another_has_asked() {
    let world = World::new(&[(REPO, "internal")], "");
    service_workflow(&world, TIMEOUT);
    let service = Service::start(world.pinhole(&["serve"]));
    for caller in ["a", "b"] {
        let before = waiting(service.process.id(), 2);
        service.client(caller).tool(SCRIPT, &asking(WAS_AHEAD)).answers(true);
        assert!(waiting(service.process.id(), 2).iter().all(|shim| !before.contains(shim)));
    }
}
