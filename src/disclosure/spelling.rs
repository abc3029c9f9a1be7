//! Parses a schema in any of its three spellings: Pinhole's own with maps, the same with lists, or
//! a finite subset of JSON Schema.
//!
//! It guarantees that the result is bounded in size and depth, and that a keyword which it does not
//! understand is an error. It relies on [`json`] to have refused repeated keys.

use std::collections::HashSet;
use std::mem::discriminant;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::json::{self, MAX_INTEGER, excerpt};
use super::schema::Node;

const MAX_BYTES: usize = 4096;
const MAX_NODES: usize = 64;
const MAX_DEPTH: usize = 6;
const MAX_MEMBERS: usize = 16;
const MAX_LENGTH: i64 = 64;
const MAX_TEXT_BYTES: usize = 64;
const ON_ANY_NODE: [&str; 4] = ["type", "description", "title", "$schema"];

/// What is wrong with a schema, and where.
#[derive(Debug, thiserror::Error)]
#[error("schema{path}: {problem}")]
pub struct SchemaError {
    path: String,
    problem: String,
}

type Result<T> = std::result::Result<T, SchemaError>;

pub(super) fn parse(written: &Value) -> Result<Node> {
    let bytes = written.to_string().len();
    if bytes > MAX_BYTES {
        return wrong(format!("{bytes} bytes as compact JSON; at most {MAX_BYTES} are allowed"));
    }
    Reader { nodes: 0 }.node(written, 0)
}

fn wrong<T>(problem: impl Into<String>) -> Result<T> {
    Err(SchemaError { path: String::new(), problem: problem.into() })
}

struct Reader {
    nodes: usize,
}

