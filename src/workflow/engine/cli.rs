//! `engine` and `model`: which agent CLI is started, and how.

use std::collections::BTreeMap;

use super::keys::{ENGINE, ENGINE_MCP, HARNESS};
use super::provider::{BASE_URLS, Provider};
use super::tools::Tools;
use crate::values::Engine;
use crate::workflow::keys::Treatment;
use crate::workflow::scalars::words;
use crate::workflow::yaml::{Map, Node, Result};
use crate::workflow::{Settings, Unserved};

const STARTABLE: [Engine; 3] = [Engine::Copilot, Engine::Claude, Engine::Codex];

#[derive(Debug)]
pub struct Cli {
    pub engine: Engine,
    /// A name to look up on `PATH`, or a path.
    pub program: String,
    pub args: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub model: Option<String>,
    /// The host that the provider must be on, so that the prompt goes nowhere else.
    pub provider_host: Option<String>,
    /// Whether instructions in the workspace, such as `AGENTS.md`, are left unread.
    pub is_bare: bool,
    pub tools: Tools,
}

impl Cli {
    /// Gives nothing if the engine is closed.
    pub fn read(
        root: Map,
        settings: &Settings,
        is_sandboxed: bool,
        unserved: &mut Unserved,
    ) -> Result<Option<Self>> {
        let map = root.get("engine").and_then(|node| node.map().ok());
        let (key, id) = match map {
            Some(map) => ("engine.id", map.get("id")),
            None => ("engine", root.get("engine")),
        };
        if let Some(why) = id.and_then(Node::unevaluated) {
            unserved.close(key, why);
            return Ok(None);
        }
        let name = id.map(Node::word).transpose()?.unwrap_or_else(|| Engine::Copilot.to_string());
        let known = STARTABLE.into_iter().find(|engine| engine.name() == name);
        if known.is_none() {
            unserved.close(key, &format!("Pinhole starts copilot, claude and codex, not `{name}`"));
        }
        let engine = known.unwrap_or(Engine::Copilot);
        let mut cli = Self {
            engine,
            program: name,
            args: Vec::new(),
            variables: settings.variables(unserved).into_iter().collect(),
            model: None,
            provider_host: None,
            is_bare: false,
            tools: Tools::read(root, engine, is_sandboxed, unserved)?,
        };
        for (name, _) in cli.variables.extract_if(.., |name, _| BASE_URLS.contains(&&**name)) {
            unserved.ignore(&format!("env.{name}"), "a provider is named under `engine.env`");
        }
        let mut is_open = known.is_some();
        let nested = map.and_then(|map| Some(("engine.model", map.get("model")?)));
        if let Some((key, node)) = nested.or(root.get("model").map(|node| ("model", node))) {
            is_open &= cli.read_model(key, node, unserved)?;
        }
        if let Some(map) = map {
            is_open &= unserved.sort("engine", map, &ENGINE) && cli.read_map(map, unserved)?;
            is_open &= sort_inner_maps(map, unserved);
        }
        if is_open {
            let provider = Provider::read(root, unserved)?;
            is_open = provider != Provider::Unknown;
            cli.provider_host = provider.host();
        }
        let is_excluded = settings.exclusions(unserved);
        cli.variables.retain(|name, _| !is_excluded(name));
        Ok(is_open.then_some(cli))
    }

    pub(super) fn describe(&self) -> [String; 2] {
        let model = self.model.as_ref().map(|model| format!(", with the model {model}"));
        [format!("Engine: {}{}", self.engine, model.unwrap_or_default()), self.tools.describe()]
            .map(|line| crate::terminal::clean_line(&line))
    }

    /// gh-aw writes a model as `provider/name?options`. Only `copilot/` is gh-aw's alone: other
    /// prefixes are part of the name at some providers.
    fn read_model(&mut self, key: &str, node: &Node, unserved: &mut Unserved) -> Result<bool> {
        if let Some(why) = node.unevaluated() {
            unserved.close(key, &format!("{why}, which closes engine"));
            return Ok(false);
        }
        let written = node.word()?;
        let (name, options) = written.split_once('?').unwrap_or((&written, ""));
        if !options.is_empty() {
            unserved.ignore(&format!("{key}.{options}"), "the engine's own settings hold");
        }
        let name = name.strip_prefix("copilot/").unwrap_or(name);
        self.model = (!["", "auto"].contains(&name)).then(|| name.to_owned());
        Ok(true)
    }

