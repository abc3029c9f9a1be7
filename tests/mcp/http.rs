use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::support::World;
use crate::support::mcp::{Http, TOKEN, cancellation, message, tool_call};
use crate::{HANG, REPO, SCRIPT, asking, wait_for_enclave};

#[test]
fn a_bad_token_origin_or_body_gets_a_clean_answer_and_costs_nothing() {
    let world = World::new(&[(REPO, "confidential")], "");
    world.run(&["serve", "--http", "127.0.0.1:0"]).is(2, "").says("PINHOLE_TOKEN");
    let server = Http::start(world.pinhole(&["serve"]));
    let call = tool_call(1, SCRIPT, &asking("print('true')")).to_string();
    let bearer = format!("Authorization: Bearer {TOKEN}\r\n");
    for (headers, status) in [
        (String::new(), 401),
        (bearer.replace("tests", "test"), 401),
        (bearer.replace("Bearer", "Basic"), 401),
        (format!("{bearer}Origin: https://example.com\r\n"), 403),
        (format!("{bearer}Origin: http://localhost.example.com\r\n"), 403),
        (format!("{bearer}Origin: null\r\n"), 403),
    ] {
        assert_eq!(Http::read(server.open(&headers, call.len(), &call)).0, status, "{headers}");
    }
    assert_eq!(Http::read(server.open(&bearer, 1 << 30, "")).0, 413);
    let (status, malformed) = Http::read(server.send("{not json"));
    assert_eq!((status, &malformed["error"]["code"]), (400, &json!(-32700)));

    let local = format!("{bearer}Origin: http://localhost:3000\r\n");
    let (_, reply) = Http::read(server.open(&local, call.len(), &call));
    assert_eq!(reply["result"]["structuredContent"], json!({"status": "ok", "result": true}));
    assert_eq!(world.report().len(), 1);
}

#[test]
fn a_cancel_or_a_closed_connection_kills_the_enclave() {
    let world = World::new(&[(REPO, "internal")], "");
    let server = Http::start(world.pinhole(&["serve"]));
    let call = server.send(tool_call(1, SCRIPT, &asking(HANG)));
    wait_for_enclave(&world, true);
    assert_eq!(Http::read(server.send(cancellation(1))).0, 202);
    wait_for_enclave(&world, false);
    assert_eq!(Http::read(call).1["result"], json!(null));

    let call = server.send(tool_call(2, SCRIPT, &asking(HANG)));
    wait_for_enclave(&world, true);
    drop(call);
    wait_for_enclave(&world, false);
    assert_eq!(Http::read(server.send(message(3, "ping", json!({})))).0, 200);
    assert_eq!(world.spent(), 12.0);
}

#[test]
fn more_calls_than_descriptors_each_get_a_reply_and_spoil_no_enclave() {
    let world = World::new(&[(REPO, "internal")], "");
    world.run(&["stage"]).succeeds();
    let mut serve = world.shell(r#"ulimit -n 384; exec "$0" serve "$@""#);
    serve.stdout(std::process::Stdio::null());
    let server = Http::start(serve);
    let call = |id| Http::read(server.send(tool_call(id, SCRIPT, &asking("print('true')")))).0;
    std::thread::scope(|scope| {
        (1..=400).for_each(|id| drop(scope.spawn(move || assert_eq!(call(id), 200))));
    });
    let charged: Vec<_> = world.report().into_iter().filter(|row| row["bits"] == 6).collect();
    assert!(charged.len() == 10 && charged.iter().all(|row| row["kind"] == "invocation"));
}

#[test]
fn idle_connections_and_stalled_bodies_are_closed_to_make_room() {
    let world = World::new(&[(REPO, "internal")], "");
    // This leaves room for 64 connections.
    let server = Http::start(world.shell(r#"ulimit -n 384; exec "$0" serve "$@""#));
    let bearer = format!("Authorization: Bearer {TOKEN}\r\n");
    let stalled: Vec<_> = (0..64).map(|_| server.open(&bearer, 99, "{")).collect();
    let _idle: Vec<_> = (0..64).map(|_| TcpStream::connect(&server.address).unwrap()).collect();
    assert_eq!(Http::read(server.send(message(1, "ping", json!({})))).0, 200);
    // One that had lasted until its deadline would have been sent a 408.
    assert!(!stalled[0].peek(&mut [0]).is_ok_and(|length| length > 0));
}

#[test]
fn a_server_that_cannot_accept_rests_and_then_recovers() {
    let world = World::new(&[(REPO, "internal")], "");
    let server = Http::start(world.pinhole(&["serve"]));
    assert_eq!(Http::read(server.send(tool_call(1, SCRIPT, &asking("print('true')")))).0, 200);
    let pid = server.server.id();
    let limit_descriptors = |soft: u32| {
        let script = format!(
            "from resource import *\n\
             prlimit({pid}, RLIMIT_NOFILE, ({soft}, prlimit({pid}, RLIMIT_NOFILE)[1]))"
        );
        assert!(Command::new("python3").args(["-c", &script]).status().unwrap().success());
    };
    // The time for which the accepting thread has run, or has been ready to.
    let busy = || {
        let times = std::fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap();
        Duration::from_nanos(times.split(' ').take(2).map(|n| n.parse::<u64>().unwrap()).sum())
    };
    limit_descriptors(0);
    let (waiting, before) = (server.send(message(2, "ping", json!({}))), busy());
    waiting.set_read_timeout(Some(Duration::from_secs(2))).unwrap();
    assert!(waiting.peek(&mut [0]).is_err(), "the connection is not accepted");
    assert!(busy() - before < Duration::from_secs(1));
    limit_descriptors(1024);
    waiting.set_read_timeout(None).unwrap();
    assert_eq!(Http::read(waiting).0, 200);
}

#[test]
fn a_large_request_takes_less_than_ten_times_its_size_in_memory() {
    let world = World::new(&[(REPO, "internal")], "");
    let server = Http::start(world.pinhole(&["serve"]));
    let peak = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.server.id()));
        let status = status.unwrap();
        let kibibytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next();
        kibibytes.unwrap().parse::<usize>().unwrap() << 10
    };
    assert_eq!(Http::read(server.send(tool_call(1, SCRIPT, &asking("print('true')")))).0, 200);
    let before = peak();
    for (schema, status) in [
        (json!(vec![0; 2_000_000]), 400),
        (json!(vec![[json!({})]; 800_000]), 400),
        (json!(vec!["x".repeat(130); 30_000]), 200),
        (json!("x".repeat(4_000_000)), 200),
    ] {
        let call = tool_call(1, SCRIPT, &json!({"privateRepo": REPO, "schema": schema}));
        assert_eq!(Http::read(server.send(call)).0, status);
        assert!(peak() - before < 40_000_000, "{} bytes more", peak() - before);
    }
}
