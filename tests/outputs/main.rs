//! `pinhole apply`, from exports written out here, against a mock GitHub.

#[path = "../support/mod.rs"]
mod support;

mod checking;
mod detection;
mod posting;
mod pull_requests;
mod settings;

use std::process::Command;

use serde_json::{Value, json};
use support::github::{Fault, Github, Repo};
use support::{Ran, World, finish, start};

const SITE: &str = "acme/site";
const TOKEN: &str = "ghs_write0123456789";

/// A job that holds an export, a token and the event of issue 1, but no state.
struct Job {
    world: World,
    github: Github,
}

impl Job {
    fn new() -> Self {
        let (world, github) = (World::empty(), Github::start());
        let site = Repo { issues: vec![json!({}), json!({})], ..Repo::default() };
        github.world().repos.insert(SITE.into(), site);
        world.write("event.json", r#"{"issue": {"number": 1}}"#);
        Self { world, github }
    }

    /// Writes version 1 of the format, which every later release must still read.
    fn export(&self, outputs: &str, proposals: impl IntoIterator<Item = Value>) {
        let complete = |(number, mut proposal): (u64, Value)| {
            proposal["id"] = format!("{number:016x}").into();
            proposal["proposedAt"] = 1_767_225_600.into();
            proposal
        };
        let export = json!({
            "version": 1,
            "run": "7-1",
            "workflow": format!("network: {{allowed: [ok.test]}}\nsafe-outputs: {outputs}"),
            "proposals": Value::from_iter((1..).zip(proposals).map(complete)),
        });
        self.world.write("work/export.json", export.to_string());
    }

    fn command(&self) -> Command {
        self.command_with(&["--from", "export.json"])
    }

    fn command_with(&self, args: &[&str]) -> Command {
        let mut command = self.world.pinhole(&[&["apply"], args].concat());
        command.env("PINHOLE_STATE", "/dev/null").env("PINHOLE_GITHUB_URL", &self.github.url);
        command.envs([
            ("GITHUB_REPOSITORY", SITE),
            ("GITHUB_TOKEN", TOKEN),
            ("GH_TOKEN", "staging"),
        ]);
        command.env("GITHUB_EVENT_PATH", self.world.path("event.json"));
        command
    }

    fn apply(&self) -> Ran {
        run(&mut self.command())
    }

    /// `on` is a method and a path below the repository.
    fn fail(&self, on: &str, fault: Fault) {
        let on = on.replacen(' ', &format!(" /repos/{SITE}/"), 1);
        self.github.world().faults.push(Fault { on, ..fault });
    }

    fn comments(&self) -> Vec<Value> {
        self.github.world().repos[SITE].comments.clone()
    }

    /// Those that `apply` opened, pull requests included.
    fn issues(&self) -> Vec<Value> {
        self.github.world().repos[SITE].issues[2..].to_vec()
    }

    fn requests(&self) -> Vec<Value> {
        self.github.world().requests.clone()
    }
}

fn run(command: &mut Command) -> Ran {
    finish(start(command, ""))
}

fn comment(body: &str) -> Value {
    json!({"kind": "add_comment", "body": body})
}

fn issue(title: &str) -> Value {
    json!({"kind": "create_issue", "title": title, "body": "Text"})
}

fn status(status: u16) -> Fault {
    Fault { status, ..Fault::default() }
}

#[track_caller]
fn prints(ran: Ran, code: i32, text: &str) {
    assert!(ran.code == code && ran.stdout.contains(text), "no {text:?} in {ran:#?}");
}
