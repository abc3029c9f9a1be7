//! The workflow's `mcp-servers`: identity tokens, masked secrets and timeouts.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::agent;
use crate::support::actions::{Actions, REQUEST_TOKEN, serve, unsigned_token};
use crate::support::owner::{Owner, slow_request};
use crate::support::relay::Relay;
use crate::support::{World, eventually, finish, start};

const AUDIENCE: &str = "https://pinhole.acme.example";

/// A server that accepts only the latest token, and quotes it. It refuses the token altogether
/// once its tool has been called with `expire`.
fn server_for(actions: Arc<Actions>) -> String {
    let expired = Arc::new(AtomicUsize::new(0));
    let answer = async move |headers: HeaderMap, Json(message): Json<Value>| {
        let state = actions.state();
        let (audience, token) = state.issued.last().ok_or(StatusCode::UNAUTHORIZED)?;
        let given: Vec<_> = headers.get_all("authorization").iter().collect();
        let is_current = state.issued.len() > expired.load(Ordering::SeqCst);
        if given != [&format!("Bearer {token}")] || audience != AUDIENCE || !is_current {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let (params, quoted) = (&message["params"], format!("you are {token}"));
        if params["arguments"]["expire"] == true {
            expired.store(state.issued.len(), Ordering::SeqCst);
        }
        let result = match message["method"].as_str().unwrap() {
            "initialize" => json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                "serverInfo": {"name": "test", "version": "1"}}),
            "tools/list" => json!({"tools": [
                {"name": "who", "description": quoted, "inputSchema": {"type": "object"}}]}),
            "tools/call" => json!({"content": [{"type": "text", "text": quoted}]}),
            _ => return Err(StatusCode::ACCEPTED),
        };
        Ok(Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})))
    };
    serve(Router::new().route("/mcp", axum::routing::post(answer))) + "/mcp"
}

#[test]
fn an_identity_token_is_sent_renewed_and_never_shown_to_the_agent() {
    let lifetime = Arc::new(AtomicI64::new(3600));
    let seconds = Arc::clone(&lifetime);
    let sign = move |audience: &str| unsigned_token(audience, seconds.load(Ordering::SeqCst));
    let actions = Arc::new(Actions::start(sign));
    let server = json!({"url": server_for(Arc::clone(&actions)), "allowed": ["*"],
        "auth": {"type": "github-oidc", "audience": AUDIENCE}, "headers": {"Authorization": "old"}});
    let world = World::empty();
    world.workflow(&format!("mcp-servers: {}", json!({"billing": server})));
    let run = |options: &[&str], script: &str| {
        finish(start(agent(&world, options, script).envs(actions.variables()), ""))
    };

    let script = "
import glob
assert call('who')['content'][0]['text'] == call('who')['content'][0]['text'] == 'you are ***'
print(mcp('tools/list', {}))
for path in glob.glob('/proc/[0-9]*/environ') + [os.environ['PINHOLE_MCP_CONFIG']]:
    fails(lambda: print(open(path).read()))";
    let ran = run(&[], script);
    assert!(!ran.succeeds().stderr.contains("not supported"), "{ran:#?}");
    let [(_, token)] = &actions.state().issued.clone()[..] else { panic!("one token serves all") };
    let seen = format!("{ran:?}{:?}", world.audit());
    assert!(seen.contains("PINHOLE_MCP_URL="), "{seen}");
    assert!([token, REQUEST_TOKEN, "ACTIONS_ID"].iter().all(|secret| !seen.contains(secret)));

    // These are about to expire from the start.
    lifetime.store(50, Ordering::SeqCst);
    let script =
        "for _ in 1, 2: assert call('who', expire=True)['content'][0]['text'] == 'you are ***'";
    run(&[], script).succeeds();

    run(&["--env", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"], "").is(2, "").says("a real secret");
    finish(start(&mut agent(&world, &[], ""), "")).is(2, "").says("id-token: write");
}

#[test]
fn an_agent_that_lost_its_connection_to_a_service_gets_the_kept_reply() {
    let (owner, world) = (Owner::start(), World::empty());
    let relay = Relay::to(&owner.address);
    world.workflow(&owner.entry().replace(&owner.address, &relay.address));
    let (request, number) = (slow_request(), owner.number);
    let script = format!(
        "
lost = call('enclave_run_script', **{request})
assert 'may be tried again' in str(lost), lost
kept = call('enclave_run_script', **{request})
assert kept['structuredContent']['result'] == {number}, kept"
    );
    let run = start(agent(&world, &[], &script).envs(owner.actions.variables()), "");
    eventually("the enclave starts", || owner.world.enclave_processes().pop());
    relay.cut();
    finish(run).succeeds();
    assert_eq!(owner.charges(), 1);
}

#[track_caller]
fn passes_with_server(more: &str, script: &str) {
    let server = json!({"command": "python3", "args": ["-c", include_str!("server.py")],
        "env": {"KEY": "${{ secrets.SERVER_KEY }}"}, "allowed": ["*"]});
    let world = World::empty();
    world.workflow(&format!("mcp-servers: {}\n{more}", json!({"test": server})));
    finish(start(agent(&world, &[], script).env("SERVER_KEY", "k3y"), "")).succeeds();
}

#[test]
fn a_secret_is_masked_in_a_result_that_is_an_error() {
    let script = "
assert call('complain') == {'content': [{'type': 'text', 'text': 'bad key ***'}],
    'structuredContent': {'key': '***'}, 'isError': True}";
    passes_with_server("", script);
}

#[test]
fn a_call_ends_at_the_workflows_timeout_and_the_agents_client_waits_longer() {
    let script = "assert 'did not answer in time' in str(call('hang'))";
    passes_with_server("engine: {mcp: {tool-timeout: 1s}}", script);
    let script = "
config = json.load(open(os.environ['PINHOLE_MCP_CONFIG']))
assert config['mcpServers']['pinhole']['timeout'] == 360_000";
    passes_with_server("tools: {timeout: 300}", script);
}
