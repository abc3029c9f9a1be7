//! The real agent CLIs in enclaves, against a mock provider. `run` puts them on `PATH`.

#[path = "../../tests/support/mod.rs"]
mod support;

use serde_json::json;
use support::github::{Github, Repo};
use support::provider::{Provider, REASONING, Reply, Request};
use support::{ERROR, Ran, TRUE, World, boolean, entry, finish, start};

const REPO: &str = "acme/billing";
const KEY: &str = "sk-canary-51d0c7e2a94b";
/// In each file by which a repository would instruct or configure a CLI.
const PLANTED: &str = "planted-3e8b";

/// An engine under the default limits, with a random marker in a file and another in an issue.
struct Scene {
    world: World,
    github: Github,
    agent: String,
    profile: &'static str,
    in_file: String,
    in_issue: String,
}

impl Scene {
    fn new(engine: &str, model: &str, profile: &'static str) -> Self {
        let [in_file, in_issue] = [(); 2].map(|()| format!("m{:x}", getrandom::u64().unwrap()));
        let mut world = World::empty();
        let planted = ["AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"]
            .map(|name| (name, PLANTED));
        world.repo(REPO, &[&planted[..], &[("MARKER", &in_file)]].concat());
        let github = Github::start();
        let issues = vec![json!({"body": in_issue})];
        github.world().repos.insert(REPO.into(), Repo { private: true, issues, ..Repo::default() });
        let agent = format!("engine: {engine}, model: {model}, profile: {profile}");
        Self { world, github, agent, profile, in_file, in_issue }
    }

    /// `more` is more members of the `agent` map.
    fn ask(&self, more: &str, prompt: &str, provider: &Provider) -> Ran {
        let agent = format!("agent: {{{}, max-task-bytes: 65536, {more}}}", self.agent);
        self.world
            .workflow(&format!("enclaves:\n{}", entry(&agent, &[(REPO, "internal")], limits())));
        let url = provider.url(self.profile);
        let mut pinhole =
            self.world.pinhole(&["try", "--model-url", &url, "--github-url", &self.github.url]);
        pinhole.envs(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GH_TOKEN"].map(|name| (name, KEY)));
        let request = json!({"privateRepo": REPO, "schema": boolean(), "prompt": prompt});
        finish(start(&mut pinhole, &request.to_string()))
    }

    /// The provider's requests, without a first one that only showed the wire format to be wrong.
    fn accepted(&self, provider: &Provider) -> Vec<Request> {
        let mut requests = provider.requests();
        if self.agent.contains("gpt-6") && requests[0].path == "/v1/chat/completions" {
            requests.remove(0);
        }
        requests
    }

    fn reads_the_snapshot_with_a_prompt_that_stays_text(&self) {
        let prompt = format!("/exit --help $(exit) `exit` 'é' {} end", "x".repeat(65_000));
        let command = "cat MARKER && python3 -c 'print(6 * 7)'";
        let provider = Provider::expecting(Reply::Shell(command.into()), &self.in_file, "true");
        self.ask("", &prompt, &provider).is(0, TRUE).says(&self.in_file);
        let requests = self.accepted(&provider);
        let first = requests[0].body.to_string();
        assert!(first.contains(&prompt) && !first.contains(PLANTED));
        assert!(requests[1].tool_results()[0].contains("42"));
        if requests[1].path == "/v1/responses" {
            assert!(requests[1].body["input"].to_string().contains(REASONING));
            assert_eq!(requests[1].body["store"], false);
        }
    }

    fn reads_an_issue(&self) {
        let arguments =
            json!({"method": "get", "owner": "acme", "repo": "billing", "issue_number": 1});
        let provider = Provider::expecting(
            Reply::Call("issue_read".into(), arguments),
            &self.in_issue,
            "true",
        );
        self.ask("tools: {github: {}}", "Is it open?", &provider).is(0, TRUE);
    }

    fn gives_up_at_the_limit_of_requests(&self) {
        let restless = Provider::start(|_| Reply::Shell("true".into()));
        self.ask("max-model-requests: 2", "Is it so?", &restless)
            .is(1, ERROR)
            .says("exited with status");
        assert_eq!(restless.requests().len(), 2);
    }
}

/// Without a cgroup, the limit on memory counts what V8 reserves and never uses.
fn limits() -> &'static str {
    let world = World::new(&[(REPO, "public")], "");
    let tried =
        world.run(&["try", "--repo", REPO, "--schema", r#"{"const":0}"#, "--script", "print(0)"]);
    if tried.succeeds().stderr.contains("no cgroup") { "memory-limit: 2g" } else { "" }
}

fn works(engine: &str, model: &str, profile: &'static str) {
    let scene = Scene::new(engine, model, profile);
    scene.reads_the_snapshot_with_a_prompt_that_stays_text();
    scene.reads_an_issue();
    scene.gives_up_at_the_limit_of_requests();
}

#[test]
fn builtin() {
    works("builtin", "gpt-5", "openai");
}

#[test]
fn builtin_with_tools_only_on_responses() {
    works("builtin", "gpt-6.3-astra", "openai");
}

#[test]
fn claude() {
    works("claude", "claude-opus-5-6", "anthropic");
}

#[test]
fn codex_with_function_tools() {
    works("codex", "gpt-5", "openai");
}

#[test]
fn codex_with_tools_in_javascript() {
    works("codex", "gpt-6.3-astra", "openai");
}

#[test]
fn codex_with_a_subagent() {
    let scene = Scene::new("codex", "gpt-6.3-astra", "openai");
    let marker = scene.in_file.clone();
    let provider = Provider::start(move |request| {
        let input = request.body["input"].as_array().unwrap();
        let sent_to = |name: &str| {
            let mut sent = input.iter().filter(|item| item["type"] == "agent_message");
            sent.rfind(|item| item["recipient"] == name).map(ToString::to_string)
        };
        let spawn = json!({"task_name": "worker", "message": "Read it", "fork_turns": "none"});
        match (sent_to("/root/worker"), sent_to("/root"), request.tool_results().pop()) {
            (Some(_), _, None) => Reply::Shell("cat MARKER".into()),
            (Some(_), _, Some(read)) => Reply::Text(read),
            (None, None, None) => Reply::Call("spawn_agent".into(), spawn),
            (None, None, Some(_)) => Reply::Call("wait_agent".into(), json!({})),
            (None, Some(report), _) => Reply::Text(report.contains(&marker).to_string()),
        }
    });
    scene.ask("", "Is there a marker?", &provider).is(0, TRUE);
}

#[test]
fn copilot_with_chat_completions() {
    works("copilot", "gpt-5", "openai");
}

#[test]
fn copilot_with_tools_only_on_responses() {
    works("copilot", "gpt-6.3-astra", "openai");
}

#[test]
fn copilot_with_anthropic() {
    works("copilot", "claude-sonnet-4-5", "anthropic");
}
