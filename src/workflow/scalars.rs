//! Readers for the kinds of value that many keys have.

use std::fmt::Display;
use std::str::FromStr;

use serde_json::Value;

use super::yaml::{Node, Result};

const MAX_LINE_CHARS: usize = 500;

/// For Pinhole's own keys, which take no expressions. [`Node::boolean`] also accepts text.
pub fn boolean(node: &Node) -> Result<bool> {
    node.scalar().and_then(Value::as_bool).ok_or_else(|| node.error("expected true or false"))
}

/// Text that an agent or a terminal is shown as one line.
pub fn line(node: &Node) -> Result<String> {
    let text = node.text()?.trim();
    if text.contains(char::is_control) || text.chars().count() > MAX_LINE_CHARS {
        return Err(node.error(format!("expected one line of up to {MAX_LINE_CHARS} characters")));
    }
    Ok(text.to_owned())
}

/// The type's own error also explains a value that is not text at all, such as `cap: 64`.
pub fn parsed<T: FromStr<Err: Display>>(node: &Node) -> Result<T> {
    let number = node.scalar().filter(|value| value.is_number()).map(Value::to_string);
    let text = number.as_deref().map_or_else(|| node.text(), Ok)?;
    text.parse().map_err(|message| node.error(message))
}

pub fn parsed_list<T: FromStr<Err: Display>>(node: &Node) -> Result<Vec<T>> {
    node.list()?.iter().map(parsed).collect()
}

/// A list, or one item by itself.
pub fn words(node: &Node) -> Result<Vec<String>> {
    node.items().iter().map(Node::word).collect()
}

/// The items of a list, which may also be written as text.
pub fn names(node: &Node) -> Result<Vec<String>> {
    let of_item = |item: &Node| names_in(&item.word()?).map_err(|why| item.error(why));
    Ok(node.items().iter().map(of_item).collect::<Result<Vec<_>>>()?.concat())
}

/// An expression gives a list as JSON, or with commas or line breaks between its items. Any other
/// list in brackets is an error, since its pieces would match nothing and so block nothing.
pub fn names_in(text: &str) -> std::result::Result<Vec<String>, &'static str> {
    const MALFORMED: &str = r#"write this list as `["a", "b"]` or as `a, b`"#;
    let text = text.trim();
    if let Ok(items) = serde_json::from_str::<Vec<Value>>(text) {
        let name = |item| match item {
            Value::String(name) => Ok(name),
            Value::Number(number) => Ok(number.to_string()),
            _ => Err(MALFORMED),
        };
        return items.into_iter().map(name).collect();
    }
    // One name may be in brackets, as the label `[WIP]` is.
    let in_brackets = text.strip_prefix('[').and_then(|rest| rest.split(']').next());
    if in_brackets.is_some_and(|inside| inside.contains([',', '\n', '"', '\''])) {
        return Err(MALFORMED);
    }
    let items = text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty());
    Ok(items.map(str::to_owned).collect())
}

/// Whether the author meant to turn a tool off, although YAML may read the word as text.
pub fn means_off(node: &Node) -> bool {
    let words = ["false", "no", "off", "none", "disabled", "0"];
    node.word().is_ok_and(|word| words.contains(&word.trim().to_lowercase().as_str()))
}

/// The same value as JSON.
pub fn json(node: &Node) -> Result<Value> {
    if let Some(value) = node.scalar() {
        return Ok(value.clone());
    }
    if let Ok(items) = node.list() {
        return items.iter().map(json).collect();
    }
    members(node)?.into_iter().map(|(name, value)| Ok((name, json(value)?))).collect()
}

/// The members of a map whose keys the author chooses. A key that is not text is an error.
pub fn members(node: &Node) -> Result<Vec<(&str, &Node)>> {
    let map = node.map()?;
    if map.members().count() != map.entries().count() {
        return Err(node.error("a key here is not text; quote it"));
    }
    Ok(map.members().collect())
}

/// A name of the author's own that is safe in a file name, a label and a terminal.
pub fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub const NAME_RULE: &str = "a name is up to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit";
