use std::time::Duration;

use super::{EngineSetup, Shell, ShellCommand};
use crate::values::Engine;
use crate::workflow::{Settings, Unserved};

/// The set-up, and each unserved key as `key effect`.
fn read(text: &str, has_defaults: bool) -> (EngineSetup, String) {
    let (settings, mut unserved) = (Settings::example(text, has_defaults), Unserved::default());
    let setup = EngineSetup::read(&settings.unwrap(), &mut unserved).unwrap();
    let rows = unserved.0.iter().map(|row| format!("{} {:?}", row.key, row.effect));
    (setup, Vec::from_iter(rows).join(", "))
}

#[test]
fn the_defaults_hold_only_for_the_engine() {
    let (setup, rows) = read("on: push", true);
    let cli = setup.cli.unwrap();
    assert_eq!((cli.engine, &*cli.program, cli.model), (Engine::Copilot, "copilot", None));
    assert_eq!(
        (cli.tools.shell, cli.tools.can_edit, cli.tools.can_fetch),
        (Shell::Any, true, false)
    );
    assert_eq!(
        (setup.limits.time, setup.limits.turns),
        (Some(Duration::from_secs(1200)), Some(500))
    );
    assert_eq!(setup.limits.absent_defaults, ["max-ai-credits: 1000", "max-turn-cache-misses: 5"]);
    assert_eq!(rows, "");

    let (setup, _) = read("on: push", false);
    assert!(setup.cli.is_none() && setup.limits.time.is_none() && setup.limits.turns.is_none());
    assert_eq!(setup.limits.absent_defaults[..2], ["timeout-minutes: 20", "max-turns: 500"]);
    assert!(read("network: {}", false).0.limits.absent_defaults.is_empty());
}

#[test]
fn a_key_that_opens_nothing_leaves_the_engine_open() {
    for key in ["checksums-sha256", "fallback-models", "context-window"] {
        let (setup, rows) = read(&format!("engine: {{id: copilot, {key}: a}}"), true);
        assert_eq!((setup.cli.is_some(), rows), (true, format!("engine.{key} Ignored")));
    }
}

#[test]
fn the_lowest_of_several_spellings_holds() {
    let text = "timeout-minutes: 3\ntimeout_minutes: '0.5'\nmax-turns: 9\nmax-runs: 8\n\
        engine: {id: claude, max-turns: '7'}\nsandbox: {agent: {memory: 2g}}";
    for has_defaults in [false, true] {
        let (setup, rows) = read(text, has_defaults);
        let grant = "At most 0.5 minutes, 7 model requests, 2.00 GiB of memory";
        assert_eq!((setup.grants().last().unwrap().as_str(), &*rows), (grant, ""));
    }
}

#[test]
fn a_limit_that_is_no_number_is_an_error() {
    for text in
        ["timeout-minutes: 0", "timeout-minutes: .nan", "timeout-minutes: 1e300", "max-turns: x"]
    {
        let read = Settings::example(text, true)
            .and_then(|settings| EngineSetup::read(&settings, &mut Unserved::default()));
        assert!(read.unwrap_err().to_string().starts_with("w.md:1:"), "{text}");
    }
}

#[test]
fn a_limit_on_spending_that_cannot_be_enforced_closes_the_model() {
    for (text, closed) in [
        ("max-ai-credits: 500", "max-ai-credits"),
        ("max-daily-ai-credits: {value: 10K}", "max-daily-ai-credits"),
        ("max-effective-tokens: 1M", "max-effective-tokens"),
        ("max-daily-effective-tokens: 1M", "max-daily-effective-tokens"),
        ("max-turns: ${{ needs.a.outputs.b }}", "max-turns"),
        ("max-turns: 9\nmax-turn-cache-misses: 8", "max-turn-cache-misses"),
        ("models: {blocked: ['*-preview']}", "models.blocked"),
    ] {
        for has_defaults in [false, true] {
            let (setup, rows) = read(text, has_defaults);
            assert_eq!((setup.limits.has_model, rows), (false, format!("{closed} Closed")));
        }
    }
    for text in ["max-ai-credits: -1", "max-turns: 9\nmax-turn-cache-misses: 9"] {
        let (setup, rows) = read(text, true);
        assert_eq!((setup.limits.has_model, &*rows), (true, ""));
    }
    assert!(!read("engine: {max-dollars: 1}", false).0.limits.has_model);
    assert!(!read("timeout-minutes: ${{ needs.a.outputs.b }}", true).0.limits.is_time_known);
}

#[test]
fn only_a_sandbox_that_the_container_stands_for_lets_an_agent_start() {
    for (sandbox, may_start, listed) in [
        ("default", true, ""),
        ("{agent: awf}", true, ""),
        ("{agent: false}", true, "sandbox.agent Ignored"),
        ("{agent: {id: awf, runtime: docker, version: v1}}", true, "sandbox.agent.version Ignored"),
        ("{agent: {mounts: ['/data:/data:ro']}}", true, "sandbox.agent.mounts Closed"),
        ("{agent: {mounts: ['$W/src:$W/src:ro']}}", false, "sandbox.agent.mounts Closed"),
        ("{agent: {runtime: gvisor}}", false, "sandbox.agent.runtime Closed"),
        ("{agent: {runtime: cloud-hypervisor}}", false, "sandbox.agent.runtime Closed"),
        ("{agent: {config: {filesystem: {denyRead: [x]}}}}", false, "sandbox.agent.config Closed"),
        ("{mcp: {invented: 1}}", false, "sandbox.mcp.invented Closed"),
        ("{agent: {id: '${{ needs.a.outputs.b }}'}}", false, "sandbox.agent.id Closed"),
        ("firecracker", false, "sandbox Closed"),
    ] {
        for has_defaults in [false, true] {
            let (setup, rows) = read(&format!("sandbox: {sandbox}"), has_defaults);
            assert_eq!((setup.may_start, &*rows), (may_start, listed), "{sandbox}");
        }
    }
}

