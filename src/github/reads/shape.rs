//! Makes a result from GitHub's items: only the members that their shape lists, of bounded length.

use serde_json::{Map, Value};

use super::Reading;
use crate::toolsets::Shape;

/// The members that hold prose or code.
const LONG: [&str; 7] = ["body", "patch", "message", "description", "summary", "help", "text"];
/// The limit on all of those in one result together. It is also the longest body that GitHub accepts.
const MAX_LONG_CHARS: usize = 65536;

impl Reading<'_> {
    /// Adds the items to `result`. They come last, since agents cut a long result short.
    pub(super) fn listing(
        &self,
        mut result: Value,
        name: &str,
        items: &[Value],
        shape: &Shape,
    ) -> Value {
        if self.withheld > 0 {
            result["filtered"] = self.withheld_note(&self.withheld.to_string()).into();
        }
        result[name] = shaped(&items.into(), shape);
        result
    }
}

/// `value` is an item, or a list of them.
pub fn shaped(value: &Value, shape: &Shape) -> Value {
    let mut kept = keep(value, &shape.fields.split_whitespace().collect::<Vec<_>>());
    shorten(&mut kept);
    kept
}

/// The members at the dotted `paths`, in their order. An empty list is left out.
fn keep(value: &Value, paths: &[&str]) -> Value {
    let members = match value {
        Value::Array(items) => return items.iter().map(|item| keep(item, paths)).collect(),
        Value::Object(members) => members,
        scalar => return scalar.clone(),
    };
    let mut kept = Map::new();
    for name in paths.iter().filter_map(|path| path.split('.').next()) {
        let Some(member) = members.get(name).filter(|_| !kept.contains_key(name)) else { continue };
        if member.as_array().is_none_or(|items| !items.is_empty()) {
            let inner = paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('.'));
            kept.insert(name.to_owned(), keep(member, &inner.collect::<Vec<_>>()));
        }
    }
    kept.into()
}

/// Cuts the longest texts, and no others, until all fit. Each gets a member that says so.
fn shorten(result: &mut Value) {
    let mut lengths = Vec::new();
    each_long_text(result, &mut |text| {
        lengths.push(text.chars().count());
        false
    });
    let mut by_length: Vec<&mut usize> = lengths.iter_mut().collect();
    by_length.sort();
    let (mut room, count) = (MAX_LONG_CHARS, by_length.len());
    for (done, length) in by_length.into_iter().enumerate() {
        *length = (*length).min(room / (count - done));
        room -= *length;
    }
    let mut lengths = lengths.into_iter();
    each_long_text(result, &mut |text| {
        let end = text.char_indices().nth(lengths.next().unwrap_or_default());
        end.map(|(end, _)| text.truncate(end)).is_some()
    });
}

/// `cut` returns whether it shortened the text.
fn each_long_text(value: &mut Value, cut: &mut impl FnMut(&mut String) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_long_text(item, cut)),
        Value::Object(members) => {
            for name in LONG {
                if let Some(Value::String(text)) = members.get_mut(name)
                    && cut(text)
                {
                    members.insert(format!("{name}_truncated"), true.into());
                }
            }
            members.values_mut().for_each(|member| each_long_text(member, cut));
        }
        _ => {}
    }
}
