//! `toolsets` and `allowed`: which of the tools are offered.

use std::collections::BTreeMap;

use super::{PATH, keys};
use crate::toolsets::{self, Tool};
use crate::workflow::Unserved;
use crate::workflow::scalars::names;
use crate::workflow::yaml::{Map, Node, Result};

/// What `default` and `action-friendly` stand for.
const DEFAULT: [&str; 4] = ["context", "repos", "issues", "pull_requests"];
/// What is offered where neither gh-aw's defaults nor any key chooses.
const BASIC: [&str; 3] = ["list_issues", "issue_read", "get_file_contents"];

const SPANS: &str = "it spans repositories, and could show metered ones";
const LACKING: &str = "Pinhole does not have its tools";
/// The toolsets, or tools of one, that are not offered.
const MISSING: [(&str, &str); 8] = [
    ("notifications", SPANS),
    ("projects", SPANS),
    ("stargazers", SPANS),
    ("security_advisories.list_org_repository_security_advisories", SPANS),
    ("gists", LACKING),
    ("code_quality", LACKING),
    ("copilot", LACKING),
    ("governance", LACKING),
];

pub struct Choice {
    pub tools: Vec<&'static Tool>,
    pub max_calls: BTreeMap<&'static str, u64>,
}

/// `None` if an item of `allowed` has a restriction that cannot be honoured.
pub fn choose(map: Map, has_defaults: bool, unserved: &mut Unserved) -> Result<Option<Choice>> {
    let named = ["toolsets", "toolset"].into_iter().find_map(|key| Some((key, map.get(key)?)));
    let mut tools = match named {
        Some((key, node)) => of_toolsets(key, &names(node)?, unserved),
        None => of_toolsets("toolsets", &["default".into()], unserved),
    };
    let mut max_calls = BTreeMap::new();
    let mut allowed = Vec::new();
    let mut allows_any = map.get("allowed").is_none();
    for item in map.get("allowed").map(Node::items).unwrap_or_default() {
        let Some((name, limit)) = read_item(item, unserved)? else { return Ok(None) };
        let is_named = |tool: &&Tool| tool.name == name || tool.aliases.contains(&name);
        match tools.iter().copied().find(is_named) {
            Some(tool) => {
                allowed.push(&tool.name);
                if let Some(limit) = limit {
                    let least = max_calls.entry(&*tool.name).or_insert(limit);
                    *least = limit.min(*least);
                }
            }
            None if name == "*" && limit.is_none() => allows_any = true,
            None => {
                let exists = toolsets::tools().iter().any(|tool| is_named(&tool));
                let why = if exists { "it is in none of `toolsets`" } else { "no such tool reads" };
                unserved.close(&format!("{PATH}.allowed.{name}"), why);
            }
        }
    }
    let is_chosen = has_defaults || named.is_some();
    tools.retain(|tool| {
        allowed.contains(&&tool.name) || (allows_any && (is_chosen || BASIC.contains(&&*tool.name)))
    });
    Ok(Some(Choice { tools, max_calls }))
}

fn of_toolsets(key: &str, names: &[String], unserved: &mut Unserved) -> Vec<&'static Tool> {
    let holds = |name: &str, toolset: &str| match name {
        "default" | "action-friendly" => DEFAULT.contains(&toolset),
        // gh-aw gives this one only to a workflow that names it.
        "all" => toolset != "dependabot",
        _ => name == toolset,
    };
    let has = |name: &str, tool: &Tool| tool.toolsets.iter().any(|toolset| holds(name, toolset));
    for name in names {
        let mut is_known = toolsets::tools().iter().any(|tool| has(name, tool));
        for (missing, why) in MISSING {
            if holds(name, missing.split('.').next().unwrap_or_default()) {
                unserved.close(&format!("{PATH}.{key}.{missing}"), why);
                is_known = true;
            }
        }
        if !is_known {
            unserved.close(&format!("{PATH}.{key}.{name}"), "Pinhole does not know it");
        }
    }
    toolsets::tools().iter().filter(|tool| names.iter().any(|name| has(name, tool))).collect()
}

/// A tool's name, and how often it may be called.
fn read_item(item: &Node, unserved: &mut Unserved) -> Result<Option<(String, Option<u64>)>> {
    if item.scalar().is_some() {
        return Ok(Some((item.word()?, None)));
    }
    let Some(map) = unserved.open(keys::LIMIT.path, item, &keys::LIMIT)? else { return Ok(None) };
    let limit = map.read("max-calls", |node| node.number(u32::MAX.into()))?;
    Ok(Some((map.require("name")?.word()?, limit)))
}
