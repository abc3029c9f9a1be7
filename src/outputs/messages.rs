//! `messages`, `footer` and `body-footer`: the workflow's own words around the agent's.

use std::collections::HashMap;

use serde_json::Value;
use url::form_urlencoded;

use super::reading::text;
use crate::github::Server;
use crate::workflow::yaml::{self, Map, Node};
use crate::workflow::{Key, Section, Settings};

pub static SECTION: Section = Section {
    path: "safe-outputs.messages",
    keys: &[&[
        Key::served("footer", "the line below each body"),
        Key::served("footer-install", "follows that line, if the workflow has a `source`"),
        Key::served("body-header", "stands above each body"),
        Key::served("disclosure-header", "stands above that; true says that an agent wrote it"),
        Key::served("staged-title", "heads each preview"),
        Key::served("staged-description", "follows that heading"),
        Key::served("run-started", "the first status comment, with `append-only-comments`"),
        Key::served("run-success", "the status comment of a run that succeeded"),
        Key::served("run-failure", "the status comment of a run that failed"),
        Key::served("append-only-comments", "a status comment is never edited"),
        Key::served("activation-comments", "false posts no status comment"),
        Key::served("issue-created", "the status comment's link to a new issue"),
        Key::served("pull-request-created", "the status comment's link to a new pull request"),
        Key::served("commit-pushed", "the status comment's link to a pushed commit"),
        Key::served("agent-failure-issue", "the footer of an issue about a failed run"),
        Key::served("agent-failure-comment", "the footer of a comment on that issue"),
        Key::ignored("detection-failure", "nothing is posted once threat detection has failed"),
        Key::unrelated("footer-workflow-recompile", "it is for gh-aw's compiler"),
        Key::unrelated("footer-workflow-recompile-comment", "it is for gh-aw's compiler"),
    ]],
};

const FOOTER: &str = "> Written by an AI agent in the workflow [{workflow_name}]({run_url}).";
const DISCLOSURE: &str = "> An AI agent wrote this.";
/// Placeholders with one of these in their name are for figures that Pinhole does not keep.
const UNKEPT: [&str; 4] = ["ai_credits", "ai_model", "effective_tokens", "detection_"];

/// The templates of `messages` by their keys, and what their placeholders stand for.
#[derive(Default)]
pub struct Messages {
    templates: HashMap<String, String>,
    values: HashMap<&'static str, String>,
}

/// What goes below the bodies of one kind of output.
#[derive(Clone, Default)]
pub struct Footer {
    shown: Shown,
    /// The templates of `body-footer`, which are there whatever `footer` says.
    fixed: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Shown {
    #[default]
    Never,
    BelowText,
    Always,
}

impl Messages {
    pub fn read(map: Option<Map>, settings: &Settings) -> yaml::Result<Self> {
        let mut templates = HashMap::new();
        for (key, node) in map.into_iter().flat_map(Map::members) {
            let template = match node.scalar() {
                Some(Value::Bool(flag)) => flag.to_string(),
                Some(Value::Null) => continue,
                Some(empty) if empty == "" => continue,
                _ => text(node)?,
            };
            templates.insert(key.to_owned(), template);
        }
        Ok(Self { templates, values: values(settings) })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.templates.get(key).map(String::as_str)
    }

    /// Fills in a template in one pass, so that no value is read as a placeholder.
    pub fn fill(&self, template: &str, event: &Value, more: &[(&str, &str)]) -> String {
        let of_event = of_event(event);
        let value = |name: &str| {
            let given = more.iter().find(|(known, _)| *known == name).map(|(_, value)| *value);
            let known = self.values.get(name).or(of_event.get(name)).map(String::as_str);
            given.or(known).or(UNKEPT.iter().any(|it| name.contains(it)).then_some(""))
        };
        let mut parts = template.split('{');
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match part.split_once('}').and_then(|(name, rest)| Some([value(name)?, rest])) {
                Some(pieces) => filled.extend(pieces),
                None => filled.extend(["{", part]),
            }
        }
        filled
    }

    /// The templates that stand above a body.
    pub fn above(&self) -> impl Iterator<Item = &str> {
        let disclosure = self.get("disclosure-header").filter(|it| *it != "false");
        let disclosure = disclosure.map(|it| if it == "true" { DISCLOSURE } else { it });
        disclosure.into_iter().chain(self.get("body-header"))
    }

