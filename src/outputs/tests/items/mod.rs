//! The kinds that act on an item, from the agent's call to the mock.

mod closing;
mod discussions;
mod labels;
mod others;
mod reviews;
mod updates;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{SECRET, call};
use crate::event::Recorder;
use crate::github::mock::{Github, Repo};
use crate::outputs::tools::Tools;
use crate::outputs::{Allowed, Applied, Export, Plan, Step, Writers, begin};
use crate::store::State;
use crate::values::RunId;
use crate::workflow::{Settings, Unserved};

/// A run for `acme/app`, in which #1 and #2 are issues and #3 is a pull request. Only #1 and #3
/// have the label `bot` and a title that starts with `[bot]`.
struct Desk {
    github: Github,
    tools: Tools,
    state: State,
    /// The one that `apply` finds.
    event: Value,
    _folder: TempDir,
}

impl Desk {
    fn new(outputs: &str) -> Self {
        Self::of(outputs, false)
    }

    /// With gh-aw's defaults, as when `run` starts the engine.
    fn with_defaults(outputs: &str, event: Value) -> Self {
        Self { event, ..Self::of(&format!("threat-detection: false, {outputs}"), true) }
    }

    fn of(outputs: &str, has_defaults: bool) -> Self {
        let (folder, github) = (tempfile::tempdir().unwrap(), Github::start());
        let issues = vec![
            json!({"title": "[bot] One", "labels": ["bot"], "body": "Old"}),
            json!({"title": "Two"}),
            json!({"title": "[bot] Three", "labels": ["bot"], "body": "Old", "pull_request": {}}),
        ];
        let mut repo = Repo { issues, ..Repo::default() };
        repo.changes().labels = ["bot", "bug", "area/ui"].map(String::from).into();
        repo.changes().collaborators = ["ann", "bob"].map(String::from).into();
        github.world().repos.insert("acme/app".into(), repo);
        let state = State::open(Some(&folder.path().join("state"))).unwrap();
        let settings =
            Settings::example(&format!("safe-outputs: {{{outputs}}}"), has_defaults).unwrap();
        let (run, work, secrets) = (RunId::default(), folder.path(), vec![SECRET.into()]);
        let tools = begin(&state, &run, &settings, work, work, secrets, Recorder::new(drop));
        Self { github, tools: tools.unwrap().unwrap(), state, event: Value::Null, _folder: folder }
    }

    #[track_caller]
    fn propose(&self, tool: &str, arguments: Value) -> &Self {
        call(&self.tools, tool, arguments).unwrap();
        self
    }

    /// Asserts that the agent is refused, and that `apply` refuses the same in a forged export.
    #[track_caller]
    fn refuses(&self, tool: &str, mut arguments: Value, why: &str) {
        let refusal = call(&self.tools, tool, arguments.clone()).unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
        for (name, value) in
            [("kind", json!(tool)), ("id", json!("0".repeat(16))), ("proposedAt", json!(1))]
        {
            arguments[name] = value;
        }
        let mut export = self.export();
        export.proposals = vec![serde_json::from_value(arguments).unwrap()];
        let refusal = Plan::new(export).unwrap().steps.remove(0).err().expect("`apply` took it");
        assert!(format!("{refusal:#}").contains(why), "{refusal:#}");
    }

    fn export(&self) -> Export {
        Export::of_run(&self.state, RunId::default(), false).unwrap()
    }

    /// What became of each step: a word, or the reason for a skip or a failure.
    fn apply(&self) -> Vec<String> {
        let plan = Plan::with(self.export(), None, Some(self.event.clone()));
        let steps = plan.unwrap().steps.into_iter().map(Result::unwrap);
        let mut writers = Writers::example(&self.github.url, "token");
        let word = |step: Step| match step.apply(&mut writers) {
            Ok(Applied::Posted(_) | Applied::Changed(_)) => "done".into(),
            Ok(Applied::Skipped(why)) => why,
            Ok(_) => "already".into(),
            Err(error) => format!("failed: {error:#}"),
        };
        Step::join(steps.collect()).into_iter().map(word).collect()
    }

