use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::mcp::{Piped, cancellation, message, tool_call};
use crate::support::{TRUE, World, boolean};
use crate::{HANG, REPO, SCRIPT, asking, wait_for_enclave};

fn serve(world: &World, options: &[&str]) -> Piped {
    Piped::start(world.pinhole(&[&["serve"], options].concat()))
}

fn tools(client: &mut Piped) -> Vec<Value> {
    client.request("tools/list", json!({}))["tools"].as_array().unwrap().clone()
}

#[test]
fn the_first_list_is_complete_while_staging_hangs_and_missing_access_is_reported() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut world = World::new(&[(REPO, "confidential"), ("a/gone", "internal")], "");
    world.source(REPO, &format!("http://{}/x.git", silent.local_addr().unwrap()));
    world.source("a/gone", "/nonexistent");
    let mut client = serve(&world, &[]);
    let fetch = silent.accept().unwrap();
    assert_eq!(
        tools(&mut client).iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
        [SCRIPT, "enclave_quote", "enclave_repos", "enclave_rehearse"]
    );
    client.wait_for_warning("cannot stage a/gone");
    drop((fetch, silent));
    assert_eq!(client.tool(SCRIPT, &asking("print('true')")), json!({"status": "error"}));
    assert!(client.disconnect().contains("can read the snapshots"));
    assert_eq!(world.spent(), 0.0);
}

#[test]
fn the_example_in_the_description_works_under_either_accounting() {
    for accounting in ["standard", "exact"] {
        let world = World::new(&[("a/sealed", "sealed"), (REPO, "confidential")], "");
        let mut client = serve(&world, &["--accounting", accounting, "--no-quote"]);
        let [tool] = &tools(&mut client)[..] else { panic!("--no-quote leaves one tool") };
        let description = tool["description"].as_str().unwrap();
        assert!(
            description.contains("acme/billing (confidential): 8 bits") && description.len() < 2048,
            "{description}"
        );
        let example = description.lines().find_map(|line| line.strip_prefix("Example: ")).unwrap();
        client.send(tool_call(1, SCRIPT, &serde_json::from_str(example).unwrap()));
        let expected = json!({"content": [{"type": "text", "text": TRUE}], "structuredContent": {"status": "ok", "result": true}});
        assert_eq!(client.response(1)["result"], expected);
        client.disconnect();
    }
}

#[test]
fn a_quote_is_free_and_says_what_to_change() {
    let world = World::new(&[(REPO, "confidential")], "");
    let mut client = serve(&world, &["--accounting", "standard"]);
    let mut quote = |repo: &str, schema: Value| {
        client.tool("enclave_quote", &json!({"privateRepo": repo, "schema": schema}))
    };
    assert_eq!(
        quote(REPO, json!({"type": "integer", "minimum": 0, "maximum": 8})),
        json!({
            "admitted": false, "answers": "9", "bits": 9, "remainingBits": 8, "sensitivity": "confidential",
            "callsLeft": {"script": 32}, "advice": "9 answers cost 9 bits and 8 remain; at most 8 answers fit",
        })
    );
    assert_eq!(quote(REPO, boolean())["admitted"], true);
    assert!(
        quote(REPO, json!({"type": "bool"}))["advice"]
            .as_str()
            .unwrap()
            .contains("unknown type \"bool\"")
    );
    assert!(quote("a/other", boolean())["advice"].as_str().unwrap().contains("not a repository"));
    client.disconnect();
    assert_eq!(world.report().len(), 0);
}

#[test]
fn a_cancel_or_a_disconnect_kills_the_enclave_and_keeps_the_charge() {
    let world = World::new(&[(REPO, "internal")], "");
    let mut client = serve(&world, &[]);
    client.send(tool_call(1, SCRIPT, &asking(HANG)));
    wait_for_enclave(&world, true);
    client.send(cancellation(1));
    wait_for_enclave(&world, false);
    client.send(tool_call(2, SCRIPT, &asking(HANG)));
    wait_for_enclave(&world, true);
    client.disconnect();
    wait_for_enclave(&world, false);
    let rows: Vec<_> =
        world.report().iter().map(|row| json!([row["bits"], row["bucketMs"]])).collect();
    assert_eq!(rows, [json!([6, null]), json!([6, null])]);
}

#[test]
fn progress_goes_on_until_the_release_although_the_enclave_has_long_ended() {
    let world = World::new(&[(REPO, "internal")], "");
    let mut client = serve(&world, &["--accounting", "exact"]);
    let mut arguments = asking("print('true')");
    arguments["deadlineMs"] = json!(6500);
    client.send(message(
        1,
        "tools/call",
        json!({"name": SCRIPT, "arguments": arguments, "_meta": {"progressToken": "p"}}),
    ));
    client.response(1);
    let progress: Vec<_> = client.notifications.iter().map(|note| note["params"].clone()).collect();
    assert_eq!(
        progress[..3],
        [1.0, 2.0, 3.0].map(|count| json!({"progressToken": "p", "progress": count}))
    );
    client.disconnect();
}

#[test]
fn malformed_and_huge_messages_get_an_answer_and_the_server_carries_on() {
    let world = World::new(&[(REPO, "internal")], "");
    let mut client = serve(&world, &[]);
    for (line, id, code) in [
        ("{not json".to_owned(), Value::Null, -32700),
        ("[".repeat(100_000), Value::Null, -32700),
        (r#"{"jsonrpc":"2.0","id":7}"#.into(), json!(7), -32600),
        (r#"{"jsonrpc":"2.0","id":8,"method":"ping","method":"ping"}"#.into(), json!(8), -32600),
        (" x".repeat(5 << 20), Value::Null, -32600),
        (tool_call(9, "missing", &json!({})).to_string(), json!(9), -32602),
    ] {
        client.send(line);
        assert_eq!(client.response(id)["error"]["code"], code);
    }
    let call = tool_call(1, SCRIPT, &asking("print('true')")).to_string();
    client.send(call.replace(r#"{"type":"boolean"}"#, r#"{"type":"string","type":"boolean"}"#));
    assert_eq!(client.response(1)["result"]["structuredContent"], json!({"status": "error"}));
    assert_eq!(client.tool(SCRIPT, &asking("print('true')"))["result"], true);
    client.disconnect();
    assert_eq!((world.report().len(), world.spent()), (2, 6.0));
}

#[test]
fn a_thousand_calls_at_once_each_get_a_reply_and_seventeen_a_turn() {
    let world = World::new(&[(REPO, "confidential")], "");
    // While this holds the run's turn, none of the calls can finish and free its place.
    world.write("state/turns/default", "");
    let turn = std::fs::File::open(world.path("state/turns/default")).unwrap();
    turn.lock().unwrap();
    let mut client = serve(&world, &[]);
    (1..=1000).for_each(|id| client.send(tool_call(id, SCRIPT, &asking("print('true')"))));
    let mut status = |id: u64| client.response(id)["result"]["structuredContent"]["status"].clone();
    assert!((18..=1000).all(|id| status(id) == "error"));
    turn.unlock().unwrap();
    assert_eq!((1..=17).filter(|&id| status(id) == "ok").count(), 1);
    client.disconnect();
    assert_eq!((world.report().len(), world.spent()), (17, 6.0));
}
