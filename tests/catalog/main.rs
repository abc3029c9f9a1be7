//! Patterns, renames and a GitHub App, with the real program and a GitHub on loopback.

#[path = "../support/mod.rs"]
mod support;

mod accounts;
mod app;
mod patterns;
mod renames;
mod service;

use std::process::Command;

use accounts::{Github, TOKEN};
use support::{Ran, World, boolean, finish, request, start};

/// A world whose repositories all come from its own GitHub.
struct Owner {
    world: World,
    github: Github,
}

impl Owner {
    /// With these private repositories.
    fn new(repos: &[&str]) -> Self {
        let world = World::empty();
        let content = world.write("content/README.md", "# Private\n").with_file_name("");
        support::git(&content, &["init", "-q", "-b", "main"]);
        support::commit(&content);
        let github = Github::start(content);
        for name in repos {
            github.site().create(name);
        }
        Self { world, github }
    }

    /// Writes a workflow with a script entry. Each of `repos` is `NAME SENSITIVITY[, KEY: VALUE]`.
    fn serves(&self, repos: &[&str]) -> &Self {
        self.world.workflow(&format!("enclaves:\n{}", entry("script: {}", repos)));
        self
    }

    fn pinhole(&self, args: &[&str]) -> Command {
        let (mut command, url) = (self.world.pinhole(args), &self.github.url);
        command
            .envs([("GITHUB_SERVER_URL", url), ("PINHOLE_GITHUB_URL", url)])
            .env("GH_TOKEN", TOKEN);
        command
    }

    fn run(&self, args: &[&str]) -> Ran {
        run(&mut self.pinhole(args))
    }

    /// A Boolean question, which costs 6 bits.
    fn ask(&self, run: &str, repo: &str) -> Ran {
        let request = request(repo, boolean(), "print('true')").to_string();
        finish(start(&mut self.pinhole(&["call", "--run", run]), &request))
    }

    fn repos(&self) -> Vec<String> {
        repos(&self.run(&["check", "--json"]))
    }

    /// The requests so far whose line holds `text`.
    fn requests(&self, text: &str) -> usize {
        self.github.site().requests.iter().filter(|line| line.contains(text)).count()
    }
}

fn entry(kind: &str, repos: &[&str]) -> String {
    let repos = repos.iter().map(|repo| repo.split_once(' ').unwrap());
    let repos: Vec<_> =
        repos.map(|(name, rest)| format!("{{repo: '{name}', sensitivity: {rest}}}")).collect();
    format!("  - {kind}\n    repos: [{}]\n", repos.join(", "))
}

fn run(command: &mut Command) -> Ran {
    finish(start(command, ""))
}

/// What `check --json` lists, as `NAME SENSITIVITY`.
fn repos(check: &Ran) -> Vec<String> {
    let rows = check.lines().remove(0)["repos"].take();
    let line = |row: &serde_json::Value| {
        format!("{} {}", row["repo"], row["sensitivity"]).replace('"', "")
    };
    rows.as_array().unwrap().iter().map(line).collect()
}
