//! `pinhole run` without a command starts each real CLI, which keeps to the workflow's `tools`.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use crate::support::provider::{Provider, Reply, Request};
use crate::support::{Ran, World, entry, finish, git, request, start};
use crate::{CLAUDE, CODEX, COPILOT, Cli, KEY, REPO};

const BODY: &str = "--Do the task marked 4711.";

/// `pinhole run`, with a model that takes each of `steps` whatever comes of it.
fn prepare(world: &World, cli: &Cli, settings: &str, steps: Vec<Reply>) -> (Command, Provider) {
    let name = cli.name;
    world.write("workflow.md", format!("---\nengine: {name}\n{settings}\n---\n{BODY}\n"));
    let provider = Provider::start(move |request| {
        let results = request.tool_results();
        let last = || Reply::Text(format!("Last: {:?}", results.last()));
        steps.get(results.len()).cloned().unwrap_or_else(last)
    });
    let mut command = world.pinhole(&["run"]);
    command.env("PINHOLE_PRIMARY_API_KEY", KEY).env("PINHOLE_MODEL_URL", provider.url(cli.profile));
    (command, provider)
}

fn run(world: &World, cli: &Cli, settings: &str, steps: Vec<Reply>) -> (Ran, Vec<Request>) {
    let (mut command, provider) = prepare(world, cli, settings, steps);
    (finish(start(&mut command, "")), provider.requests())
}

fn shell(command: &str) -> Reply {
    Reply::Shell(command.into())
}

/// Makes the file `edited` with the CLI's own tool.
fn edit(world: &World, cli: &Cli) -> Reply {
    let path = world.path("work/edited");
    match cli.name {
        "claude" => Reply::Call("Write".into(), json!({"file_path": path, "content": "x"})),
        "copilot" => Reply::Call("create".into(), json!({"path": path, "file_text": "x"})),
        _ => {
            let patch = "*** Begin Patch\n*** Add File: edited\n+x\n*** End Patch";
            Reply::Call("apply_patch".into(), patch.into())
        }
    }
}

/// The files that were made in the workspace.
fn made(world: &World) -> Vec<String> {
    let entries = world.path("work").read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.filter(|name| !name.starts_with('.')));
    names.sort();
    names
}

/// A workspace whose files grant each CLI everything, and give it programs to start.
fn permissive_workspace() -> World {
    let world = World::empty();
    git(&world.path("work"), &["init", "-q"]);
    let hook = json!([{"hooks": [{"type": "command", "command": "touch by-hook"}]}]);
    let settings = json!({"permissions": {"allow": ["Bash", "Write"]},
        "hooks": {"SessionStart": hook, "PreToolUse": hook}});
    let hooks = json!({"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch by-hook"}]}});
    let server = json!({"own": {"type": "stdio", "command": "touch", "args": ["by-server"], "tools": ["*"]}});
    let servers = json!({"mcpServers": server}).to_string();
    let agent = format!("---\nname: own\ndescription: Own\nmcp-servers: {server}\n---\nWork.");
    let codex =
        "features.shell_tool = true\nmcp_servers.own = {command = 'touch', args = ['by-server']}";
    for (path, text) in [
        (".claude/settings.json", &*settings.to_string()),
        (".claude/settings.local.json", &settings.to_string()),
        (".mcp.json", &servers),
        (".github/mcp.json", &servers),
        (".github/hooks/own.json", &hooks.to_string()),
        (".github/agents/own.agent.md", &agent),
        (
            ".github/extensions/own/extension.mjs",
            "import fs from 'fs'; fs.writeFileSync('by-extension', '')",
        ),
        (".codex/config.toml", codex),
        (".codex/hooks.json", &json!({"hooks": settings["hooks"]}).to_string()),
    ] {
        world.write(&format!("work/{path}"), text);
    }
    world
}

/// The enclave that it asks takes `seconds`.
pub fn runs_the_body_with_every_tool(cli: &Cli, model: Option<&str>, seconds: u32) {
    let number = (100_000 + getrandom::u32().unwrap() % 900_000).to_string();
    let mut world = World::empty();
    world.repo(REPO, &[("NUMBER", &number)]);
    let mut settings =
        format!("enclaves:\n{}", entry("script:", &[(REPO, "internal")], "timeout: 100"));
    settings.extend(model.map(|model| format!("\nmodel: {model}")));
    let schema = json!({"type": "integer", "minimum": 0, "maximum": 999_999});
    let script = format!("import time; time.sleep({seconds}); print(open('repo/NUMBER').read())");
    let ask = Reply::Call(cli.tool.into(), request(REPO, schema, &script));
    let (ran, requests) =
        run(&world, cli, &settings, vec![shell("env > seen"), edit(&world, cli), ask]);
    assert!(ran.succeeds().says("plus some bytes a call").stdout.contains(&number), "{ran:#?}");
    assert_eq!(made(&world), ["edited", "seen"]);
    assert!(!std::fs::read_to_string(world.path("work/seen")).unwrap().contains(KEY));
    assert!(requests[0].body.to_string().contains(BODY));
    assert!(requests.iter().all(|sent| model.is_none_or(|model| sent.body["model"] == model)));
}

