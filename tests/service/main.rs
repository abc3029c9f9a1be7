//! The owner's service, with real callers, repositories and enclaves.

#[path = "../support/mod.rs"]
mod support;

mod approvals;
mod callers;
mod caps;
mod operating;
mod overview;
mod replies;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use support::service::{Client, Service, caller};
use support::{World, boolean, eventually, host, request};

const REPO: &str = "acme/billing";
const OTHER: &str = "acme/payroll";
const SCRIPT: &str = "enclave_run_script";
const ASK: &str = "enclave_ask";
/// Answers true once [`Owner::let_go`] has ended its child.
const HELD: &str = "import subprocess\nsubprocess.run(['sleep', '600'])\nprint('true')";
const HAS_FILE: &str = "import json, os
name = json.load(open('/query/arguments.json'))['name']
print(json.dumps(os.path.exists('repo/' + name)))";

/// A workflow that a test changes and saves.
struct Owner {
    world: World,
    workflow: Value,
}

impl Owner {
    /// Two internal repositories with this cap, the question `has-file`, and the caller `a`, who may ask anything.
    fn new(cap: &str) -> Self {
        let mut world = World::empty();
        world.repo(REPO, &[]);
        world.repo(OTHER, &[("payroll.txt", "")]);
        world.write("has_file.py", HAS_FILE);
        let repo = |name| json!({"repo": name, "sensitivity": "internal", "cap": cap});
        let workflow = json!({
            "enclaves": [{"script": {}, "timeout": 300, "repos": [repo(REPO), repo(OTHER)]}],
            "questions": {"has-file": {
                "about": "Whether the file exists", "script": "has_file.py", "schema": boolean(),
                "arguments": {"name": {"type": "string", "maxLength": 40}},
            }},
            "service": {"callers": []},
        });
        let mut owner = Self { world, workflow };
        owner.add("a", everything());
        owner
    }

    fn add(&mut self, name: &str, grants: Value) {
        self.callers().push(caller(name, grants));
    }

    fn callers(&mut self) -> &mut Vec<Value> {
        self.workflow["service"]["callers"].as_array_mut().unwrap()
    }

    fn repo(&mut self) -> &mut Value {
        &mut self.workflow["enclaves"][0]["repos"][0]
    }

    fn save(&self) {
        self.world.workflow(&self.workflow.to_string());
    }

    fn serve(&self) -> Service {
        self.save();
        Service::start(self.world.pinhole(&["serve"]))
    }

    fn reload(&self, service: &mut Service) {
        self.save();
        service.reload();
    }

    /// Waits until `count` enclaves are running [`HELD`], and returns their children.
    fn held(&self, count: usize) -> Vec<u32> {
        eventually("the enclave waits", || {
            let mut children = self.world.enclave_processes();
            children.retain(|&pid| host::status(pid, "Name") == "sleep");
            (children.len() == count).then_some(children)
        })
    }

    fn let_go(&self, count: usize) {
        for child in self.held(count) {
            kill(Pid::from_raw(child as i32), Signal::SIGKILL).unwrap();
        }
    }

    fn ledger(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.world.path("state/ledger.db")).unwrap()
    }

    /// How many calls have been charged, in all runs.
    fn charges(&self) -> u32 {
        self.ledger().query_row("SELECT count(price) FROM calls", [], |row| row.get(0)).unwrap()
    }
}

fn everything() -> Value {
    json!({"repos": ["acme/*"], "ask": ["script", "has-file"]})
}

fn asking(script: &str) -> Value {
    request(REPO, boolean(), script)
}

fn has_file(repo: &str, name: &str) -> Value {
    json!({"privateRepo": repo, "question": "has-file", "arguments": {"name": name}})
}

fn bits_left(client: &Client) -> Value {
    client.tool("enclave_repos", &json!({})).reply["repos"][0]["bitsLeft"].take()
}
