//! The MCP tools of `serve` and of `run`: their names, arguments and results.

use serde_json::{Value, json};

use crate::support::mcp::Piped;
use crate::support::{boolean, entry, finish, request, start};
use crate::{REPO, pinned, set, types, world};

/// Each tool's arguments, with their types and allowed values. `required` stays a list, which may
/// not grow: one more required argument would break every caller.
fn signatures(listed: &Value) -> Value {
    let signature = |tool: &Value| {
        let schema = &tool["inputSchema"];
        let mut signature = json!({"required": schema["required"]});
        for (name, argument) in schema["properties"].as_object().unwrap() {
            signature["arguments"][name] = json!({"type": argument["type"]});
            if let Some(values) = argument["enum"].as_array() {
                signature["arguments"][name]["enum"] = set(values.iter().filter_map(Value::as_str));
            }
        }
        (tool["name"].as_str().unwrap().to_owned(), signature)
    };
    listed["tools"].as_array().unwrap().iter().map(signature).collect()
}

#[test]
fn serve_keeps_its_tools() {
    let world = world();
    let repos = [(REPO, "confidential")];
    let entries = entry("script:", &repos, "") + &entry("agent: {model: m}", &repos, "");
    world.workflow(&format!("enclaves:\n{entries}"));
    let listed = |args: &[&str]| {
        let mut serve = world.pinhole(args);
        serve.env("OPENAI_API_KEY", "a-key-for-tests");
        let mut client = Piped::start(serve);
        let listed = signatures(&client.request("tools/list", json!({})));
        client.disconnect();
        listed
    };
    pinned("serve-tools", listed(&["serve"]));
    pinned("serve-tools-exact", listed(&["serve", "--accounting", "exact"]));
    assert!(listed(&["serve", "--no-quote"]).get("enclave_quote").is_none());
}

#[test]
fn results_keep_their_members() {
    let world = world();
    let mut client = Piped::start(world.pinhole(&["serve"]));
    let mut seen = json!({});
    for moment in ["with a full budget", "with too little left"] {
        for repo in [REPO, "acme/open", "acme/vault"] {
            let mut quote =
                client.tool("enclave_quote", &json!({"privateRepo": repo, "schema": boolean()}));
            // Sentences for the agent.
            let members = quote.as_object_mut().unwrap().values_mut();
            for text in members.filter(|value| value.as_str().is_some_and(|s| s.contains(' '))) {
                *text = types(text);
            }
            seen[format!("quote of {repo} {moment}")] = quote;
        }
        let arguments = request(REPO, boolean(), "print('true')");
        let call = json!({"name": "enclave_run_script", "arguments": arguments});
        let result = client.request("tools/call", call);
        assert!(result.get("isError").is_none(), "{result}");
        seen[format!("call {moment}")] = result;
    }
    client.disconnect();
    pinned("serve-results", seen);
}

#[test]
fn the_primary_agent_keeps_its_tools_and_variables() {
    let world = world();
    let outputs = "{add-comment: {target: '*'}, create-issue: , create-pull-request: }";
    world.workflow(&format!(
        "enclaves:\n{}tools: {{github: {{allowed-repos: [acme/site]}}}}\nsafe-outputs: {outputs}",
        entry("script:", &[(REPO, "confidential")], "")
    ));
    world.write("work/file", "");
    crate::support::git(&world.path("work"), &["init", "-q"]);
    crate::support::commit(&world.path("work"));
    let script = r#"
import json, os, urllib.request
server = json.load(open(os.environ["PINHOLE_MCP_CONFIG"]))["mcpServers"]["pinhole"]
assert server["url"] == os.environ["PINHOLE_MCP_URL"]
assert server["headers"]["Authorization"] == "Bearer " + os.environ["PINHOLE_TOKEN"]
headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
message = b'{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}'
request = urllib.request.Request(server["url"], message, headers | server["headers"])
text = urllib.request.urlopen(request).read().decode()
listed = json.JSONDecoder().raw_decode(text[text.index("{"):])[0]["result"]
print(json.dumps({"listed": listed, "server": server, "given": os.environ["GIVEN"]}))
print(json.dumps([name for name in os.environ if name.startswith(("PINHOLE_MCP", "PINHOLE_TOKEN",
    "OPENAI", "ANTHROPIC", "COPILOT")) or name.upper().endswith("_PROXY")]))
raise SystemExit(7)"#;
    let mut run = world.pinhole(&["run", "--env", "GIVEN=yes", "--", "python3", "-c", script]);
    let ran = finish(start(run.env("PINHOLE_PRIMARY_API_KEY", "a-key-for-tests"), ""));
    assert_eq!(ran.code, 7, "{ran:#?}");
    let [inside, variables] = &ran.lines()[..] else { panic!("{ran:#?}") };
    let mut seen = signatures(&inside["listed"]);
    seen["variables"] = set(variables.as_array().unwrap().iter().filter_map(Value::as_str));
    (seen["server"], seen["given"]) = (types(&inside["server"]), inside["given"].clone());
    pinned("run", seen);
}