#[test]
fn an_engine_that_cannot_be_started_as_written_is_closed_unless_a_command_stands_in() {
    for (engine, key) in [
        ("gemini", "engine"),
        ("${{ needs.a.outputs.b }}", "engine"),
        ("{id: builtin}", "engine.id"),
        ("{agent: writer}", "engine.agent"),
        ("{copilot-sdk: true}", "engine.copilot-sdk"),
        ("{harness: own.cjs}", "engine.harness"),
        ("{id: claude, permission-mode: plan}", "engine.permission-mode"),
        ("{env: {OPENAI_BASE_URL: '${{ secrets.URL }}'}}", "engine.env.OPENAI_BASE_URL"),
        ("{api-target: a.test, env: {OPENAI_BASE_URL: 'https://b.test'}}", "engine.api-target"),
    ] {
        let text = format!("engine: {engine}");
        let (setup, rows) = read(&text, true);
        assert_eq!((setup.cli.is_none(), rows), (true, format!("{key} Closed")));
        let (setup, rows) = read(&text, false);
        assert!(setup.limits.has_model && !rows.contains("Closed"), "{engine}: {rows}");
    }
}

#[test]
fn only_the_engines_own_keys_name_its_provider() {
    let text = "env: {OPENAI_BASE_URL: 'https://b.test'}
engine: {api-target: a.test, env: {OPENAI_BASE_URL: 'https://a.test/v1'}}";
    let (setup, rows) = read(text, true);
    let cli = setup.cli.unwrap();
    assert_eq!((cli.provider_host.unwrap(), cli.variables.len()), ("a.test".into(), 0));
    assert_eq!(rows, "env.OPENAI_BASE_URL Ignored");
}

#[test]
fn the_model_loses_what_only_gh_aw_understands() {
    for (text, model) in [
        ("model: copilot/claude-haiku-4.5", Some("claude-haiku-4.5")),
        ("model: vendor/name?effort=low", Some("vendor/name")),
        ("model: outer\nengine: {model: inner}", Some("inner")),
        ("model: auto", None),
    ] {
        assert_eq!(read(text, true).0.cli.unwrap().model.as_deref(), model);
    }
}

#[test]
fn a_list_of_commands_gains_the_usual_ones_and_loses_those_that_could_break_out_of_a_rule() {
    let text =
        "tools: {bash: [jq, 'rg*', 'gh pr *', 'make:*', npm ci, 'bin/*', 'x),Bash(y', ' *']}";
    let (setup, rows) = read(text, true);
    let Shell::Only(commands) = setup.cli.unwrap().tools.shell else { panic!() };
    let starting = ["jq", "rg", "gh pr", "make"].map(|it| ShellCommand::Starting(it.into()));
    assert_eq!(commands[..4], starting);
    assert_eq!(commands[4..6], ["npm ci", "bin/*"].map(|it| ShellCommand::Exactly(it.into())));
    assert_eq!(commands[6], ShellCommand::Starting("echo".into()));
    assert_eq!(rows, "tools.bash.x),Bash(y Closed, tools.bash. * Closed");
}

#[test]
fn tools_follow_gh_aw_and_close_where_the_engine_cannot() {
    let pulls = "safe-outputs: {create-pull-request: }";
    for (text, says, listed) in [
        ("tools: {bash: [ls, '*'], edit: false}", "any command; no editing", ""),
        ("tools: {edit: {only: docs}}", "no editing", "tools.edit.only Closed"),
        ("tools: {bash: {allowed: [jq]}}", "no shell", "tools.bash Closed"),
        ("tools: {bash: off}", "no shell", ""),
        ("tools: {bash: 'False'}", "no shell", ""),
        ("tools: {bash: 0}", "no shell", ""),
        ("tools: {bash: []}", "no shell; editing", ""),
        ("tools: {bash: }", "date, yq; editing", ""),
        (&format!("tools: {{bash: [jq]}}\n{pulls}"), "git merge, git status;", ""),
        (&format!("tools: {{bash: false}}\n{pulls}"), "no shell", ""),
        ("sandbox: {agent: false}", "no shell; no editing", "sandbox.agent Ignored"),
        ("tools: {bash: ['${{ needs.a.outputs.b }}']}", "no shell", "tools.bash Closed"),
        ("engine: codex\ntools: {bash: [jq]}", "no shell", "tools.bash Closed"),
        ("engine: claude\ntools: {web-fetch: }", "fetching pages", ""),
        ("tools: {web-fetch: }", "any command", "tools.web-fetch Closed"),
    ] {
        let (setup, rows) = read(text, true);
        assert!(setup.grants()[1].contains(says), "{text}: {:?}", setup.grants());
        assert_eq!(rows, listed, "{text}");
    }
    let rows = read("tools: {bash: [jq], edit: false}", false).1;
    assert_eq!(rows, "tools.bash Ignored, tools.edit Ignored");
}
