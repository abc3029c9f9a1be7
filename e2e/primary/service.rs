//! The agent CLIs as callers of a real service. One that gives up on a slow call asks again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::owner::{CALLER_TOKEN, Owner, slow_request};
use crate::support::provider::{Provider, Reply};
use crate::support::{World, finish, start};
use crate::{CLAUDE, CODEX, COPILOT, Cli, KEY, block, documented, shell};

const PAGE: &str = include_str!("../../docs/asking.md");

/// Unless it is told otherwise, Codex hands a slow call back to the model, which must ask to wait.
fn wait_for_codex(result: &str) -> Option<Reply> {
    let rest = result.split("running with cell ID ").nth(1)?;
    Some(Reply::Call("wait".into(), json!({"cell_id": rest.lines().next()})))
}

/// Runs `command`, with a model that repeats its request until it has the reply. Returns how often
/// the model asked.
fn ask_until_answered(cli: &Cli, command: &str, world: &World, owner: &Owner) -> usize {
    let (number, attempts) = (owner.number.to_string(), Arc::new(AtomicUsize::new(0)));
    let (wanted, counted, tool) = (number.clone(), Arc::clone(&attempts), cli.tool);
    let provider = Provider::start(move |request| {
        let last = request.tool_results().pop().unwrap_or_default();
        if last.contains(&wanted) || counted.load(Ordering::SeqCst) > 30 {
            return Reply::Text(format!("The service said {last}"));
        }
        wait_for_codex(&last).unwrap_or_else(|| {
            counted.fetch_add(1, Ordering::SeqCst);
            Reply::Call(tool.into(), slow_request())
        })
    });
    let mut shell = shell(world, command);
    shell.env("prompt", "Which number?").env("PINHOLE_PRIMARY_API_KEY", KEY);
    shell.env("PINHOLE_MODEL_URL", provider.url(cli.profile)).envs(owner.actions.variables());
    let ran = finish(start(&mut shell, ""));
    assert!(ran.succeeds().stdout.contains(&number), "{ran:#?}");
    assert_eq!(owner.charges(), 1);
    attempts.load(Ordering::SeqCst)
}

/// The workflow has no enclaves and no token, and the gateway sends the job's identity token.
fn through_the_workflows_entry(cli: &Cli) {
    let (owner, world) = (Owner::start(), World::empty());
    world.workflow(&format!("{}\nengine: {{mcp: {{tool-timeout: 3s}}}}", owner.entry()));
    assert!(ask_until_answered(cli, documented(cli), &world, &owner) > 1);
    assert_eq!(owner.actions.state().issued.len(), 1);
}

/// The CLI's own MCP client talks to the service, configured as the page says. The container only
/// keeps the CLI from calling home, and its proxy passes the requests on. Its timeout is cut to
/// less than the wait for the reply. Returns how often the model asked.
fn with_its_own_client(cli: &Cli) -> usize {
    let (owner, world) = (Owner::start(), World::empty());
    world.workflow("network: {allowed: [127.0.0.1]}");
    let configuration = |language| {
        let text = block(PAGE, language, "PINHOLE_TOKEN");
        let text = text.replace("https://pinhole.acme.example/mcp", &owner.url());
        text.replace("620000", "6000").replace("620", "6")
    };
    world.write("work/pinhole.json", configuration("json"));
    world.write("work/codex/config.toml", configuration("toml"));
    let options = format!(
        "pinhole run --allow-address {} --env PINHOLE_TOKEN={CALLER_TOKEN} --env CODEX_HOME=$PWD/codex",
        owner.address
    );
    let lines = documented(cli).lines().filter(|line| !line.contains("mcp_servers"));
    let command = lines.collect::<Vec<_>>().join("\n").replace("pinhole run", &options);
    let command = command.replace("/run/pinhole-mcp.json", "pinhole.json");
    ask_until_answered(cli, &command, &world, &owner)
}

#[test]
fn claude_through_the_workflows_entry() {
    through_the_workflows_entry(&CLAUDE);
}

#[test]
fn codex_through_the_workflows_entry() {
    through_the_workflows_entry(&CODEX);
}

#[test]
fn copilot_through_the_workflows_entry() {
    through_the_workflows_entry(&COPILOT);
}

#[test]
fn claude_with_its_own_client() {
    assert!(with_its_own_client(&CLAUDE) > 1);
}

#[test]
fn codex_with_its_own_client() {
    assert!(with_its_own_client(&CODEX) > 1);
}

#[test]
fn copilot_with_its_own_client() {
    assert_eq!(with_its_own_client(&COPILOT), 1, "each report of progress restarts its timeout");
}
