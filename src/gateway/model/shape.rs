//! The terms in which the allowlists are written, and the code that applies them.
//!
//! What comes out holds only members that a list names, each in the shape that the list gives it.
//! This relies on each list to give a member the narrowest shape that fits it.

use std::fmt;

use serde_json::{Map, Value};

use super::allowlist;

/// The members that an object may keep. Any other is left out, so a client that is newer than the
/// allowlist loses a feature and keeps working.
pub type Members = &'static [(&'static str, Shape)];

/// What may stand at one place in a request. `null` may stand anywhere.
pub enum Shape {
    /// A string, number or Boolean that the provider never treats as a link or a stored object.
    Scalar,
    /// Any JSON that only the model reads.
    Opaque,
    /// A JSON Schema that refers to nothing but itself.
    Schema,
    /// A `data:` URL.
    Inline,
    /// One of these strings.
    Word(&'static [&'static str]),
    /// This string, and neither `null` nor left out: the provider's default is another.
    Required(&'static str),
    /// A member that gets the request refused, since leaving it out would change what the request
    /// means. The values `false` and `[]` ask for nothing, and are left out.
    Refused,
    List(&'static Shape),
    /// A string, or else a value of this shape.
    TextOr(&'static Shape),
    Object(Members),
    /// An object whose `type` is one of these. Without a `type` it is read as the first.
    Typed(&'static [(&'static str, Members)]),
}

/// Where a request leaves the allowlist. It is spelt with the allowlist's names, never the
/// request's, so it may be logged.
#[derive(Debug, Default, PartialEq)]
pub struct Place {
    /// The members that lead there, such as `tools.type`.
    pub path: String,
    /// The `type` that was found there, if it is one that a provider documents.
    pub found: Option<&'static str>,
}

impl Shape {
    /// Builds a new value from the allowed parts of `value`.
    pub fn keep(&self, value: Value) -> Result<Value, Place> {
        let allowed = match (self, value) {
            (_, Value::Null) => Some(Value::Null),
            (Self::Scalar, value) => (!value.is_array() && !value.is_object()).then_some(value),
            (Self::Opaque, value) => Some(value),
            (Self::Schema, value) => is_self_contained(&value).then_some(value),
            (Self::Inline, Value::String(url)) => url.starts_with("data:").then(|| url.into()),
            (Self::Word(words), Value::String(word)) => {
                words.contains(&&*word).then(|| word.into())
            }
            (Self::Required(word), value) => (value == *word).then_some(value),
            (Self::List(shape), Value::Array(items)) => {
                Some(items.into_iter().map(|item| shape.keep(item)).collect::<Result<_, _>>()?)
            }
            (Self::TextOr(_), text @ Value::String(_)) => Some(text),
            (Self::TextOr(shape), value) => Some(shape.keep(value)?),
            (Self::Object(members), Value::Object(object)) => Some(keep(members, object)?.into()),
            (Self::Typed(kinds), Value::Object(mut object)) => {
                let given = object.shift_remove("type").filter(|given| !given.is_null());
                let kind = kinds.iter().find(|(name, _)| given.as_ref().is_none_or(|g| g == name));
                let (_, members) = kind.ok_or_else(|| Place::of_type(given.as_ref()))?;
                let tag = given.map(|given| ("type".to_owned(), given));
                Some(tag.into_iter().chain(keep(members, object)?).collect())
            }
            _ => None,
        };
        allowed.ok_or_else(Place::default)
    }
}

pub fn keep(members: Members, object: Map<String, Value>) -> Result<Map<String, Value>, Place> {
    let mut kept = Map::new();
    for (key, value) in object {
        match members.iter().find(|(name, _)| *name == key) {
            None => {}
            Some((_, Shape::Refused)) if is_nothing(&value) => {}
            Some((name, shape)) => {
                kept.insert(key, shape.keep(value).map_err(|place| place.within(name))?);
            }
        }
    }
    let is_missing = |name: &str| kept.get(name).is_none_or(Value::is_null);
    match members
        .iter()
        .find(|(name, shape)| matches!(shape, Shape::Required(_)) && is_missing(name))
    {
        Some((name, _)) => Err(Place::default().within(name)),
        None => Ok(kept),
    }
}

fn is_nothing(value: &Value) -> bool {
    value.is_null() || value == false || value.as_array().is_some_and(Vec::is_empty)
}

/// A server that compiles a schema to a grammar may fetch what it refers to.
fn is_self_contained(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().all(is_self_contained),
        Value::Object(members) => members.iter().all(|(key, value)| match (&**key, value) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(to)) => to.starts_with('#'),
            _ => is_self_contained(value),
        }),
        _ => true,
    }
}

impl Place {
    fn of_type(given: Option<&Value>) -> Self {
        let found = given.and_then(Value::as_str).and_then(allowlist::documented);
        Self { path: "type".into(), found }
    }

    fn within(self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { path: format!("{name}{dot}{}", self.path), ..self }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.found {
            Some(name) => write!(f, "the type `{name}` at `{}`", self.path),
            None => write!(f, "this `{}`", self.path),
        }
    }
}