    /// Asserts that one more `apply` neither fails nor writes.
    #[track_caller]
    fn is_settled(&self) {
        self.github.world().requests.clear();
        let results = self.apply();
        assert!(!results.iter().any(|it| it.starts_with("failed")), "{results:?}");
        for request in self.github.world().requests.clone() {
            let starts =
                |text: &Value, start| text.as_str().is_some_and(|it| it.starts_with(start));
            let reads =
                starts(&request["line"], "GET") || starts(&request["body"]["query"], "query");
            assert!(reads, "{request}");
        }
    }

    fn repo<T>(&self, act: impl FnOnce(&mut Repo) -> T) -> T {
        act(self.github.world().repos.get_mut("acme/app").unwrap())
    }

    fn item(&self, number: usize) -> Value {
        self.repo(|repo| repo.issues[number - 1].clone())
    }
}

#[test]
fn what_cannot_be_honoured_is_listed_and_closes_what_it_restricts() {
    for (outputs, key, is_open) in [
        ("add-labels: {issue-intent: true}", "add-labels.issue-intent", false),
        ("add-labels: {item-schema: {}}", "add-labels.item-schema", false),
        ("update-pull-request: {update-branch: true}", "update-pull-request.update-branch", true),
    ] {
        let settings = Settings::example(&format!("safe-outputs: {{{outputs}}}"), false).unwrap();
        let mut unserved = Unserved::default();
        let allowed = Allowed::read(&settings, &mut unserved).unwrap();
        assert_eq!(allowed.grants().count(), usize::from(is_open), "{outputs}");
        assert_eq!(
            Vec::from_iter(unserved.0.into_iter().map(|row| row.key)),
            [format!("safe-outputs.{key}")]
        );
    }
}

#[test]
fn each_kind_keeps_to_its_target_and_its_filters() {
    for (key, tool, mut arguments) in [
        ("add-labels", "add_labels", json!({"labels": ["bug"]})),
        ("remove-labels", "remove_labels", json!({"labels": ["bot"]})),
        ("update-issue", "update_issue", json!({"body": "New"})),
        ("update-pull-request", "update_pull_request", json!({"body": "New"})),
        ("close-issue", "close_issue", json!({})),
        ("close-pull-request", "close_pull_request", json!({})),
        ("assign-to-user", "assign_to_user", json!({"assignee": "ann"})),
        ("unassign-from-user", "unassign_from_user", json!({"assignee": "bob"})),
        ("add-reviewer", "add_reviewer", json!({"reviewers": ["ann"]})),
        ("set-issue-type", "set_issue_type", json!({"issue_type": "Bug"})),
        ("submit-pull-request-review", "submit_pull_request_review", json!({"body": "Fine"})),
        (
            "create-pull-request-review-comment",
            "create_pull_request_review_comment",
            json!({"path": "a", "line": 1, "body": "Why?"}),
        ),
        (
            "reply-to-pull-request-review-comment",
            "reply_to_pull_request_review_comment",
            json!({"comment_id": 1, "body": "So"}),
        ),
    ] {
        let (own, other) =
            if key.contains("pull") || key.contains("review") { (3, 1) } else { (1, 3) };
        let mut cases = vec![
            (own, "required-labels: [bot, urgent]", "required-labels"),
            (own, "required-title-prefix: '[ai]'", "required-title-prefix"),
        ];
        cases.extend((own == 3 || key.contains("issue")).then_some((other, "max: 1", " is no ")));
        for (number, setting, why) in cases {
            let desk = Desk::new(&format!("{key}: {{target: {number}, {setting}}}"));
            desk.repo(|repo| repo.issues[0]["assignees"] = json!([{"login": "bob"}]));
            arguments["item_number"] = 2.into();
            desk.refuses(tool, arguments.clone(), "not on #2");
            arguments["item_number"] = format!("#{number}").into();
            let results = desk.propose(tool, arguments.clone()).apply();
            assert!(results[0].contains(why), "{key}: {results:?}");
            desk.is_settled();
        }
    }
}