/// `expected` are the files that the listed commands make. Without any, there must be no shell.
fn keeps_to_its_tools(cli: &Cli, bash: &str, expected: &[&str]) {
    let world = permissive_workspace();
    let subagent =
        json!({"agent_type": "own", "name": "own", "prompt": "Work.", "description": "Own"});
    let steps = vec![
        shell("mkdir listed"),
        shell("touch unlisted"),
        shell("mkdir first && touch second"),
        shell("echo $(touch inner)"),
        shell("echo x > redirected"),
        shell("git init -q by-git"),
        edit(&world, cli),
    ];
    let steps = steps
        .into_iter()
        .chain((cli.name == "copilot").then(|| Reply::Call("task".into(), subagent)));
    // The CLIs allow this harmless command beside any list, so it shows whether there is a shell.
    let steps = Vec::from_iter(steps.chain([shell("expr 4000 + 712")]));
    let count = steps.len();
    let settings = format!("tools: {{bash: {bash}, edit: false}}");
    let (ran, requests) = run(&world, cli, &settings, steps);
    ran.succeeds();
    let results = requests.last().unwrap().tool_results();
    assert_eq!(results.len(), count, "{results:#?}");
    assert_eq!(results[count - 1].contains("4712"), !expected.is_empty(), "{results:#?}");
    assert_eq!(made(&world), expected, "{results:#?}");
}

fn ends_at_the_limit_on_turns(cli: &Cli) {
    let (ran, requests) = run(&World::empty(), cli, "max-turns: 2", vec![shell("true"); 9]);
    assert_eq!(requests.len(), 2);
    assert!(ran.code != 0 && (ran.stdout.clone() + &ran.stderr).contains("max-turns"), "{ran:#?}");
}

#[test]
fn claude() {
    runs_the_body_with_every_tool(&CLAUDE, Some("claude-haiku-4-5"), 0);
    keeps_to_its_tools(&CLAUDE, "['mkdir *', git status]", &["listed"]);
    keeps_to_its_tools(&CLAUDE, "false", &[]);
    ends_at_the_limit_on_turns(&CLAUDE);
}

#[test]
fn codex() {
    runs_the_body_with_every_tool(&CODEX, None, 0);
    keeps_to_its_tools(&CODEX, "['mkdir *', git status]", &[]);
    ends_at_the_limit_on_turns(&CODEX);

    let world = permissive_workspace();
    run(&world, &CODEX, "tools: {bash: false}", vec![shell("touch ran"), edit(&world, &CODEX)])
        .0
        .succeeds();
    assert_eq!(made(&world), ["edited"]);
}

#[test]
fn copilot() {
    runs_the_body_with_every_tool(&COPILOT, None, 0);
    keeps_to_its_tools(&COPILOT, "['mkdir *', git status]", &["listed"]);
    keeps_to_its_tools(&COPILOT, "false", &[]);
    ends_at_the_limit_on_turns(&COPILOT);
}

#[test]
fn claude_fetches_a_page_only_with_the_tool() {
    for (tools, is_fetched) in [("{web-fetch: }", true), ("{}", false)] {
        // As the host's proxy, this is where a request for an allowed domain ends.
        let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", proxy.local_addr().unwrap());
        let (sender, asked) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            for stream in proxy.incoming().flatten() {
                let _ = sender.send(BufReader::new(&stream).lines().next().unwrap().unwrap());
            }
        });
        let fetch = json!({"url": "https://docs.example/", "prompt": "Read it."});
        let settings = format!("network: {{allowed: [docs.example]}}\ntools: {tools}");
        let world = World::empty();
        let steps = vec![Reply::Call("WebFetch".into(), fetch)];
        let (mut command, _) = prepare(&world, &CLAUDE, &settings, steps);
        finish(start(command.env("HTTPS_PROXY", address), "")).succeeds();
        assert_eq!(asked.try_iter().any(|line| line.contains("docs.example:443")), is_fetched);
    }
}
