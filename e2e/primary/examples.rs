//! Each workflow in `examples/workflows`, from `run` with a real CLI to `apply` in another job.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::github::prepared::Prepared;
use crate::support::github::reviewing::Reviewing;
use crate::support::github::{Github, Repo};
use crate::support::provider::{Provider, Reply};
use crate::support::{CANARY, Ran, World, commit, finish, git, request, start};
use crate::{CLAUDE, CODEX, COPILOT, Cli, KEY, REPO};

const LIBRARY: &str = "acme/paylib";
const CLEAR: &str = r#"{"prompt_injection":false,"secret_leak":false,"malicious_patch":false}"#;
/// From the file that every workflow imports.
const IMPORTED: &str = "Give the conclusion first";

/// A job in a clone of the library, which holds the examples as its workflows.
struct Job {
    world: World,
    github: Github,
    cli: &'static Cli,
    workflow: String,
    /// Only GitHub has it, so a model can repeat it only after a real read.
    marker: String,
}

impl Job {
    /// Item 1 starts the run. Its body is the marker.
    fn new(name: &str, cli: &'static Cli, mut item: Value, event: Value) -> Self {
        let (mut world, github) = (World::empty(), Github::start());
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
        for file in [&format!("{name}.md"), "shared/reporting.md"] {
            let text = std::fs::read(examples.join("workflows").join(file)).unwrap();
            world.write(&format!("work/.github/workflows/{file}"), text);
        }
        world.write("work/paylib/__init__.py", "def legacy_refund(cents):\n    return cents\n");
        git(&world.path("work"), &["init", "-q", "-b", "main"]);
        commit(&world.path("work"));
        git(&world.path(""), &["clone", "-q", "--bare", "work", "library.git"]);
        world.repo(REPO, &[("charge.py", include_str!("../../examples/repos/billing/charge.py"))]);
        world.write("event.json", event.to_string());
        let ecosystems = json!({"defaults": ["schemas.example"], "python": ["wheels.example"]});
        world.write("ecosystems.json", ecosystems.to_string());

        let marker = format!("marker{:x}", getrandom::u64().unwrap());
        item["body"] = marker.clone().into();
        let git = Some(world.path("library.git"));
        let mut library = Repo { issues: vec![item], git, ..Repo::default() };
        library.changes().labels = ["bug", "needs-triage", "automated"].map(Into::into).into();
        github.world().repos.insert(LIBRARY.into(), library);
        Self { world, github, cli, workflow: format!(".github/workflows/{name}.md"), marker }
    }

    fn pinhole(&self, args: &[&str]) -> Command {
        let mut command = self.world.pinhole(args);
        command.envs([
            ("PINHOLE_WORKFLOW", &*self.workflow),
            ("PINHOLE_GITHUB_URL", &self.github.url),
            ("PINHOLE_PRIMARY_API_KEY", KEY),
            ("PINHOLE_RUN", "example"),
            ("GITHUB_REPOSITORY", LIBRARY),
            ("GITHUB_TOKEN", "ghs_example0123456789"),
        ]);
        command.env("GITHUB_EVENT_PATH", self.world.path("event.json"));
        command.env("PINHOLE_ECOSYSTEMS", self.world.path("ecosystems.json"));
        command
    }

    fn with_model(&self, args: &[&str], model: &Provider) -> Ran {
        let url = model.url(self.cli.profile);
        finish(start(self.pinhole(args).env("PINHOLE_MODEL_URL", url), ""))
    }

    /// The agent takes each step only if the result of the one before holds that step's text.
    /// `task` is a part of the prompt, with its expressions evaluated.
    fn run(&self, task: &str, steps: Vec<(Reply, &str)>) {
        let check = finish(start(&mut self.pinhole(&["check", "--engine", "--json"]), ""));
        let check: Value = serde_json::from_str(&check.succeeds().stdout).unwrap();
        assert_eq!(check["unserved"], json!([]));

        let steps = Vec::from_iter(steps.into_iter().map(|(step, text)| (step, text.to_owned())));
        let agent = Provider::start(move |request| {
            let results = request.tool_results();
            match results.iter().zip(&steps).find(|(result, (_, text))| !result.contains(text)) {
                Some((result, (_, text))) => Reply::Text(format!("No {text} in {result}")),
                None => steps
                    .get(results.len())
                    .map_or(Reply::Text("All done".into()), |it| it.0.clone()),
            }
        });
        let ran = self.with_model(&["run"], &agent);
        assert!(ran.succeeds().stdout.contains("All done"), "{ran:#?}");
        let sent = agent.requests().pop().unwrap().body.to_string();
        assert!(sent.contains(task) && sent.contains(IMPORTED) && !sent.contains(CANARY));
        let export = self.world.path("export.json");
        self.with_model(&["apply", "--export", export.to_str().unwrap()], &agent).succeeds();
    }

    /// The detector clears the proposals only on seeing the prompt, and `proposed` in them.
    fn apply(&self, proposed: &str) {
        let export = self.world.path("export.json");
        let args = ["apply", "--from", export.to_str().unwrap()];
        let doubter = Provider::start(|_| Reply::Text(CLEAR.replacen("false", "true", 1)));
        let refused = self.with_model(&args, &doubter);
        assert!(refused.code == 1 && refused.stdout.contains("prompt injection"), "{refused:#?}");
        assert_eq!(self.writes(), 0);

        let proposed = proposed.to_owned();
        let detector = Provider::start(move |request| {
            let sent = request.body.to_string();
            let has_seen = sent.contains(&proposed) && sent.contains(IMPORTED);
            Reply::Text(if has_seen { CLEAR } else { "I saw nothing" }.into())
        });
        self.with_model(&args, &detector).succeeds();
        let writes = self.writes();
        self.with_model(&args, &detector).succeeds();
        assert_eq!(self.writes(), writes, "something was done twice");
    }

