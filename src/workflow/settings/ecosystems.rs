//! An *ecosystem* is a name such as `python` that stands for a list of domains. The lists are
//! gh-aw's, and come from a file of its own.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::workflow::yaml::Node;

/// The keys whose items may be ecosystems.
const PATHS: [&str; 4] =
    ["network", "network.allowed", "network.blocked", "safe-outputs.allowed-domains"];
/// gh-aw joins these in its code, so its file does not have them.
const COMPOUND: (&str, [&str; 4]) =
    ("default-safe-outputs", ["defaults", "dev-tools", "github", "local"]);

type Lists = BTreeMap<String, Vec<String>>;

#[derive(Deserialize)]
#[serde(untagged)]
enum File {
    Grouped {
        ecosystems: Lists,
        #[serde(default, rename = "engine-defaults")]
        engines: Lists,
    },
    /// The form that earlier versions of the file have.
    Flat(Lists),
}

/// Whether an entry can only be an ecosystem, and not a domain.
pub fn is_name(entry: &str) -> bool {
    let is_word = entry.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_word && entry.starts_with(char::is_alphabetic) && !entry.eq_ignore_ascii_case("localhost")
}

/// The ecosystems that these settings name.
pub fn named(root: &Node) -> Vec<&str> {
    let entries = PATHS.iter().filter_map(|path| root.at_path(path)).flat_map(Node::items);
    entries.filter_map(|entry| entry.text().ok()).filter(|entry| is_name(entry)).collect()
}

/// The lists for those of `names` that the file has.
pub fn read(json: &str, names: &[&str]) -> Result<Lists> {
    let file = serde_json::from_str(json).ok();
    let mut lists = match file
        .context("expected JSON that maps each ecosystem to a list of domains")?
    {
        File::Grouped { ecosystems, engines } => engines.into_iter().chain(ecosystems).collect(),
        File::Flat(lists) => lists,
    };
    let (name, parts) = COMPOUND;
    if let Some(parts) =
        parts.iter().map(|part| lists.get(*part).cloned()).collect::<Option<Vec<_>>>()
    {
        lists.entry(name.into()).or_insert(parts.concat());
    }
    lists.retain(|name, _| names.contains(&name.as_str()));
    Ok(lists)
}
