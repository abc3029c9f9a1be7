//! Real agent CLIs and a real MCP server under `pinhole run`. `run` puts them on `PATH`.

#[path = "../../tests/support/mod.rs"]
mod support;

mod engine;
mod examples;
mod frozen;
mod service;

use std::fs;
use std::process::Command;

use serde_json::json;
use support::provider::{Provider, Reply};
use support::{World, entry, finish, program, request, start};

const PAGE: &str = include_str!("../../docs/primary-clis.md");
const CLIENT: &str = include_str!("../../tests/primary/client.py");
const REPO: &str = "acme/billing";
const KEY: &str = "sk-canary-51d0c7e2a94b";

struct Cli {
    name: &'static str,
    profile: &'static str,
    /// The name by which its model calls `enclave_run_script`.
    tool: &'static str,
}

/// It lists MCP tools only once the model has searched for them, so the name is given whole.
const CLAUDE: Cli =
    Cli { name: "claude", profile: "anthropic", tool: "mcp__pinhole__enclave_run_script" };
const CODEX: Cli = Cli { name: "codex", profile: "openai", tool: "enclave_run_script" };
const COPILOT: Cli = Cli { name: "copilot", profile: "openai", tool: "enclave_run_script" };

/// The first code block of `page` that is in `language` and holds `text`.
fn block<'a>(page: &'a str, language: &str, text: &str) -> &'a str {
    let blocks = page.split("```").skip(1).step_by(2);
    let mut blocks = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks.find(|block| block.contains(text)).unwrap()
}

/// The page's command for `cli`.
fn documented(cli: &Cli) -> &'static str {
    block(PAGE, "sh", &format!("\n  {} ", cli.name))
}

/// A shell that runs `line` in the environment of `world`.
fn shell(world: &World, line: &str) -> Command {
    let pinhole = world.pinhole(&[]);
    let mut shell = Command::new("bash");
    shell.args(["-c", &format!("pinhole() {{ \"$0\" \"$@\"; }}\n{line}")]).arg(program());
    shell.env_clear().envs(pinhole.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(world.path("work")).env("workflow", world.path("workflow.md"));
    shell
}

/// The enclave takes `seconds`, and the agent is frozen until the mark after that, `mark_ms`.
fn asks_an_enclave(cli: &Cli, seconds: u32, mark_ms: u32) {
    let number = (100_000 + getrandom::u32().unwrap() % 900_000).to_string();
    let mut world = World::empty();
    world.repo(REPO, &[("NUMBER", &number)]);
    let entry = entry("script:", &[(REPO, "internal")], "timeout: 100");
    world.workflow(&format!("enclaves:\n{entry}"));
    let script = format!("import time; time.sleep({seconds}); print(open('repo/NUMBER').read())");
    let schema = json!({"type": "integer", "minimum": 0, "maximum": 999_999});
    let call = Reply::Call(cli.tool.into(), request(REPO, schema, &script));
    let provider = Provider::start(move |request| match &request.tool_results()[..] {
        [] => Reply::Shell("env > seen".into()),
        [_] => call.clone(),
        [.., reply] => Reply::Text(format!("The enclave said {reply}")),
    });

    let mut shell = shell(&world, documented(cli));
    shell.env("prompt", "Which number?").env("PINHOLE_PRIMARY_API_KEY", KEY);
    let ran = finish(start(shell.env("PINHOLE_MODEL_URL", provider.url(cli.profile)), ""));
    assert!(ran.succeeds().stdout.contains(&number), "{ran:#?}");
    let seen = fs::read_to_string(world.path("work/seen")).unwrap();
    assert!(seen.contains("PINHOLE_MCP_URL") && !seen.contains(KEY), "{seen}");
    assert!(provider.requests().iter().all(|sent| sent.headers.values().any(|v| v.ends_with(KEY))));
    assert!(ran.stderr.contains("plus some bytes a call"), "it was not frozen: {ran:#?}");
    assert_eq!(world.report()[0]["bucketMs"], mark_ms);
    let audit = world.audit();
    let mut requests = audit.iter().filter(|line| line["event"] == "model");
    assert!(requests.all(|line| line["outcome"] == "ok"), "{audit:#?}");
}

// At the mark of 60 s, the reply comes just after the minute at which clients give up by default.

#[test]
fn claude() {
    asks_an_enclave(&CLAUDE, 10, 60_000);
}

#[test]
fn codex() {
    asks_an_enclave(&CODEX, 10, 60_000);
}

#[test]
fn copilot() {
    asks_an_enclave(&COPILOT, 10, 60_000);
}

#[test]
fn a_real_server_offers_only_its_allowed_tools_and_keeps_its_secret() {
    let world = World::empty();
    let run = |allowed: &str, script: &str| {
        let server = json!({"command": "mcp-server-everything", "allowed": [allowed],
            "env": {"SERVER_KEY": "${{ secrets.KEY }}"}});
        world.workflow(&format!("mcp-servers: {}", json!({"everything": server})));
        let script = format!("{CLIENT}\n{script}");
        let mut pinhole = world.pinhole(&["run", "--", "python3", "-c", &script]);
        finish(start(pinhole.env("KEY", KEY), "")).succeeds().stdout.clone()
    };
    let script = "
assert tools() == ['get-sum'], tools()
assert '42' in call('get-sum', a=19, b=23)['content'][0]['text']
print(call('get-env'), os.environ, open(os.environ['PINHOLE_MCP_CONFIG']).read())";
    let seen = run("get-sum", script);
    assert!(seen.contains("-32602") && !seen.contains(KEY), "{seen}");
    // The server does have the secret: only `allowed` kept it from telling.
    assert!(run("get-env", "print(call('get-env'))").contains("SERVER_KEY"));
}
