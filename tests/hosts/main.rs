//! Hosts that differ from the usual: hardened ones, odd mounts and containers.
//!
//! On each, Pinhole either works or refuses with the true cause and its fix. `prelude.py` sets the
//! hosts up, in namespaces of their own.

#[path = "../support/mod.rs"]
mod support;

mod cgroups;
mod refused;
mod working;

use std::process::Command;

use serde_json::{Value, json};
use support::{Ran, World, boolean, finish, start};

const REPO: &str = "acme/billing";

/// A world, and the Python that changes its host before each command.
struct Host {
    world: World,
    changes: String,
}

impl Host {
    fn new(changes: &str) -> Self {
        Self { world: World::new(&[(REPO, "internal")], ""), changes: changes.into() }
    }

    fn pinhole(&self, args: &[&str]) -> Command {
        let inner = self.world.pinhole(args);
        let (prelude, changes) = (include_str!("prelude.py"), &self.changes);
        let mut command = Command::new("python3");
        command.args(["-c", &format!("{prelude}\n{changes}\nos.execv(sys.argv[1], sys.argv[1:])")]);
        command.arg(inner.get_program()).args(args).current_dir(self.world.path("work"));
        command.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// What `doctor` says of the host.
    fn doctor_rows(&self) -> Vec<Value> {
        let findings = run(&mut self.pinhole(&["doctor", "--json"]), "").lines().remove(0);
        findings["host"].as_array().unwrap().clone()
    }

    /// The text of a row that must have failed.
    #[track_caller]
    fn failed_row(&self, name: &str) -> String {
        let rows = self.doctor_rows();
        let row = rows.iter().find(|row| row["name"] == name && row["ok"] == false);
        row.unwrap_or_else(|| panic!("{name} did not fail: {rows:#?}"))["detail"].to_string()
    }

    fn request() -> String {
        support::request(REPO, boolean(), "print('true')").to_string()
    }

    fn launch(&self, sensitivity: &str) -> String {
        let snapshot = self.world.path(&format!("repos/{REPO}"));
        let launch = json!({
            "version": 1, "kind": "script", "snapshot": snapshot, "schema": boolean(),
            "script": "print('true')", "sensitivity": sensitivity,
        });
        launch.to_string()
    }
}

fn run(command: &mut Command, input: &str) -> Ran {
    finish(start(command, input))
}
