//! Limits on the primary agent's time and spending. They hold for a command as for the engine.

use std::time::Duration;

use super::keys::MODELS;
use crate::workflow::Unserved;
use crate::workflow::yaml::{Map, Node, Result};

const DEFAULT_MINUTES: u64 = 20;
const DEFAULT_TURNS: u64 = 500;
/// Far past any job's life, and small enough to add to a clock.
const MOST_MINUTES: f64 = 1e6;
/// Each of these counts money, or tokens weighted by their price.
const PRICED: [&str; 4] = [
    "max-ai-credits",
    "max-daily-ai-credits",
    "max-effective-tokens",
    "max-daily-effective-tokens",
];

#[derive(Debug, Default)]
pub struct RunLimits {
    /// From the agent's start, the time for which it is frozen included.
    pub time: Option<Duration>,
    /// Requests to the model's provider.
    pub turns: Option<u64>,
    pub memory_bytes: Option<u64>,
    /// False if the workflow limits its spending in a way that Pinhole cannot enforce.
    pub has_model: bool,
    /// False if the limit on time cannot be evaluated, so that no agent may start.
    pub is_time_known: bool,
    /// The limits that gh-aw would set for absent keys, and that do not hold in this run.
    pub absent_defaults: Vec<String>,
}

impl RunLimits {
    pub(super) fn read(root: Map, has_defaults: bool, unserved: &mut Unserved) -> Result<Self> {
        let mut limits = Self { has_model: true, is_time_known: true, ..Self::default() };
        limits.read_time(root, unserved)?;
        limits.read_turns(root, unserved)?;
        if has_defaults {
            limits.time.get_or_insert(Duration::from_secs(DEFAULT_MINUTES * 60));
            limits.turns.get_or_insert(DEFAULT_TURNS);
        }
        limits.read_spending(root, unserved)?;
        // A file without these keys was written for Pinhole alone, and its author expects no defaults.
        if has_defaults || ["on", "engine"].iter().any(|key| root.get(key).is_some()) {
            limits.note_absent_defaults(root);
        }
        Ok(limits)
    }

    pub(super) fn describe(&self) -> Option<String> {
        let time = self.time.map(|time| format!("{} minutes", time.as_secs_f64() / 60.0));
        let turns = self.turns.filter(|_| self.has_model).map(|n| format!("{n} model requests"));
        let memory = self.memory_bytes.map(|n| format!("{} of memory", indicatif::BinaryBytes(n)));
        let all = Vec::from_iter([time, turns, memory].into_iter().flatten());
        (!all.is_empty()).then(|| format!("At most {}", all.join(", ")))
    }

    fn read_time(&mut self, root: Map, unserved: &mut Unserved) -> Result<()> {
        for key in ["timeout-minutes", "timeout_minutes"] {
            let Some(node) = root.get(key) else { continue };
            if let Some(why) = node.unevaluated() {
                unserved.close(key, &format!("{why}, so no agent starts"));
                self.is_time_known = false;
                continue;
            }
            let minutes = node.word()?.parse().ok().filter(|n| *n > 0.0 && *n <= MOST_MINUTES);
            let minutes: f64 = minutes.ok_or_else(|| {
                node.error(format!("expected a number of minutes above 0, up to {MOST_MINUTES}"))
            })?;
            self.time =
                self.time.into_iter().chain([Duration::from_secs_f64(minutes * 60.0)]).min();
        }
        Ok(())
    }

    fn read_turns(&mut self, root: Map, unserved: &mut Unserved) -> Result<()> {
        let nested = root.get("engine").and_then(|engine| engine.map().ok()?.get("max-turns"));
        let written = [
            ("max-turns", root.get("max-turns")),
            ("max-runs", root.get("max-runs")),
            ("engine.max-turns", nested),
        ];
        for (key, node) in written {
            let turns = self.count(key, node, unserved)?;
            self.turns = self.turns.into_iter().chain(turns).min();
        }
        Ok(())
    }

    fn read_spending(&mut self, root: Map, unserved: &mut Unserved) -> Result<()> {
        for key in PRICED {
            if root.get(key).is_some_and(|node| !is_switched_off(node)) {
                self.close_model(key, "Pinhole knows no model's prices", unserved);
            }
        }
        // Misses cannot outnumber requests. Counting them would show the agent the provider's cache.
        let key = "max-turn-cache-misses";
        let misses = self.count(key, root.get(key), unserved)?;
        if misses.is_some_and(|misses| self.turns.is_none_or(|turns| misses < turns)) {
            self.close_model(key, "it is below `max-turns`, and misses are not counted", unserved);
        }
        if let Some(why) = root.get("models").and_then(Node::unevaluated) {
            self.close_model("models", why, unserved);
        } else if let Some(models) = root.get("models") {
            self.has_model &= unserved.open("models", models, &MODELS)?.is_some();
        }
        Ok(())
    }

    fn count(
        &mut self,
        key: &str,
        node: Option<&Node>,
        unserved: &mut Unserved,
    ) -> Result<Option<u64>> {
        if let Some(why) = node.and_then(Node::unevaluated) {
            self.close_model(key, why, unserved);
            return Ok(None);
        }
        node.map(|node| node.number(u32::MAX.into())).transpose()
    }

    fn close_model(&mut self, key: &str, why: &str, unserved: &mut Unserved) {
        unserved.close(key, &format!("{why}, which closes the model"));
        self.has_model = false;
    }

    fn note_absent_defaults(&mut self, root: Map) {
        let lacks = |key| self.has_model && root.get(key).is_none();
        let defaults = [
            (self.time.is_none(), format!("timeout-minutes: {DEFAULT_MINUTES}")),
            (self.has_model && self.turns.is_none(), format!("max-turns: {DEFAULT_TURNS}")),
            (lacks("max-ai-credits"), "max-ai-credits: 1000".into()),
            (lacks("max-turn-cache-misses"), "max-turn-cache-misses: 5".into()),
        ];
        let absent = defaults.into_iter().filter_map(|(is_absent, text)| is_absent.then_some(text));
        self.absent_defaults = absent.collect();
    }
}

/// gh-aw reads a negative number as no limit. The daily limit may have its number under `value`.
fn is_switched_off(node: &Node) -> bool {
    let value = node.map().ok().and_then(|map| map.get("value")).unwrap_or(node);
    value.word().is_ok_and(|text| text.parse().is_ok_and(|number: i64| number < 0))
}