    fn writes(&self) -> usize {
        let is_read = |request: &&Value| {
            request["line"].as_str().unwrap().starts_with("GET ")
                || request["body"]["query"].as_str().is_some_and(|it| it.starts_with("query"))
        };
        self.github.world().requests.iter().filter(|request| !is_read(request)).count()
    }

    fn call(&self, tool: &str, arguments: Value) -> Reply {
        Reply::Call(self.cli.tool.replace("enclave_run_script", tool), arguments)
    }

    fn read_issue(&self) -> (Reply, &str) {
        let arguments =
            json!({"method": "get", "owner": "acme", "repo": "paylib", "issue_number": 1});
        (self.call("issue_read", arguments), &self.marker)
    }
}

const ACCEPTED: &str = "Proposed.";

#[test]
fn triage_with_copilot() {
    let issue = json!({"labels": ["needs-triage"], "author_association": "NONE"});
    let job = Job::new("triage", &COPILOT, issue, json!({"issue": {"number": 1}}));
    let steps = vec![
        job.read_issue(),
        (job.call("add_labels", json!({"labels": ["wontfix"]})), "wontfix"),
        (job.call("add_labels", json!({"labels": ["bug"]})), ACCEPTED),
        (job.call("remove_labels", json!({"labels": ["needs-triage"]})), ACCEPTED),
        (job.call("add_comment", json!({"body": "The sign is wrong."})), ACCEPTED),
    ];
    job.run("Triage issue #1 of acme/paylib.", steps);
    job.apply("The sign is wrong.");

    let library = &job.github.world().repos[LIBRARY];
    assert_eq!(library.issues[0]["labels"], json!(["bug"]));
    assert_eq!(library.comments.len(), 1);
    assert!(library.comments[0]["body"].as_str().unwrap().contains("The sign is wrong."));
}

#[test]
fn review_with_claude() {
    let pull = json!({"pull_request": {}});
    let job = Job::new("review", &CLAUDE, pull, json!({"pull_request": {"number": 1}}));
    let patch = format!("@@ -1,2 +1,2 @@\n def refund(cents):\n-    pass\n+    {}()", job.marker);
    let files = vec![json!({"filename": "paylib/refund.py", "patch": patch})];
    *job.github.world().repos.get_mut(LIBRARY).unwrap().extra.of() =
        Reviewing { number: 1, files, ..Reviewing::default() };
    let home = json!({"repo": {"full_name": LIBRARY, "private": false}});
    let pull = json!({
        "number": 1, "user": {"login": "octocat"}, "author_association": "MEMBER",
        "head": home, "base": home,
    });
    let path = format!("/repos/{LIBRARY}/pulls/1");
    job.github.world().extra.of::<Prepared>().0.insert(path, pull.into());
    let read = json!({"method": "get_files", "owner": "acme", "repo": "paylib", "pullNumber": 1});
    let remark = json!({"path": "paylib/refund.py", "line": 2, "body": "This is not defined."});
    let review = |event| {
        job.call("submit_pull_request_review", json!({"event": event, "body": "One fault."}))
    };
    let steps = vec![
        (job.call("pull_request_read", read), &*job.marker),
        (job.call("create_pull_request_review_comment", remark), ACCEPTED),
        (review("APPROVE"), "COMMENT"),
        (review("REQUEST_CHANGES"), ACCEPTED),
    ];
    job.run("Review pull request #1 of acme/paylib.", steps);
    job.apply("This is not defined.");

    let mut world = job.github.world();
    let pull: &mut Reviewing = world.repos.get_mut(LIBRARY).unwrap().extra.of();
    assert_eq!((pull.reviews.len(), pull.comments.len()), (1, 1));
    assert_eq!(pull.reviews[0]["event"], "REQUEST_CHANGES");
    assert_eq!(pull.comments[0]["line"], 2);
}

#[test]
fn fix_with_codex() {
    let issue = json!({"labels": ["agent-fix"], "author_association": "NONE"});
    let job = Job::new("fix", &CODEX, issue, json!({"issue": {"number": 1}}));
    let script = "print(str('legacy_refund' in open('repo/charge.py').read()).lower())";
    let ask = job.call("enclave_run_script", request(REPO, json!({"type": "boolean"}), script));
    let edit = "sed -i 's/return cents/return -cents/' paylib/__init__.py && cat paylib/*.py";
    let pull = json!({"title": "Refund a negative amount", "body": "It is still in use."});
    let steps = vec![
        job.read_issue(),
        (ask, "true"),
        (Reply::Shell(edit.into()), "return -cents"),
        (job.call("create_pull_request", pull), ACCEPTED),
        (job.call("add_comment", json!({"body": "A fix is on its way."})), ACCEPTED),
    ];
    job.run("Fix issue #1 of acme/paylib.", steps);
    assert_eq!(job.world.spent(), 6.0);
    job.apply("+    return -cents");

    let library = &job.github.world().repos[LIBRARY];
    let pull = &library.issues[1];
    assert_eq!(pull["title"], "[fix] Refund a negative amount");
    assert_eq!((&pull["labels"], library.comments.len()), (&json!(["automated"]), 1));
    let file = format!("{}:paylib/__init__.py", pull["head"].as_str().unwrap());
    assert!(git(&job.world.path("library.git"), &["show", &file]).contains("return -cents"));
}