    /// Returns whether the engine stays open.
    fn read_map(&mut self, map: Map, unserved: &mut Unserved) -> Result<bool> {
        self.program = map.read("command", Node::word)?.unwrap_or_else(|| self.engine.to_string());
        self.args = map.read("args", words)?.unwrap_or_default();
        self.is_bare = map.get("bare").is_some_and(|node| !node.is_false());
        let variables = map.read("env", Node::map)?.into_iter().flat_map(Map::entries);
        for (name, node) in variables.filter(|(name, _)| !BASE_URLS.contains(&&**name)) {
            self.read_variable(name, node, unserved)?;
        }
        let mut is_open = true;
        if map.get("copilot-sdk").is_some_and(|node| !node.is_false()) {
            unserved
                .close("engine.copilot-sdk", "Pinhole starts only the CLI, which closes engine");
            is_open = false;
        }
        let key = "engine.permission-mode";
        match map.read("permission-mode", Node::word)?.as_deref() {
            None | Some("dontAsk") => {}
            Some("default" | "auto" | "acceptEdits" | "bypassPermissions") => {
                unserved.ignore(key, "only `tools` says what the engine may do");
            }
            Some(_) => {
                unserved.close(key, "Pinhole has no such mode, which closes engine");
                is_open = false;
            }
        }
        Ok(is_open)
    }

    fn read_variable(&mut self, name: String, node: &Node, unserved: &mut Unserved) -> Result<()> {
        let (key, value) = (format!("engine.env.{name}"), node.word().unwrap_or_default());
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(node.error("a variable needs a name without `=`, and can hold no NUL"));
        }
        // An expression that names a secret is never evaluated here.
        if node.unevaluated().is_none() {
            self.variables.insert(name, value);
        } else {
            self.variables.remove(&name);
            unserved.close(&key, "the agent is given no secret, nor what cannot be evaluated");
        }
        Ok(())
    }
}

/// Lists the keys that a command makes idle. Returns false if one is unknown, since that may be a
/// limit on spending, as `max-turns` is.
pub fn sort_for_command(root: Map, unserved: &mut Unserved) -> Result<bool> {
    if root.get("model").is_some() {
        unserved.ignore("model", "CMD chooses its own");
    }
    let Some(map) = root.get("engine").and_then(|node| node.map().ok()) else { return Ok(true) };
    let mut is_open = true;
    for (name, node) in map.entries() {
        let key = format!("engine.{name}");
        match ENGINE.keys().find(|known| known.name == name) {
            None => {
                unserved.close(&key, "Pinhole does not know it, which closes the model");
                is_open = false;
            }
            Some(_) if name == "mcp" && node.map().is_ok() => {
                is_open &= unserved.open(&key, node, &ENGINE_MCP)?.is_some()
            }
            Some(_) if name == "id" || name == "max-turns" => {}
            Some(known) if known.treatment == Treatment::Unrelated => {}
            Some(_) if name == "harness" && node.map().is_ok() => {
                is_open &= unserved.open(&key, node, &HARNESS)?.is_some();
            }
            Some(_) => unserved.ignore(&key, "CMD runs in the engine's place"),
        }
    }
    Ok(is_open)
}

fn sort_inner_maps(engine: Map, unserved: &mut Unserved) -> bool {
    let mut is_open = true;
    for (name, section) in [("mcp", &ENGINE_MCP), ("harness", &HARNESS)] {
        match engine.get(name).map(Node::map) {
            None => {}
            Some(Ok(map)) => is_open &= unserved.sort(section.path, map, section),
            Some(Err(_)) => {
                unserved.close(section.path, "only a map is understood, which closes engine");
                is_open = false;
            }
        }
    }
    is_open
}
