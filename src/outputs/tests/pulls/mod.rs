//! Pull requests and pushes, from the agent's files to the mock.

mod files;
mod opening;
mod pushing;

use serde_json::{Value, json};

use super::{SECRET, Scene, call};
use crate::event::Recorder;
use crate::github::mock::{self, Fault, Github, Repo};
use crate::outputs::tools::Tools;
use crate::outputs::{Allowed, Applied, Export, Plan, Step, Writers, begin};
use crate::values::RunId;
use crate::workflow::{Settings, Unserved};

const CREATE: &str = "create_pull_request";
const PUSH: &str = "push_to_pull_request_branch";
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// A clone of `acme/app` at `main`, and that repository on the mock. There, #1 is a pull request
/// from `topic`, with the label `bot`, and #2 is an issue. The clone has fetched `topic`.
struct Site {
    scene: Scene,
    github: Github,
}

/// A run in a [`Site`].
struct Run<'a> {
    site: &'a Site,
    id: RunId,
    tools: Tools,
}

impl Site {
    fn new() -> Self {
        let scene = Scene::new(&[("a", LINES), ("go.mod", "module app\n")]);
        scene.git("checkout -b topic");
        scene.write("of-topic", LINES);
        scene.commit();
        for command in [
            "checkout main",
            "clone --bare . ../app.git",
            "remote add origin ../app.git",
            "fetch origin",
            "branch -D topic",
        ] {
            scene.git(command);
        }
        let pull = json!({
            "title": "[bot] One", "labels": ["bot"], "pull_request": {}, "head": "topic", "base": "main",
        });
        let git = Some(scene.folder.path().join("app.git"));
        let mut repo = Repo { issues: vec![pull, json!({})], git, ..Repo::default() };
        repo.changes().collaborators = vec!["ann".into(), "bob".into()];
        let github = Github::start();
        github.world().repos.insert("acme/app".into(), repo);
        Self { scene, github }
    }

    /// Begins a run with a CMD.
    fn run(&self, outputs: &str) -> Run<'_> {
        self.run_with(outputs, false)
    }

    fn run_with(&self, outputs: &str, has_defaults: bool) -> Run<'_> {
        self.run_as(outputs, has_defaults, |_| ())
    }

    fn run_as(&self, outputs: &str, has_defaults: bool, edit: impl Fn(&mut Settings)) -> Run<'_> {
        let Scene { state, work, .. } = &self.scene;
        let text = format!("safe-outputs: {{{outputs}}}");
        let mut settings = Settings::example(&text, has_defaults).unwrap();
        edit(&mut settings);
        let id: RunId = format!("run-{}", getrandom::u64().unwrap()).parse().unwrap();
        let (file, secrets) = (work.join("ci/agent.md"), vec![SECRET.into()]);
        let tools = begin(state, &id, &settings, work, &file, secrets, Recorder::new(drop));
        Run { site: self, id, tools: tools.unwrap().unwrap() }
    }

    /// Runs git in the repository on the mock.
    fn remote(&self, command: &str) -> String {
        self.scene.git(&format!("-C ../app.git {command}")).trim().into()
    }

    fn repo<T>(&self, act: impl FnOnce(&mut Repo) -> T) -> T {
        act(self.github.world().repos.get_mut("acme/app").unwrap())
    }

    /// The issues and pull requests that `apply` has opened.
    fn opened(&self) -> Vec<Value> {
        self.repo(|repo| repo.issues[2..].to_vec())
    }

    fn fail(&self, on: &str, status: u16, carried_out: bool) {
        let fault = Fault { on: on.into(), status, carried_out, ..Fault::default() };
        self.github.world().faults.push(fault);
    }

    /// Undoes all that the agent did to the files.
    fn reset(&self) {
        self.scene.git("reset --hard");
        self.scene.git("clean -dfx");
    }
}

