//! What a kind of output reads its settings from.

use serde_json::Value;

use crate::workflow::yaml::{self, Map, Node};
use crate::workflow::{Settings, Unserved};

pub struct Reading<'a> {
    /// The kind's own map, whose keys are all known and evaluated.
    pub own: Map<'a>,
    /// The whole of `safe-outputs`.
    pub all: Map<'a>,
    /// The dotted path of `own`.
    pub path: String,
    /// Its `max`, or the kind's default.
    pub max: usize,
    pub settings: &'a Settings,
    pub unserved: &'a mut Unserved,
}

impl Reading<'_> {
    /// Lists `key`, which is below the kind's own path, as closed.
    pub fn close(&mut self, key: &str, reason: &str) {
        self.unserved.close(&format!("{}.{key}", self.path), reason);
    }
}

/// A Boolean, which an expression may have left as text.
pub fn flag(node: &Node) -> yaml::Result<bool> {
    let value = node.scalar().unwrap_or(&Value::Null);
    let flag = value.as_bool().or_else(|| value.as_str()?.parse().ok());
    flag.ok_or_else(|| node.error("expected true or false"))
}

/// A whole number, which may be 0.
pub fn count(node: &Node) -> yaml::Result<usize> {
    let is_zero = node.scalar().is_some_and(|value| *value == 0 || value == "0");
    if is_zero { Ok(0) } else { Ok(node.number(1 << 20)? as usize) }
}

pub fn text(node: &Node) -> yaml::Result<String> {
    node.text().map(str::to_owned)
}

/// A list of texts. An expression may have left it as one text: JSON, or items between commas.
pub fn texts(node: &Node) -> yaml::Result<Vec<String>> {
    let split = |all: &str| {
        all.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
    };
    match node.list() {
        Ok(items) => items.iter().map(text).collect(),
        Err(_) if node.scalar().is_some_and(|it| it.is_null() || it == "") => Ok(Vec::new()),
        Err(_) => text(node).map(|all| serde_json::from_str(&all).unwrap_or_else(|_| split(&all))),
    }
}