    /// The templates that stand below `body`.
    pub fn below<'a>(&'a self, footer: &'a Footer, body: &str) -> impl Iterator<Item = &'a str> {
        let is_shown = match footer.shown {
            Shown::BelowText => !body.trim().is_empty(),
            shown => shown == Shown::Always,
        };
        let has_source = self.values.get("workflow_source").is_some_and(|it| !it.is_empty());
        let install = self.get("footer-install").filter(|_| has_source);
        let lines = [self.get("footer").unwrap_or(FOOTER)].into_iter().chain(install);
        footer.fixed.iter().map(String::as_str).chain(lines.filter(move |_| is_shown))
    }
}

impl Footer {
    /// A kind's own `footer` wins over that of `all`, and each `body-footer` holds.
    pub fn read(own: Option<Map>, all: Map, settings: &Settings) -> yaml::Result<Self> {
        let maps = || own.into_iter().chain([all]);
        let has_template =
            all.get("messages").and_then(|it| it.map().ok()?.get("footer")).is_some();
        let shown = match maps().find_map(|map| map.get("footer")) {
            Some(node) if node.unevaluated().is_none() => Shown::read(node)?,
            None if settings.has_defaults || has_template => Shown::Always,
            _ => Shown::Never,
        };
        let fixed = maps().filter_map(|map| map.get("body-footer"));
        // One that could not be evaluated has closed its map already.
        let fixed = fixed.filter(|node| node.unevaluated().is_none()).map(Node::word);
        Ok(Self { shown, fixed: fixed.collect::<yaml::Result<_>>()? })
    }
}

impl Shown {
    fn read(node: &Node) -> yaml::Result<Self> {
        match node.boolean() {
            Ok(is_shown) => Ok(if is_shown { Self::Always } else { Self::Never }),
            Err(_) => node.choice(&[
                ("always", Self::Always),
                ("none", Self::Never),
                ("if-body", Self::BelowText),
            ]),
        }
    }
}

fn values(settings: &Settings) -> HashMap<&'static str, String> {
    let server = Server::new(None);
    let site = server.site().trim_end_matches('/');
    let repo = settings.repository.as_ref().map(ToString::to_string).unwrap_or_default();
    // Outside Actions a run has no page, and the repository's stands in for it.
    let run = std::env::var("GITHUB_RUN_ID").map(|id| format!("/actions/runs/{id}"));
    let run_url = format!("{site}/{repo}{}", run.unwrap_or_default());
    let source = settings.read(|root| root.read("source", text)).ok().flatten().unwrap_or_default();
    let (path, version) = source.split_once('@').unwrap_or((&source, "HEAD"));
    let source_url = match Vec::from_iter(path.splitn(3, '/'))[..] {
        [owner, name, file] => format!("{site}/{owner}/{name}/blob/{version}/{file}"),
        _ => String::new(),
    };
    let search = format!("repo:{repo} \"pinhole-marks\" \"workflow={}\"", settings.id);
    let search = String::from_iter(form_urlencoded::byte_serialize(search.as_bytes()));
    HashMap::from([
        ("workflow_name", settings.name.clone()),
        ("agentic_workflow_url", run_url.clone()),
        ("run_url", run_url),
        ("workflow_source", source.clone()),
        ("workflow_source_url", source_url),
        ("history_link", format!(" · [history]({site}/search?type=issues&q={search})")),
    ])
}

fn of_event(event: &Value) -> HashMap<&'static str, String> {
    let has = |member: &str| event[member].is_object();
    let is_pull_request = has("pull_request") || event["issue"]["pull_request"].is_object();
    let (short, noun) = match () {
        () if is_pull_request => ("PR", "pull request"),
        () if has("issue") => ("issue", "issue"),
        () if has("discussion") => ("discussion", "discussion"),
        () => ("", "event"),
    };
    let items = ["issue", "pull_request", "discussion"];
    let number = items.iter().find_map(|item| event[item]["number"].as_u64());
    HashMap::from([
        ("triggering_number", number.map(|number| number.to_string()).unwrap_or_default()),
        ("triggering_type", short.into()),
        ("event_type", if has("comment") { format!("{noun} comment") } else { noun.into() }),
    ])
}