impl Run<'_> {
    /// Fills in the arguments that are required.
    fn propose(&self, tool: &str, more: Value) -> Result<String, String> {
        let mut arguments = json!({"title": "A change", "body": "Why", "message": "A change"});
        arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        call(&self.tools, tool, arguments)
    }

    #[track_caller]
    fn refuses(&self, tool: &str, more: Value, why: &str) {
        let refusal = self.propose(tool, more).unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
    }

    fn export(&self) -> Export {
        Export::of_run(&self.site.scene.state, self.id.clone(), false).unwrap()
    }

    /// Why `apply` refuses the last proposal of `other`, if this run's export is forged to hold it.
    #[track_caller]
    fn refusal_of(&self, other: &Run) -> String {
        let mut export = self.export();
        export.proposals = Vec::from_iter(other.export().proposals.pop());
        format!("{:#}", Plan::new(export).unwrap().steps.remove(0).err().expect("`apply` took it"))
    }

    /// What became of the steps: for each a word, or the reason for a skip or a failure.
    fn apply(&self) -> String {
        let steps = Plan::new(self.export()).unwrap().steps.into_iter().map(Result::unwrap);
        let mut writers = Writers::example(&self.site.github.url, "token");
        let word = |step: Step| match step.apply(&mut writers) {
            Ok(Applied::Posted(_) | Applied::Changed(_)) => "done".into(),
            Ok(Applied::Skipped(why)) => format!("skipped: {why}"),
            Ok(Applied::Staged) => "staged".into(),
            Ok(_) => "already".into(),
            Err(error) => format!("failed: {error:#}"),
        };
        Step::join(steps.collect()).into_iter().map(word).collect::<Vec<String>>().join(", ")
    }

    /// Asserts that one more `apply` neither fails nor writes.
    #[track_caller]
    fn is_settled(&self) {
        self.site.github.world().requests.clear();
        let result = self.apply();
        assert!(!result.contains("failed") && !result.contains("done"), "{result}");
        for request in self.site.github.world().requests.clone() {
            let line = request["line"].as_str().unwrap();
            let asks = request["body"]["query"].as_str().is_some_and(|it| it.starts_with("query"));
            assert!(line.starts_with("GET") || line.ends_with("upload-pack") || asks, "{line}");
        }
    }
}

#[test]
fn a_staged_patch_does_not_reach_github() {
    let site = Site::new();
    let run = site.run(
        "create-pull-request: {staged: true}, push-to-pull-request-branch: {target: 1, staged: true}",
    );
    site.scene.write("a", "changed\n");
    [CREATE, PUSH].iter().for_each(|tool| drop(run.propose(tool, json!({})).unwrap()));
    assert_eq!(run.apply(), "staged, staged");
    assert!(site.github.world().requests.is_empty());
}

#[test]
fn no_issue_quotes_a_commit_that_github_lacks() {
    let site = Site::new();
    site.scene.write("go.mod", "module unpublished\n");
    site.scene.commit();
    let run = site.run(
        "create-pull-request: {protected-files: fallback-to-issue},
         push-to-pull-request-branch: {target: 1, protected-files: fallback-to-issue}",
    );
    site.scene.git("rm go.mod");
    [CREATE, PUSH].iter().for_each(|tool| drop(run.propose(tool, json!({})).unwrap()));
    assert_eq!((run.apply().matches("does not hold").count(), site.opened().len()), (2, 0));
}

#[test]
fn what_cannot_be_honoured_is_listed_and_closes_what_it_restricts() {
    let (create, push) = ("create-pull-request", "push-to-pull-request-branch");
    for (kind, setting, key, is_open) in [
        (create, "head-repo: bot/fork", "head-repo", false),
        (create, "protected-files: {invented: 1}", "protected-files.invented", false),
        (push, "protected-files: {invented: 1}", "protected-files.invented", false),
        (create, "protected-files: lenient", "protected-files", true),
        (create, "stacked: true", "stacked", true),
        (create, "recreate-ref: true", "recreate-ref", true),
        (create, "assignees: [copilot]", "assignees.copilot", true),
        (create, "signed-commits: true", "signed-commits", true),
        (push, "protected-files: request-review", "protected-files", true),
        (push, "check-branch-protection: false", "check-branch-protection", true),
        (push, "allow-workflows: true", "allow-workflows", true),
    ] {
        let text = format!("safe-outputs: {{{kind}: {{{setting}}}}}");
        let (settings, mut unserved) =
            (Settings::example(&text, false).unwrap(), Unserved::default());
        let allowed = Allowed::read(&settings, &mut unserved).unwrap();
        assert_eq!(allowed.grants().count(), usize::from(is_open), "{setting}");
        let keys = Vec::from_iter(unserved.0.into_iter().map(|row| row.key));
        assert_eq!(keys, [format!("safe-outputs.{kind}.{key}")]);
    }
}
