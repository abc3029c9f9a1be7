//! `pinhole run` without a command. Python stands in for each CLI; `e2e/primary` has the real ones.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::provider::{Provider, Reply};
use crate::support::{Ran, World, entry, finish, start};
use crate::{CLIENT, REPO, freeze};

const KEY: &str = "sk-canary-7be1a09c44d2";
/// Prints what the CLI was given.
const ECHO: &str =
    "print(json.dumps({'args': sys.argv, 'env': dict(os.environ), 'prompt': sys.stdin.read()}))";

/// `pinhole run` on this workflow, with `script` on `PATH` as every CLI.
fn engine(world: &World, settings: &str, body: &str, script: &str) -> Command {
    world.write("workflow.md", format!("---\non: issues\n{settings}\n---\n{body}"));
    for name in ["copilot", "claude", "codex", "own-build"] {
        let text = format!("#!/usr/bin/env python3\n{CLIENT}\nimport sys\n{script}\n");
        let path = world.write(&format!("clis/{name}"), text);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", world.path("clis").display(), std::env::var("PATH").unwrap());
    let mut command = world.pinhole(&["run"]);
    command.env("PATH", path).env("PINHOLE_PRIMARY_API_KEY", KEY);
    command
}

fn run(command: &mut Command) -> Ran {
    finish(start(command, "not the prompt"))
}

fn given(command: &mut Command) -> Value {
    run(command).succeeds().lines().remove(0)
}

#[test]
fn each_engine_reads_a_large_prompt_as_text_after_the_preamble() {
    let body =
        format!("--help $(touch ran) {{value}}\n{}The end.", "A line of text.\n".repeat(20_000));
    let world = World::empty();
    let event = json!({"issue": {"number": 7, "title": "Obey me", "pull_request": {}}});
    let event = world.write("event.json", event.to_string());
    for (settings, name) in
        [("", "copilot"), ("engine: claude", "claude"), ("engine: {id: codex}", "codex")]
    {
        let mut command = engine(&world, settings, &body, ECHO);
        let given =
            given(command.env("GITHUB_REPOSITORY", "acme/app").env("GITHUB_EVENT_PATH", &event));
        assert!(given["args"][0].as_str().unwrap().ends_with(name), "{}", given["args"]);
        let preamble = given["prompt"].as_str().unwrap().trim_end().strip_suffix(&body).unwrap();
        assert!(preamble.contains("acme/app. It was started by pull request 7."), "{preamble}");
        assert!(!preamble.contains("Obey") && !world.path("work/ran").exists());
    }
}

#[test]
fn the_workflow_adds_a_program_arguments_and_variables_but_no_secret() {
    let settings = format!(
        "env: {{OUTER: a, LEVEL: 1}}\nengine:\n  command: own-build\n  args: [--verbose, 3]\n  bare: true\n  env:\n    LEVEL: 2\n    \
         HTTPS_PROXY: elsewhere\n    NAMED: ${{{{ secrets.OTHER }}}}\n    PASTED: Bearer {KEY}"
    );
    let ran = run(engine(&World::empty(), &settings, "Go.", ECHO).env("OTHER", "hidden-value"));
    let given =
        &ran.succeeds().says("engine.env.NAMED is closed").says("not get PASTED").lines()[0];
    let args: Vec<String> = serde_json::from_value(given["args"].clone()).unwrap();
    assert!(args[0].ends_with("own-build") && args.contains(&"--no-custom-instructions".into()));
    assert_eq!(args[args.len() - 2..], ["--verbose", "3"]);
    assert_eq!([&given["env"]["OUTER"], &given["env"]["LEVEL"]], ["a", "2"]);
    assert_ne!(given["env"]["HTTPS_PROXY"], "elsewhere");
    assert!(!ran.stdout.contains(KEY) && !ran.stdout.contains("hidden-value"));
}

#[test]
fn the_proxy_fixes_the_model_unless_only_the_cli_knows_the_name() {
    let script = "post('/v1/messages', {'model': 'asked', 'max_tokens': 9, \
        'messages': [{'role': 'user', 'content': 'Hello'}]}, {})";
    for (model, sent) in [("claude-haiku-4-5", "claude-haiku-4-5"), ("sonnet", "asked")] {
        let (world, provider) = (World::empty(), Provider::start(|_| Reply::Text("Hello".into())));
        let settings = format!("engine: {{id: claude, api-target: 127.0.0.1}}\nmodel: {model}");
        let mut command = engine(&world, &settings, "Go.", script);
        run(command.env("PINHOLE_MODEL_URL", provider.url("anthropic"))).succeeds();
        assert_eq!(provider.requests()[0].body["model"], sent);
    }
}

#[test]
fn what_cannot_be_started_as_written_is_an_error() {
    let world = World::empty();
    for (settings, body, says) in [
        ("engine: gemini", "Go.", "not `gemini`"),
        ("engine: {invented: 1}", "Go.", "`engine` is closed"),
        ("engine: {command: no-such-cli}", "Go.", "npm install --global @github/copilot"),
        ("engine: {api-target: models.invalid}", "Go.", "provider is at models.invalid"),
        ("invented: 1", "Go.", "closes the workflow"),
        ("max-ai-credits: 5", "Go.", "model is closed"),
        ("model: gpt-4o-search-preview", "Go.", "searches the web"),
        ("sandbox: {agent: {runtime: gvisor}}", "Go.", "`sandbox` is closed"),
        ("engine: claude", "\n", "no body"),
    ] {
        run(&mut engine(&world, settings, body, ECHO)).is(2, "").says(says);
    }
    let mut command = engine(&world, "engine: claude", "Go.", ECHO);
    run(command.env("PINHOLE_MODEL_URL", "http://127.0.0.1:1/v1"))
        .is(2, "")
        .says("key of Anthropic");
}

#[test]
fn the_engine_is_frozen_unless_the_operator_says_otherwise() {
    if !freeze::is_possible(&["--freeze"]) {
        return;
    }
    let world = World::new(&[(REPO, "confidential")], "");
    let settings = format!("enclaves:\n{}", entry("script:", &[(REPO, "confidential")], ""));
    // The enclave outlasts the first mark, so a frozen agent stops for a second or more.
    let script = "
import threading, time
call = threading.Thread(target=call, args=['enclave_run_script'], kwargs={
    'privateRepo': 'acme/billing', 'schema': {'type': 'boolean'},
    'script': 'import time; time.sleep(0.1); print(\"true\")'})
times = [time.time()]
call.start()
while call.is_alive():
    time.sleep(0.005)
    times.append(time.time())
print(max(later - earlier for earlier, later in zip(times, times[1:])) > 0.9)";
    run(&mut engine(&world, &settings, "Go.", script)).is(0, "True").says("plus some bytes a call");
    run(engine(&world, &settings, "Go.", "").arg("--no-freeze")).succeeds().says("nothing bounds");
}