impl Reader {
    fn node(&mut self, written: &Value, depth: usize) -> Result<Node> {
        self.nodes += 1;
        if self.nodes > MAX_NODES || depth > MAX_DEPTH {
            return wrong(format!("at most {MAX_NODES} nodes and {MAX_DEPTH} levels are allowed"));
        }
        let Some(keys) = written.as_object().map(Keys) else {
            return wrong(r#"expected an object, such as {"type":"boolean"}"#);
        };
        let declared = match keys.0.get("type") {
            None => None,
            Some(Value::String(name)) => Some(name.as_str()),
            Some(_) => return wrong(r#""type" must be one name; for alternatives use a union"#),
        };
        match declared {
            Some("const") => literals(std::slice::from_ref(keys.only("value")?), None),
            Some("enum") => literals(list(keys.only("values")?)?, None),
            _ if keys.has("const") => literals(std::slice::from_ref(keys.only("const")?), declared),
            _ if keys.has("enum") => literals(list(keys.only("enum")?)?, declared),
            Some("boolean") => keys.allow(&[]).map(|()| Node::Boolean),
            Some("string") => keys.allow(&[]).map(|()| Node::String),
            Some("integer") => integer(keys),
            Some("object") | None if keys.has("properties") => self.properties(keys, depth),
            Some("object") => self.named(keys.only("fields")?, "name", depth).map(Node::Object),
            Some("union") => self.named(keys.only("variants")?, "tag", depth).map(Node::Union),
            Some("tuple") => self.tuple(list(keys.only("items")?)?, depth),
            Some("array") | None if keys.has("prefixItems") => self.prefix_items(keys, depth),
            Some("array") => self.array(keys, depth),
            Some(other) => wrong(format!(
                "unknown type {}; use const, boolean, enum, integer, object, tuple, array or union",
                excerpt(other)
            )),
            None => wrong(r#""type" is missing"#),
        }
    }

    fn child(&mut self, step: &str, written: &Value, depth: usize) -> Result<Node> {
        self.node(written, depth + 1)
            .map_err(|error| SchemaError { path: format!("{step}{}", error.path), ..error })
    }

    /// Fields or variants: a map, or a list of `{label: …, "schema": …}`.
    fn named(&mut self, written: &Value, label: &str, depth: usize) -> Result<Vec<(String, Node)>> {
        let members: Option<Vec<(&str, &Value)>> = match written {
            Value::Object(map) => Some(map.iter().map(|(key, node)| (&**key, node)).collect()),
            Value::Array(entries) => entries
                .iter()
                .map(|entry| {
                    let entry = entry.as_object().filter(|entry| entry.len() == 2)?;
                    Some((entry.get(label)?.as_str()?, entry.get("schema")?))
                })
                .collect(),
            _ => None,
        };
        let Some(members) = members else {
            return wrong(format!(r#"expected a map, or a list of {{"{label}":…,"schema":…}}"#));
        };
        check_members(members.len())?;
        let mut named: Vec<(String, Node)> = Vec::new();
        for (name, node) in members {
            if !is_name(name) {
                return wrong(format!("{} must match [A-Za-z][A-Za-z0-9_]{{0,63}}", excerpt(name)));
            }
            if named.iter().any(|(earlier, _)| earlier == name) {
                return wrong(format!("{name:?} appears twice"));
            }
            named.push((name.to_owned(), self.child(&format!(".{name}"), node, depth)?));
        }
        Ok(named)
    }

    fn properties(&mut self, keys: Keys, depth: usize) -> Result<Node> {
        keys.allow(&["properties", "required", "additionalProperties"])?;
        let fields = self.named(keys.get("properties")?, "name", depth)?;
        if keys.0.get("additionalProperties").is_some_and(|more| more != false) {
            return wrong(r#""additionalProperties" must be false"#);
        }
        if let Some(required) = keys.0.get("required").map(list).transpose()? {
            let listed = |(name, _): &(String, Node)| required.iter().any(|entry| entry == name);
            if required.len() != fields.len() || !fields.iter().all(listed) {
                return wrong(r#""required" must list every property: no field is optional"#);
            }
        }
        Ok(Node::Object(fields))
    }

    fn tuple(&mut self, items: &[Value], depth: usize) -> Result<Node> {
        check_members(items.len())?;
        let nodes = items.iter().enumerate();
        let nodes = nodes.map(|(index, item)| self.child(&format!("[{index}]"), item, depth));
        nodes.collect::<Result<_>>().map(Node::Tuple)
    }

    fn prefix_items(&mut self, keys: Keys, depth: usize) -> Result<Node> {
        keys.allow(&["prefixItems", "items", "minItems", "maxItems"])?;
        let items = list(keys.get("prefixItems")?)?;
        if keys.0.get("items").is_some_and(|more| more != false) {
            return wrong(r#"beside "prefixItems", "items" must be false"#);
        }
        let mut bounds = ["minItems", "maxItems"].into_iter().filter_map(|key| keys.0.get(key));
        if bounds.any(|bound| json::integer(bound) != Some(items.len() as i64)) {
            return wrong(format!(r#""minItems" and "maxItems" must be {}"#, items.len()));
        }
        self.tuple(items, depth)
    }

    fn array(&mut self, keys: Keys, depth: usize) -> Result<Node> {
        let length = if keys.has("minItems") || keys.has("maxItems") {
            keys.allow(&["items", "minItems", "maxItems"])?;
            if keys.0.get("minItems").map(json::integer)
                != keys.0.get("maxItems").map(json::integer)
            {
                return wrong(r#""minItems" and "maxItems" must be equal: the length is fixed"#);
            }
            keys.integer("maxItems", 0..=MAX_LENGTH)?
        } else {
            keys.allow(&["items", "length"])?;
            keys.integer("length", 0..=MAX_LENGTH)?
        };
        let items = Box::new(self.child("[]", keys.get("items")?, depth)?);
        Ok(Node::Array { items, length: length as u32 })
    }
}

/// The members of one node.
#[derive(Clone, Copy)]
struct Keys<'a>(&'a Map<String, Value>);

impl<'a> Keys<'a> {
    fn has(self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    fn get(self, key: &str) -> Result<&'a Value> {
        self.0.get(key).map_or_else(|| wrong(format!("{key:?} is missing")), Ok)
    }

    fn only(self, key: &str) -> Result<&'a Value> {
        let value = self.get(key)?;
        self.allow(&[key]).map(|()| value)
    }

    fn allow(self, allowed: &[&str]) -> Result<()> {
        let known = |key: &str| allowed.contains(&key) || ON_ANY_NODE.contains(&key);
        match self.0.keys().find(|key| !known(key)) {
            Some(key) => wrong(format!("{} is not allowed here", excerpt(key))),
            None => Ok(()),
        }
    }

    fn integer(self, key: &str, range: RangeInclusive<i64>) -> Result<i64> {
        match json::integer(self.get(key)?) {
            Some(number) if range.contains(&number) => Ok(number),
            _ => wrong(format!(
                "{key:?} must be an integer from {} to {}",
                range.start(),
                range.end()
            )),
        }
    }
}

fn integer(keys: Keys) -> Result<Node> {
    keys.allow(&["minimum", "maximum"])?;
    let minimum = keys.integer("minimum", -MAX_INTEGER..=MAX_INTEGER)?;
    let maximum = keys.integer("maximum", minimum..=MAX_INTEGER)?;
    Ok(Node::Integer { minimum, maximum })
}

/// An enum. Its size needs no check of its own: 4096 values do not fit in 4096 bytes.
fn literals(written: &[Value], declared: Option<&str>) -> Result<Node> {
    let values = written.iter().map(literal).collect::<Result<Vec<_>>>()?;
    let Some(first) = values.first() else {
        return wrong("an enum needs at least one value");
    };
    if values.iter().any(|value| discriminant(value) != discriminant(first)) {
        return wrong("the values must all be of one JSON type");
    }
    if values.iter().collect::<HashSet<_>>().len() < values.len() {
        return wrong("the values must be distinct");
    }
    match (declared, first) {
        (None, _)
        | (Some("null"), Value::Null)
        | (Some("boolean"), Value::Bool(_))
        | (Some("integer" | "number"), Value::Number(_))
        | (Some("string"), Value::String(_)) => Ok(Node::Enum(values)),
        (Some(other), _) => wrong(format!("the values are not of type {}", excerpt(other))),
    }
}

fn literal(written: &Value) -> Result<Value> {
    let is_short_line =
        |text: &str| text.len() <= MAX_TEXT_BYTES && !text.bytes().any(|b| b.is_ascii_control());
    match (written, json::integer(written)) {
        (_, Some(number)) => Ok(number.into()),
        (Value::Null | Value::Bool(_), _) => Ok(written.clone()),
        (Value::String(text), _) if is_short_line(text) => Ok(written.clone()),
        _ => wrong(format!(
            "a value must be null, a Boolean, an integer within ±(2^53 - 1), \
             or a string of at most {MAX_TEXT_BYTES} bytes without control characters"
        )),
    }
}

fn list(written: &Value) -> Result<&[Value]> {
    written.as_array().map_or_else(|| wrong("expected a list"), |items| Ok(items.as_slice()))
}

fn check_members(count: usize) -> Result<()> {
    match count {
        1..=MAX_MEMBERS => Ok(()),
        _ => wrong(format!("{count} members; 1 to {MAX_MEMBERS} are allowed")),
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_TEXT_BYTES
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
