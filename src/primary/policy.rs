//! All that a workflow lets the primary agent do, and what it asks for in vain.

use anyhow::Result;

use crate::outputs::{self, Allowed};
use crate::workflow::engine::EngineSetup;
use crate::workflow::{self, Primary, Section, Settings, Unserved};

pub struct Policy {
    pub engine: EngineSetup,
    /// Its network, its GitHub tools and its MCP servers.
    pub reach: Primary,
    pub outputs: Allowed,
    pub unserved: Unserved,
}

impl Policy {
    pub fn read(settings: &Settings) -> Result<Self> {
        let mut unserved = Unserved::default();
        let reach = settings.primary(&mut unserved)?;
        let outputs = Allowed::read(settings, &mut unserved)?;
        let engine = EngineSetup::read(settings, &mut unserved)?;
        Ok(Self { engine, reach, outputs, unserved })
    }

    /// Every map of gh-aw's that is read.
    pub fn sections() -> Vec<&'static Section> {
        [workflow::sections(), outputs::sections()].concat()
    }

    /// The restrictions that gh-aw would apply for keys that the workflow does not have.
    pub fn absent_defaults(&self, settings: &Settings) -> Vec<String> {
        let github = self.reach.github.as_ref().map_or(&[][..], |it| &it.absent_defaults);
        [&self.engine.limits.absent_defaults[..], &self.outputs.absent_defaults(settings), github]
            .concat()
    }

    /// A line for each thing that is open.
    pub fn grants(&self) -> Vec<String> {
        [self.engine.grants(), self.reach.grants(), self.outputs.grants().collect()].concat()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::{Value, json};

    use super::*;
    use crate::workflow::Treatment;

    /// One of the outputs that `*` in a path stands for.
    const PATCH_KIND: &str = "create-pull-request";

    /// What an agent would get, and the keys that are listed.
    fn offered(workflow: &Value) -> (BTreeSet<String>, Value) {
        let policy =
            Settings::example(&workflow.to_string(), true).and_then(|it| Policy::read(&it));
        let policy = policy.unwrap_or_else(|error| panic!("{workflow}: {error:#}"));
        let (engine, mut offered) = (&policy.engine, BTreeSet::from_iter(policy.grants()));
        offered.extend(engine.may_start.then(|| "a start".into()));
        offered.extend(engine.limits.has_model.then(|| "a model".into()));
        (offered, json!(policy.unserved))
    }

    /// A workflow that has the map at `path`, with these members among its own.
    fn workflow(path: &str, members: &[&str]) -> Value {
        let mut workflow = json!({
            "engine": {"id": "claude"},
            "permissions": {"contents": "read", "issues": "read"},
            "network": {"allowed": ["a.test"]},
            "tools": {"github": {}},
            "mcp-servers": {"NAME": {"url": "https://a.test", "auth": {"type": "github-oidc"}}},
            "safe-outputs": {"add-comment": {}},
        });
        let path = path.replace('*', PATCH_KIND);
        let names = path.split('.').filter(|name| !name.is_empty());
        let map = names.fold(&mut workflow, |map, name| &mut map[name]);
        if map.is_null() {
            *map = json!({});
        }
        members.iter().for_each(|name| map[name] = true.into());
        if path == "tools.github.allowed" {
            map["name"] = "issue_read".into();
            *map = json!([map]);
        }
        workflow
    }

    #[test]
    fn an_invented_key_at_any_level_is_listed_and_closes_something() {
        for path in Policy::sections().iter().map(|section| section.path) {
            let (before, _) = offered(&workflow(path, &[]));
            let (after, unserved) = offered(&workflow(path, &["invented"]));
            let key = format!("{}.invented", path.replace('*', PATCH_KIND));
            let row = json!({"key": key.trim_start_matches('.'), "effect": "closed"});
            assert!(unserved.as_array().unwrap().contains(&row), "{path}: {unserved}");
            assert!(!before.is_subset(&after), "{path}: nothing is closed");
        }
    }

    #[test]
    fn every_key_is_named_once_and_explained() {
        for section in Policy::sections() {
            let mut names = BTreeSet::new();
            for key in section.keys() {
                assert!(names.insert(key.name), "{}.{} is there twice", section.path, key.name);
                assert!(!key.text.is_empty(), "{}.{} has no reason", section.path, key.name);
            }
        }
    }

    #[test]
    fn a_known_restriction_that_is_not_served_closes_something_too() {
        for section in Policy::sections() {
            let (before, _) = offered(&workflow(section.path, &[]));
            for key in section.keys().filter(|key| key.treatment == Treatment::Closes) {
                let (after, _) = offered(&workflow(section.path, &[key.name]));
                assert!(!before.is_subset(&after), "{}.{} closes nothing", section.path, key.name);
            }
        }
    }
}
