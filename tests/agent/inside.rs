//! What a command of the model's finds in the enclave.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::provider::{ACCOUNT_STATE, Provider, Reply};
use crate::support::{ERROR, TRUE, is_gvisor};
use crate::{KEY, Scene};

/// A model that runs `command` and agrees. To the requests that the command makes, it echoes the key.
fn running(command: String) -> Provider {
    Provider::start(move |request| match request.tool_results().len() {
        _ if request.tools().is_empty() => Reply::Text(format!("{:?}", request.headers)),
        0 => Reply::Shell(command.clone()),
        _ => Reply::Text("true".into()),
    })
}

fn last_output(provider: &Provider) -> String {
    provider.requests().last().unwrap().tool_results().pop().unwrap()
}

fn probe(arguments: &str) -> (Provider, Value) {
    probe_in(&Scene::new("openai", "", ""), "try", arguments)
}

fn probe_in(scene: &Scene, command: &str, arguments: &str) -> (Provider, Value) {
    let provider = running(format!("python3 probe.py {arguments}"));
    scene.ask(command, &provider).is(0, TRUE);
    let output = last_output(&provider);
    (provider, output.parse().expect(&output))
}

#[test]
fn the_key_is_in_no_variable_file_or_reply() {
    // Reversed, or the command itself would put it there.
    let (provider, found) = probe(&format!("key {}", KEY.chars().rev().collect::<String>()));
    assert_eq!(found["holders"], json!(["/tmp/control"]));
    let reply = found["reply"].as_str().unwrap();
    assert!(
        reply.contains("Bearer [key]") && !reply.contains(&ACCOUNT_STATE.to_string()),
        "{reply}"
    );
    assert!(provider.requests()[1].headers["authorization"].ends_with(KEY));
}

#[test]
fn only_the_proxys_port_can_be_reached() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (_, found) = probe(&format!("network {}", listener.local_addr().unwrap().port()));
    // gVisor's sandbox has only a loopback of its own, on which the proxy's port is.
    let routes: &[&str] = if is_gvisor() { &[] } else { &["10.254.0.0"] };
    // A newer Linux shows an ordinary user's enclave nothing under `/proc/self/net`.
    let is_hidden = found["routes"].is_null() && !nix::unistd::geteuid().is_root();
    let routes = (!is_hidden).then_some(routes);
    let expected = json!({"proxy": true, "other port": false, "host": false, "udp": false,
        "mptcp": false, "ipv6": false, "resolver": false, "routes": routes});
    assert_eq!(found, expected);
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn no_other_path_model_or_tool_reaches_the_provider() {
    let scene = Scene::new("openai", "", "");
    let (provider, found) = probe_in(&scene, "call", "paths");
    let expected = json!({"/v1/files": 404, "/v1/messages": 404, "/mcp": 404, "/v1/responses/../files": 404,
        "hosted tool": 400, "other model": 200});
    assert_eq!(found, expected);
    let requests = provider.requests();
    assert_eq!(requests.len(), 3);
    assert!(requests.iter().all(|r| r.path == "/v1/chat/completions" && r.body["model"] == "ours"));
    let audit = scene.audit();
    assert!(audit.contains("refused: the type `web_search` at `tools.type`"), "{audit}");
}

#[test]
fn the_provider_sees_exactly_the_limit_in_each_call() {
    let scene = Scene::new("openai", "max-model-requests: 5", "");
    let provider = running("python3 probe.py flood".into());
    for calls in 1..=2 {
        scene.ask("try", &provider).is(1, ERROR).says("max-model-requests");
        assert_eq!(provider.requests().len(), 5 * calls);
    }
}

/// The peak with the program's own pages depends on the build, so `bench/agent.py` measures that.
#[test]
fn a_full_conversation_takes_the_engine_little_memory() {
    let provider = Provider::start(|request| match request.tool_results().len() {
        0..23 => Reply::Shell("yes".into()),
        23 => Reply::Shell("grep RssAnon /proc/$PPID/status".into()),
        _ => Reply::Text("true".into()),
    });
    if is_gvisor() {
        // gVisor does not tell a process's own memory from its files'. Both fit in a small enclave.
        Scene::new("openai", "", "memory-limit: 128m").ask("try", &provider).is(0, TRUE);
        return;
    }
    Scene::new("openai", "", "").ask("try", &provider).is(0, TRUE);
    let line = last_output(&provider);
    let kib: u64 = line.split_whitespace().nth(1).and_then(|kib| kib.parse().ok()).expect(&line);
    assert!(kib < 8 << 10, "{line}");
}
