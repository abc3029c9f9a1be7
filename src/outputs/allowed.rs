//! The `safe-outputs:` map: the writes that the primary agent may propose.

use serde_json::Value;

use super::yaml::{Map, Node, Result};

const MAX_PROPOSALS: u64 = 1000;
const MAX_PATCH_BYTES: usize = 1 << 20;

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

#[derive(Clone, Debug, Default)]
pub struct SafeOutputs {
    pub comment: Option<Output>,
    pub issue: Option<Output>,
    pub pull_request: Option<Output>,
    /// What was asked for and opens nothing.
    pub unsupported: Vec<String>,
}

/// The settings of one kind of write. Each kind uses those that apply to it.
#[derive(Clone, Debug)]
pub struct Output {
    pub max: usize,
    pub target: Target,
    pub title_prefix: String,
    pub labels: Vec<String>,
    pub base_branch: Option<String>,
    pub max_patch_bytes: usize,
    pub max_patch_files: usize,
}

/// The issue or pull request that a comment goes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Triggering,
    Number(u64),
    Any,
}

impl SafeOutputs {
    pub(super) fn read(node: &Node) -> Result<Self> {
        let all = node.map()?;
        let mut outputs = Self::default();
        for (name, node) in all.members().filter(|(_, node)| !is_off(node)) {
            let slot = match name {
                "add-comment" => &mut outputs.comment,
                "create-issue" => &mut outputs.issue,
                "create-pull-request" => &mut outputs.pull_request,
                "max-patch-size" | "max-patch-files" => continue,
                _ if RESTRICTIONS.contains(&name) => continue,
                _ => {
                    outputs.unsupported.push(name.escape_debug().to_string());
                    continue;
                }
            };
            match obstacle(all).or(obstacle(node.map()?)) {
                Some(why) => outputs.unsupported.push(format!("{name} with {why}")),
                None => *slot = Some(Output::read(node.map()?, all)?),
            }
        }
        Ok(outputs)
    }
}

impl Output {
    fn read(map: Map, all: Map) -> Result<Self> {
        let text = |key| map.read(key, |node| Ok(node.text()?.to_owned()));
        let limit = |key| {
            let number = map.get(key).or(all.get(key)).map(|node| node.number(1 << 20));
            number.transpose().map(|number| number.map(|number| number as usize))
        };
        let labels = map.read("labels", Node::list)?.unwrap_or_default();
        Ok(Self {
            max: map.read("max", |node| node.number(MAX_PROPOSALS))?.unwrap_or(1) as usize,
            target: map.read("target", Target::read)?.unwrap_or(Target::Triggering),
            title_prefix: text("title-prefix")?.unwrap_or_default(),
            labels: labels.iter().map(|node| Ok(node.text()?.to_owned())).collect::<Result<_>>()?,
            base_branch: text("base-branch")?,
            max_patch_bytes: limit("max-patch-size")?
                .map_or(MAX_PATCH_BYTES, |kibibytes| MAX_PATCH_BYTES.min(kibibytes << 10)),
            max_patch_files: limit("max-patch-files")?.unwrap_or(usize::MAX),
        })
    }
}

impl Target {
    fn read(node: &Node) -> Result<Self> {
        let number = match node.text() {
            Ok("triggering") => return Ok(Self::Triggering),
            Ok("*") => return Ok(Self::Any),
            Ok(text) => text.parse().ok(),
            Err(_) => node.scalar().and_then(Value::as_u64),
        };
        let target = number.filter(|&number| number > 0).map(Self::Number);
        target.ok_or_else(|| node.error("expected `triggering`, \"*\" or an issue's number"))
    }
}

fn is_off(node: &Node) -> bool {
    node.scalar() == Some(&Value::Bool(false))
}

/// The first of these settings that Pinhole cannot honour.
fn obstacle(settings: Map) -> Option<String> {
    let is_expression = |node: &Node| node.text().is_ok_and(|text| text.contains("${{"));
    settings.members().find_map(|(key, node)| {
        let restricts = match key {
            "issues" | "pull-requests" => is_off(node),
            "protected-files" => node.text().ok() != Some("allowed"),
            _ => RESTRICTIONS.contains(&key) && !is_off(node),
        };
        let used = ["max", "target", "title-prefix", "labels", "base-branch"].contains(&key);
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
    use crate::workflow::Workflow;

    fn read(text: &str) -> anyhow::Result<SafeOutputs> {
        Ok(Workflow::parse("w.md", &format!("safe-outputs: {text}"))?.primary()?.safe_outputs)
    }

    #[test]
    fn only_what_is_named_is_open() {
        let outputs = read(
            "{add-comment: null, add-labels: {}, create-issue: false, max-patch-size: 2,
              create-pull-request: {max: 3, title-prefix: '[ai] ', labels: [a], expires: 7}}",
        )
        .unwrap();
        let (comment, pull) = (outputs.comment.unwrap(), outputs.pull_request.unwrap());
        assert_eq!((comment.max, comment.target), (1, Target::Triggering));
        assert_eq!((pull.max, &*pull.title_prefix, pull.max_patch_bytes), (3, "[ai] ", 2048));
        assert_eq!(pull.labels, ["a"]);
        assert!(outputs.issue.is_none());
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
            assert!(outputs.comment.is_none() && outputs.unsupported[0].contains(key), "{text}");
        }
        assert!(read("{add-comment: {}, staged: false}").unwrap().comment.is_some());
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, message) in [
            ("{add-comment: {target: all}}", "w.md:1:38: expected `triggering`"),
            ("{add-comment: {max: 0}}", "w.md:1:35: expected a whole number from 1 to 1000"),
            ("[add-comment]", "w.md:1:15: expected a map"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
