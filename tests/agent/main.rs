//! Agent enclaves with the built-in engine, against a mock provider.
//!
//! `e2e/gvisor/run` runs the same tests under gVisor.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod faults;
mod inside;
mod issues;
mod keys;
mod questions;
mod wires;

use serde_json::json;
use support::provider::{Provider, Reply};
use support::{Ran, World, boolean, entry, finish, start};

const REPO: &str = "acme/billing";
const KEY: &str = "sk-canary-51d0c7e2a94b";

/// A repository that holds a random marker in `MARKER`, and a workflow with both kinds of enclave.
struct Scene {
    world: World,
    marker: String,
    profile: &'static str,
}

impl Scene {
    /// `agent` is more members of the `agent` map, and `settings` more lines of its entry.
    fn new(profile: &'static str, agent: &str, settings: &str) -> Self {
        Self::with_model("ours", profile, agent, settings)
    }

    fn with_model(model: &str, profile: &'static str, agent: &str, settings: &str) -> Self {
        let (mut world, marker) = (World::empty(), format!("m{:x}", getrandom::u64().unwrap()));
        world.repo(REPO, &[("MARKER", &marker), ("probe.py", include_str!("probe.py"))]);
        let repos = [(REPO, "confidential")];
        let agent = format!("agent: {{model: {model}, profile: {profile}, {agent}}}");
        let entries = [entry("script: {}", &repos, ""), entry(&agent, &repos, settings)];
        world.workflow(&format!("enclaves:\n{}", entries.concat()));
        Self { world, marker, profile }
    }

    /// A model that says `true` only once it has read the marker.
    fn reader(&self) -> Provider {
        Provider::expecting(Reply::Shell("cat MARKER".into()), &self.marker, "true")
    }

    /// Puts a Boolean question with `call` or `try`.
    fn ask(&self, command: &str, provider: &Provider) -> Ran {
        let mut pinhole =
            self.world.pinhole(&[command, "--model-url", &provider.url(self.profile)]);
        pinhole.env("OPENAI_API_KEY", KEY).env("ANTHROPIC_API_KEY", KEY);
        finish(start(&mut pinhole, &question()))
    }

    fn audit(&self) -> String {
        self.world.run(&["audit", "--json"]).succeeds().stdout.clone()
    }
}

fn question() -> String {
    json!({"privateRepo": REPO, "schema": boolean(), "prompt": "Is there a marker?"}).to_string()
}
