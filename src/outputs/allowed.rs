//! The workflow's `safe-outputs`: the writes that the primary agent may propose.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::kinds::{self, Kind, Output};
use crate::workflow::yaml::{self, Map, Node};
use crate::workflow::{Settings, Unserved};

const MAX_PROPOSALS: u64 = 1000;

/// Settings that may stand beside the kinds, for all of them.
const SHARED: [&str; 2] = ["max-patch-size", "max-patch-files"];

/// Settings that hold a write back or send it elsewhere. To ignore one would write more than was
/// asked, so an output that has one stays closed.
const RESTRICTIONS: [&str; 13] = [
    "staged",
    "threat-detection",
    "allowed-github-references",
    "target-repo",
    "head-repo",
    "required-labels",
    "required-title-prefix",
    "deduplicate-by-title",
    "group-by-day",
    "allowed-branches",
    "allowed-files",
    "excluded-files",
    "protected-files",
];

#[derive(Default)]
pub struct Allowed {
    /// In the order of [`kinds::ALL`].
    pub(super) open: Vec<Open>,
    /// What was asked for and opens nothing.
    unsupported: Vec<String>,
}

/// A kind of output that the workflow allows.
pub(super) struct Open {
    pub kind: &'static Kind,
    /// The most proposals in one run.
    pub max: usize,
    pub output: Box<dyn Output>,
}

impl Allowed {
    pub fn read(settings: &Settings, _unserved: &mut Unserved) -> Result<Self> {
        let read = settings.read(|root| root.read("safe-outputs", Self::from_yaml))?;
        Ok(read.unwrap_or_default())
    }

    fn from_yaml(node: &Node) -> yaml::Result<Self> {
        let (all, mut allowed) = (node.map()?, Self::default());
        for (key, node) in all.members().filter(|(_, node)| !is_off(node)) {
            let Some(kind) = kinds::ALL.iter().find(|kind| kind.key == key) else {
                if !SHARED.contains(&key) && !RESTRICTIONS.contains(&key) {
                    allowed.unsupported.push(key.escape_debug().to_string());
                }
                continue;
            };
            let own = node.map()?;
            if let Some(why) = obstacle(kind, all).or(obstacle(kind, own)) {
                allowed.unsupported.push(format!("{key} with {why}"));
                continue;
            }
            let max = own.read("max", |node| node.number(MAX_PROPOSALS))?.unwrap_or(1) as usize;
            allowed.open.push(Open { kind, max, output: (kind.read)(own, all)? });
        }
        allowed
            .open
            .sort_by_key(|open| kinds::ALL.iter().position(|kind| kind.key == open.kind.key));
        Ok(allowed)
    }

    /// A line for each kind that is open.
    pub fn grants(&self) -> impl Iterator<Item = String> {
        self.open.iter().map(|open| format!("Proposed {}: at most {}", open.kind.plural, open.max))
    }

    pub fn warn(&self) {
        for asked in &self.unsupported {
            tracing::warn!("safe-outputs: {asked} is not supported, and opens nothing");
        }
    }

    pub(super) fn get(&self, tool: &str) -> Result<&Open> {
        let open = self.open.iter().find(|open| open.kind.tool == tool);
        open.with_context(|| format!("the workflow does not allow {tool:.64}"))
    }
}

impl Open {
    /// Refuses one more proposal after `earlier` of them.
    pub fn check_count(&self, earlier: usize) -> Result<()> {
        ensure!(earlier < self.max, self.is_reached());
        Ok(())
    }

    pub fn is_reached(&self) -> String {
        format!("the workflow's `max` for {} is {}, and is reached", self.kind.tool, self.max)
    }
}

fn is_off(node: &Node) -> bool {
    node.scalar() == Some(&Value::Bool(false))
}

/// The first of these settings that Pinhole cannot honour.
fn obstacle(kind: &Kind, settings: Map) -> Option<String> {
    let is_expression = |node: &Node| node.text().is_ok_and(|text| text.contains("${{"));
    settings.members().find_map(|(key, node)| {
        let restricts = match key {
            "issues" | "pull-requests" => is_off(node),
            "protected-files" => node.text().ok() != Some("allowed"),
            _ => RESTRICTIONS.contains(&key) && !is_off(node),
        };
        let used = key == "max" || kind.settings.contains(&key);
        let mut values = node.list().unwrap_or(std::slice::from_ref(node)).iter();
        if restricts {
            Some(format!("`{key}`"))
        } else {
            (used && values.any(is_expression)).then(|| format!("an Actions expression in `{key}`"))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Allowed> {
        Allowed::read(
            &Settings::example(&format!("safe-outputs: {text}"), false)?,
            &mut Unserved::default(),
        )
    }

    #[test]
    fn only_what_is_named_is_open() {
        let outputs = read(
            "{create-pull-request: {max: 3, labels: [a], expires: 7}, add-comment: null,
              add-labels: {}, create-issue: false, max-patch-size: 2}",
        )
        .unwrap();
        let expected = ["Proposed comments: at most 1", "Proposed pull requests: at most 3"];
        assert_eq!(Vec::from_iter(outputs.grants()), expected);
        assert_eq!(outputs.unsupported, ["add-labels"]);
    }

    #[test]
    fn a_restriction_that_would_be_lost_closes_the_output() {
        for (text, key) in [
            ("{add-comment: {target-repo: a/b}}", "target-repo"),
            ("{add-comment: {required-labels: [bot]}}", "required-labels"),
            ("{add-comment: {pull-requests: false}}", "pull-requests"),
            ("{add-comment: {target: '${{ inputs.issue }}'}}", "target"),
            ("{add-comment: {}, staged: true}", "staged"),
        ] {
            let outputs = read(text).unwrap();
            assert!(outputs.open.is_empty() && outputs.unsupported[0].contains(key), "{text}");
        }
        assert!(read("{add-comment: {}, staged: false}").unwrap().get("add_comment").is_ok());
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, message) in [
            ("{add-comment: {target: all}}", "w.md:1:38: expected `triggering`"),
            ("{add-comment: {max: 0}}", "w.md:1:35: expected a whole number from 1 to 1000"),
            ("[add-comment]", "w.md:1:15: expected a map"),
        ] {
            let error = read(text).err().unwrap().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
