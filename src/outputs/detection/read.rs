//! Reads `safe-outputs.threat-detection`.

use std::time::Duration;

use jiff::SignedDuration;

use super::Detector;
use super::keys::{DETECTION, ENGINE};
use crate::outputs::reading::{is_empty_text, sort_inner, text};
use crate::values::Engine;
use crate::workflow::engine::{Cli, Provider};
use crate::workflow::yaml::{Map, Node, Result};
use crate::workflow::{Settings, Unserved};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_RETRIES: u64 = 100;

/// What a workflow asks for.
pub enum Choice {
    Off,
    On(Detector),
    /// It cannot be done as asked, so no output may be offered.
    Closed,
}

impl Choice {
    /// `all` is the whole of `safe-outputs`.
    pub fn read(root: Map, all: Map, settings: &Settings, unserved: &mut Unserved) -> Result<Self> {
        let own = match all.get("threat-detection") {
            None if settings.has_defaults => None,
            None => return Ok(Self::Off),
            Some(node) if node.unevaluated().is_some() => return Ok(Self::Closed),
            Some(node) => match node.map() {
                Ok(own) => Some(own),
                Err(_) if node.boolean()? => None,
                Err(_) => return Ok(Self::Off),
            },
        };
        let get = |key| own.and_then(|own| own.get(key));
        let engine_map = get("engine").and_then(|node| node.map().ok());
        let mut is_open = sort_inner("safe-outputs", all, &[&DETECTION], unserved);
        is_open &= engine_map.is_none_or(|map| unserved.sort(ENGINE.path, map, &ENGINE));
        if !is_open {
            return Ok(Self::Closed);
        }
        let is_enabled = get("enabled").map_or(Ok(true), Node::boolean)?;
        if !is_enabled || get("engine").is_some_and(Node::is_false) {
            return Ok(Self::Off);
        }
        if get("continue-on-error").map_or(Ok(false), Node::boolean)? {
            let key = format!("{}.continue-on-error", DETECTION.path);
            unserved.ignore(&key, "without a clear verdict nothing is posted");
        }
        let mut close = |key: &str, why: &str| {
            let why = format!("{why}, which closes safe-outputs");
            unserved.close(&format!("{}{key}", DETECTION.path), &why);
            Ok(Self::Closed)
        };
        if get("max-ai-credits").is_some_and(|node| !is_number(node, -1)) {
            return close(".max-ai-credits", "Pinhole knows no model's prices");
        }
        let policy = root.get("models").and_then(|node| node.map().ok());
        if policy.is_some_and(|map| map.get("allowed").or(map.get("blocked")).is_some()) {
            return close("", "its model is not checked against `models`");
        }

        // Whoever reads the workflow's engine for the agent lists its keys.
        let agent = Cli::read(root, settings, true, &mut Unserved::default())?;
        let id = engine_map.map_or(get("engine"), |map| map.get("id")).map(text).transpose()?;
        let Some(engine) = id.map_or(agent.as_ref().map(|cli| cli.engine), |id| known(&id)) else {
            return close(".engine", "it needs to be copilot, claude or codex");
        };
        // The workflow's provider holds even if its engine is closed, as it may be beside a CMD.
        let provider = match &agent {
            Some(cli) if cli.engine != engine => Provider::Any,
            _ => Provider::read(root, &mut Unserved::default())?,
        };
        if provider == Provider::Unknown {
            return close(".engine", "the workflow's provider is unknown");
        }
        let inherited = agent.filter(|cli| cli.engine == engine).and_then(|cli| cli.model);
        // A name such as `sonnet` means something to Claude Code, and nothing to a provider.
        let inherited = inherited.filter(|it| engine != Engine::Claude || it.contains('-'));
        let model = engine_map.and_then(|map| map.get("model")).or(get("model"));
        let retries = get("retries").filter(|node| !is_number(node, 0));
        Ok(Self::On(Detector {
            engine,
            model: model.map(text).transpose()?.or(inherited),
            provider_host: provider.host(),
            advice: get("prompt").filter(|it| !is_empty_text(it)).map(text).transpose()?,
            timeout: get("engine-timeout").map_or(Ok(Some(DEFAULT_TIMEOUT)), timeout)?,
            retries: retries.map_or(Ok(0), |node| node.number(MAX_RETRIES))?,
        }))
    }
}

fn known(id: &str) -> Option<Engine> {
    [Engine::Copilot, Engine::Claude, Engine::Codex].into_iter().find(|engine| engine.name() == id)
}

/// An expression may have left the number as text.
fn is_number(node: &Node, number: i64) -> bool {
    node.word().is_ok_and(|text| text.parse() == Ok(number))
}

/// gh-aw writes 0 for no limit.
fn timeout(node: &Node) -> Result<Option<Duration>> {
    if is_number(node, 0) {
        return Ok(None);
    }
    let time = node.text().ok().and_then(|text| text.parse::<SignedDuration>().ok());
    let time = time.and_then(|time| Duration::try_from(time).ok());
    let time = time.ok_or_else(|| node.error("expected a time such as `90s` or `10m`, or 0"))?;
    Ok((!time.is_zero()).then_some(time))
}
