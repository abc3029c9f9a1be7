//! Strict JSON parsing.
//!
//! It guarantees that a document has only one reading: a repeated key is an error, where most
//! parsers keep the last. It relies on `serde_json` for the syntax, and for a limit on nesting.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// The largest integer that every JSON parser reads exactly.
pub const MAX_INTEGER: i64 = (1 << 53) - 1;

/// `serde_json` takes an object with such a key for the JSON in that key's string. Whatever read
/// the document again, from a log or in a library, would then see another value or an error.
const RESERVED_KEY_PREFIX: &str = "$serde_json::private::";

/// Reads exactly one value.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).map(|Parsed::<true>(value)| value)
}

/// As [`parse`], but the last of two equal keys counts. It is only for wording a refusal.
pub fn parse_keeping_last(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).map(|Parsed::<false>(value)| value)
}

/// The integer that `value` denotes, however it is spelt: `3`, `3.0` and `30e-1` are one number.
pub fn integer(value: &Value) -> Option<i64> {
    let number = value.as_f64()?;
    (number.fract() == 0.0 && number.abs() <= MAX_INTEGER as f64).then_some(number as i64)
}

/// A caller's text, quoted and shortened for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(64) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

struct Parsed<const UNIQUE_KEYS: bool>(Value);

impl<'de, const UNIQUE_KEYS: bool> Deserialize<'de> for Parsed<UNIQUE_KEYS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Parser::<UNIQUE_KEYS>).map(Self)
    }
}

struct Parser<const UNIQUE_KEYS: bool>;

impl<'de, const UNIQUE_KEYS: bool> Visitor<'de> for Parser<UNIQUE_KEYS> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Parsed::<UNIQUE_KEYS>(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if key.starts_with(RESERVED_KEY_PREFIX) {
                return Err(A::Error::custom(format!("reserved key {}", excerpt(&key))));
            }
            if UNIQUE_KEYS && members.contains_key(&key) {
                return Err(A::Error::custom(format!("repeated key {}", excerpt(&key))));
            }
            members.insert(key, access.next_value::<Parsed<UNIQUE_KEYS>>()?.0);
        }
        Ok(Value::Object(members))
    }
}
