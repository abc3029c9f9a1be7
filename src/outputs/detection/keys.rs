//! What Pinhole does with each key of `safe-outputs.threat-detection`.

use std::sync::LazyLock;

use crate::workflow::{Key, Section, Treatment, engine};

const NO_STEPS: &str = "Pinhole runs no scanner of the workflow's";
const ONE_TURN: &str = "a verdict takes one turn, so any limit holds";
const ACTIONS: &str = "it belongs to the Actions job";

pub static DETECTION: Section = Section {
    path: "safe-outputs.threat-detection",
    keys: &[&[
        Key::served("enabled", "with `false`, no model reads the proposals"),
        Key::served("prompt", "further instructions for the model"),
        Key::served("engine", "whose provider is asked, by default the workflow's; or `false`"),
        Key::served("model", "the model that is asked, by default the workflow's"),
        Key::served("engine-timeout", "the longest attempt, such as `90s`; by default `10m`"),
        Key::served("retries", "further attempts after one with no verdict; by default none"),
        Key::served("continue-on-error", "only `false`: without a clear verdict nothing is posted"),
        Key::served("max-ai-credits", "closes all outputs unless it is -1, as no price is known"),
        Key::unrelated("max-turns", ONE_TURN),
        Key::unrelated("runs-on", ACTIONS),
        Key::unrelated("environment", ACTIONS),
        Key::ignored("artifact-base-url", "no detector is downloaded"),
        Key::ignored("ca-cert", "the host's certificates are trusted"),
        Key::not_offered("report-as-issue", "a finding is only printed"),
        Key::closes("steps", NO_STEPS),
        Key::closes("post-steps", NO_STEPS),
        Key::closes("engine-config", "Pinhole reads only `threat-detection.engine`"),
    ]],
};

/// It has the keys of the workflow's own `engine`, most of which are for a CLI.
pub static ENGINE: LazyLock<Section> = LazyLock::new(|| {
    let treat = |key: &Key| match (key.name, key.treatment) {
        ("id", _) => Key::served("id", key.text),
        ("model", _) => Key::served("model", "as `threat-detection.model`, over which it wins"),
        ("max-turns", _) => Key::unrelated("max-turns", ONE_TURN),
        ("bare", _) => Key::unrelated("bare", "the model sees no workspace"),
        (name, Treatment::Unrelated) => Key::unrelated(name, key.text),
        (name, Treatment::Ignored) => Key::ignored(name, "no CLI is started"),
        (name, _) => Key::closes(name, "no CLI is started to read the proposals"),
    };
    let keys: &[Key] = Vec::from_iter(engine::ENGINE.keys().map(treat)).leak();
    Section { path: "safe-outputs.threat-detection.engine", keys: vec![keys].leak() }
});

pub fn sections() -> Vec<&'static Section> {
    vec![&DETECTION, &ENGINE]
}
