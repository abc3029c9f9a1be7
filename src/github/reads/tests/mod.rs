mod access;
mod basic;
mod every_tool;
mod integrity;
mod search;

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{Metered, Reads};
use crate::event::Recorder;
use crate::gateway::toolbox::Toolbox;
use crate::github::Client;
use crate::github::mock::prepared::{Answer, Prepared};
use crate::github::mock::{Github, Repo, git};
use crate::workflow::{Integrity, Settings, Unserved, Workflow};

const ENCLAVES: &str = "enclaves: [{script: {}, repos: [
    {repo: acme/billing, sensitivity: confidential},
    {repo: acme/vault, sensitivity: sealed},
    {repo: 'acme/svc-*', sensitivity: internal}]}]";

/// A GitHub with `acme/site`, for which the workflow runs, and `acme/billing`, which is metered.
struct Setup {
    github: Github,
    reads: Reads,
    log: Arc<Mutex<Vec<Value>>>,
}

impl Setup {
    fn new(min_integrity: Integrity, site: Repo) -> Self {
        Self::with(&format!("min-integrity: {}", json!(min_integrity)), site)
    }

    /// `keys` are those of `tools.github`, in YAML's flow style.
    fn with(keys: &str, site: Repo) -> Self {
        Self::of_workflow(&format!("{ENCLAVES}\ntools: {{github: {{{keys}}}}}"), false, site)
    }

    fn of_workflow(text: &str, has_defaults: bool, site: Repo) -> Self {
        let github = Github::start();
        let billing = Repo { private: true, ..with_issues([json!({"body": "canary"})]) };
        github.world().repos.extend([("acme/site".into(), site), ("acme/billing".into(), billing)]);
        let client = Client::with_token(github.url.parse().unwrap(), Some("t0ken".into())).unwrap();
        let mut settings = Settings::example(text, has_defaults).unwrap();
        settings.repository = "acme/site".parse().ok();
        let access = settings.primary(&mut Unserved::default()).unwrap().github.unwrap();
        let metered = Metered::new(Workflow::parse("w.md", text).unwrap(), Vec::new(), &[]);
        let log = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&log);
        let recorder = Recorder::new(move |event| sink.lock().unwrap().push(event.detail));
        Self { github, reads: Reads::new(client, access, metered, recorder), log }
    }

    /// Has GitHub give `answer` at `path`, which is below `acme/site` unless it starts with `/`.
    fn prepare(&self, path: &str, answer: impl Into<Answer>) {
        let below = if path.starts_with('/') { "" } else { "/repos/acme/site/" };
        self.github
            .world()
            .extra
            .of::<Prepared>()
            .0
            .insert(format!("{below}{path}"), answer.into());
    }

    fn add_repo(&self, name: &str, repo: Repo) {
        self.github.world().repos.insert(name.into(), repo);
    }

    /// The line of each request since this was last called.
    fn asked(&self) -> Vec<String> {
        let requests = std::mem::take(&mut self.github.world().requests);
        requests.iter().map(|request| request["line"].as_str().unwrap().to_owned()).collect()
    }

    /// The result or the error, as the agent reads it.
    fn text(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).map_or_else(|error| error, |result| result.to_string())
    }

    /// Each call has a runtime of its own, as each enclave has.
    fn call(&self, tool: &str, arguments: Value) -> Result<Value, String> {
        let mut all = rmcp::model::object(json!({"owner": "Acme", "repo": "Site"}));
        all.extend(rmcp::model::object(arguments));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let result = runtime.block_on(self.reads.call(tool, all));
        let text = result.content[0].as_text().unwrap().text.clone();
        if result.is_error == Some(true) { Err(text) } else { Ok(text.parse().unwrap()) }
    }

    fn assert_only_the_site_was_asked(&self) {
        for request in &self.github.world().requests {
            let line = request["line"].as_str().unwrap();
            assert!(line.starts_with("GET /repos/acme/site") && !line.contains("/../"), "{line}");
            assert_eq!(request["authorization"], "Bearer t0ken");
        }
    }
}

fn with_issues(issues: impl IntoIterator<Item = Value>) -> Repo {
    Repo { issues: issues.into_iter().collect(), ..Repo::default() }
}

fn column(items: &Value, name: &str) -> Vec<Value> {
    items.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

/// Commits `docs/a.md` and points `name` at the commit.
fn commit(dir: &Path, name: &str, text: &str) -> String {
    let stream = format!(
        "commit {name}\ncommitter T <t@example.com> 0 +0000\ndata 0\n\
         M 644 inline docs/a.md\ndata {}\n{text}\n",
        text.len()
    );
    git(dir, &["init", "--bare"], b"").unwrap();
    git(dir, &["fast-import"], stream.as_bytes()).unwrap();
    String::from_utf8(git(dir, &["rev-parse", name], b"").unwrap()).unwrap().trim().to_owned()
}
