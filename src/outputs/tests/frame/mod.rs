//! From a tool's call to the mock of GitHub, for what all outputs share, comments and issues.

mod comments;
mod concluding;
mod issues;
mod keys;
mod texts;

use super::*;
use crate::github::mock::{Fault, Github, Repo};
use crate::outputs::{Allowed, Applied, Plan, Step, Writers};
use crate::workflow::Unserved;

const APP: &str = "acme/app";
const DOCS: &str = "acme/docs";

/// GitHub, on which each of two repositories has issue 1 and pull request 2.
struct Site(Github);

/// One run of a workflow, which is for issue 1.
struct Run<'a> {
    site: &'a Site,
    state: State,
    tools: Option<Tools>,
    event: Value,
    status: Option<u8>,
    _folder: TempDir,
}

impl Site {
    fn new() -> Self {
        let github = Github::start();
        for name in [APP, DOCS] {
            let issues = vec![json!({"labels": ["bug"]}), json!({"pull_request": {}})];
            github.world().repos.insert(name.into(), Repo { issues, ..Repo::default() });
        }
        Self(github)
    }

    /// A run with a CMD.
    fn run(&self, outputs: &str) -> Run<'_> {
        self.start("w.md", &format!("safe-outputs: {outputs}"), false)
    }

    /// A run of the workflow's engine.
    fn engine(&self, outputs: &str) -> Run<'_> {
        self.start("w.md", &format!("safe-outputs: {{threat-detection: false, {outputs}}}"), true)
    }

    fn start(&self, file: &str, workflow: &str, has_defaults: bool) -> Run<'_> {
        let folder = tempfile::tempdir().unwrap();
        let state = State::open(Some(&folder.path().join("state"))).unwrap();
        let mut settings = Settings::example(workflow, has_defaults).unwrap();
        settings.record.file = file.into();
        let (path, log) = (folder.path(), Recorder::new(drop));
        let tools = begin(&state, &RunId::default(), &settings, path, path, vec![], log).unwrap();
        let event = json!({"issue": {"number": 1, "user": {"login": "Asker"}}});
        Run { site: self, state, tools, event, status: None, _folder: folder }
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut Repo) -> T) -> T {
        edit(self.0.world().repos.get_mut(APP).unwrap())
    }

    fn issue(&self, number: usize) -> Value {
        self.edit(|repo| repo.issues[number - 1].clone())
    }

    /// The numbers of the items of `acme/app` that are closed.
    fn closed(&self) -> Vec<usize> {
        let count = self.edit(|repo| repo.issues.len());
        (1..=count).filter(|&number| self.issue(number)["state"] == "closed").collect()
    }

    /// The item and the shown text of each comment.
    fn comments(&self, repo: &str) -> Vec<String> {
        let comments = self.0.world().repos[repo].comments.clone();
        comments.iter().map(|it| format!("#{} {}", it["issue"], shown(it))).collect()
    }

    fn fail(&self, method: &str, path: &str) {
        let on = format!("{method} /repos/{APP}/{path}");
        self.0.world().faults.push(Fault { on, status: 422, ..Fault::default() });
    }

    fn writes(&self) -> usize {
        let is_write = |request: &&Value| {
            let asks = request["body"]["query"].as_str().is_some_and(|it| it.starts_with("query"));
            !request["line"].as_str().unwrap().starts_with("GET") && !asks
        };
        self.0.world().requests.iter().filter(is_write).count()
    }
}

impl Run<'_> {
    #[track_caller]
    fn with(self, tool: &str, arguments: Value) -> Self {
        call(self.tools.as_ref().unwrap(), tool, arguments).unwrap();
        self
    }

    #[track_caller]
    fn comment(self, body: &str) -> Self {
        self.with("add_comment", json!({"body": body}))
    }

    #[track_caller]
    fn issue(self, title: &str) -> Self {
        self.with("create_issue", json!({"title": title, "body": "Text"}))
    }

    fn ended(self, status: u8) -> Self {
        Self { status: Some(status), ..self }
    }

    fn names(&self) -> Vec<String> {
        self.tools.iter().flat_map(Tools::tools).map(|tool| tool.name.into()).collect()
    }

    #[track_caller]
    fn refuses(&self, tool: &str, arguments: Value, why: &str) {
        let refusal = call(self.tools.as_ref().unwrap(), tool, arguments).unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
    }

    fn export(&self) -> Export {
        let mut export = Export::of_run(&self.state, RunId::default(), false).unwrap();
        export.status = self.status;
        export
    }

    fn writers(&self) -> Writers {
        Writers::example(&self.site.0.url, "token")
    }

    fn plan(&self, export: Export) -> Plan {
        Plan::with(export, Some(self.writers()), Some(self.event.clone())).unwrap()
    }

    fn attempt(&self) -> Vec<anyhow::Result<Applied>> {
        let (Plan { steps, .. }, mut writers) = (self.plan(self.export()), self.writers());
        let steps = Step::join(steps.into_iter().map(Result::unwrap).collect());
        steps.iter().map(|step| step.apply(&mut writers)).collect()
    }

    /// Applies it, and asserts that doing so again writes nothing.
    #[track_caller]
    fn apply(&self) -> Vec<Applied> {
        let applied = self.attempt().into_iter().map(Result::unwrap).collect();
        let writes = self.site.writes();
        assert!(self.attempt().iter().all(Result::is_ok));
        assert_eq!(self.site.writes(), writes, "a second `apply` wrote again");
        applied
    }
}

/// A post's body without its hidden lines.
fn shown(post: &Value) -> String {
    let parts = post["body"].as_str().unwrap().split("\n\n");
    Vec::from_iter(parts.filter(|part| !part.starts_with("<!--"))).join("\n\n")
}

fn is_skipped(applied: &[Applied]) -> bool {
    matches!(applied, [Applied::Skipped(_)])
}
