//! What gh-aw takes for the absent keys of `safe-outputs`. It holds only when `run` starts the
//! workflow's engine.

use serde_json::{Value, json};

use super::allowed::Allowed;
use super::keys;
use super::kinds::{Kind, REPORTS};
use crate::workflow::Settings;
use crate::workflow::yaml::Map;

/// Below `safe-outputs`, each key whose default restricts. `*` is any output that is open.
const RESTRICTING: [(&str, &str, &str); 8] = [
    ("*", "threat-detection", "threat detection"),
    ("*", "urls", "redacting URLs in code"),
    ("add-comment", "max-links", "50 URLs a comment"),
    ("create-pull-request", "protected-files", "protected files"),
    ("create-pull-request", "max-patch-files", "100 files a patch"),
    ("push-to-pull-request-branch", "protected-files", "protected files"),
    ("push-to-pull-request-branch", "max-patch-files", "100 files a patch"),
    ("*", "footer", "a footer that says who wrote a post"),
];

/// The settings of a kind that the workflow does not name, if gh-aw opens it all the same.
pub fn of_absent(kind: &Kind, all: Map, settings: &Settings) -> Option<Value> {
    let is_report = |key: &str| REPORTS.iter().any(|report| report.key == key);
    if !settings.has_defaults {
        None
    } else if kind.key == "create-issue" {
        let has_output = all.members().any(|(key, _)| keys::is_type(key) && !is_report(key));
        let (prefix, label) = (format!("[{}] ", settings.id), format!("{:.50}", settings.id));
        (!has_output).then(|| json!({"title-prefix": prefix, "labels": [label]}))
    } else {
        let has_other_name = all.get(&format!("report-{}", kind.key)).is_some();
        let is_other_name = kind.key.starts_with("report-missing");
        (is_report(kind.key) && !has_other_name && !is_other_name).then(|| json!({}))
    }
}

impl Allowed {
    /// The restricting defaults that would hold for these outputs if `run` had no CMD.
    pub fn absent_defaults(&self, settings: &Settings) -> Vec<String> {
        let is_set = |path: String| {
            settings.read(|root| Ok(root.node.at_path(&path).is_some())).unwrap_or(false)
        };
        let mut absent = Vec::new();
        for (kind, key, name) in RESTRICTING {
            let mut open = self.open.iter().filter(|open| !open.output.is_report());
            if !settings.has_defaults
                && open.any(|open| ["*", open.kind.key].contains(&kind))
                && !is_set(format!("safe-outputs.{key}"))
                && !is_set(format!("safe-outputs.{kind}.{key}"))
                && !absent.iter().any(|it| it == name)
            {
                absent.push(name.to_owned());
            }
        }
        absent
    }
}
