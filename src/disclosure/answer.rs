//! The validator, which turns an enclave's output into an answer, and the reply that carries one.
//!
//! It guarantees that an answer is one of its schema's values, in one fixed spelling, so spacing,
//! the order of fields and the form of a number carry nothing. It relies on [`json`] to parse the
//! output.

use std::fmt;

use serde_json::{Value, json};

use super::json;
use super::schema::{Node, Schema};

/// A value of a schema, written afresh from that schema. Only the validator makes one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Answer(Value);

/// Why an output is no answer. The text comes from the schema, never from the output.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("the output is longer than max-output-bytes")]
    TooLong,
    #[error("the output is not exactly one JSON value in UTF-8 without repeated keys")]
    NotJson,
    #[error("the answer{path} is not {expected}")]
    Mismatch { path: String, expected: String },
}

/// All that a caller is told.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reply {
    Ok(Answer),
    Error,
}

impl Schema {
    /// Validates what an enclave wrote.
    pub fn validate(&self, output: &[u8], max_bytes: usize) -> Result<Answer, Rejection> {
        if output.len() > max_bytes {
            return Err(Rejection::TooLong);
        }
        self.validate_value(&json::parse(output).map_err(|_| Rejection::NotJson)?)
    }

    pub fn validate_value(&self, value: &Value) -> Result<Answer, Rejection> {
        self.root.rewrite(value).map(Answer)
    }

    /// The answer in a reply that another process printed, validated again.
    pub fn validate_reply(&self, printed: &[u8]) -> Option<Answer> {
        let reply = json::parse(printed).ok()?;
        let reply = reply.as_object().filter(|members| members.len() == 2)?;
        let result = reply.get("result").filter(|_| reply.get("status") == Some(&json!("ok")))?;
        self.validate_value(result).ok()
    }
}

impl Node {
    /// Checks `value` against this node, and builds a new value with the same meaning.
    fn rewrite(&self, value: &Value) -> Result<Value, Rejection> {
        let mismatch = || Rejection::Mismatch { path: String::new(), expected: self.expected() };
        let members = |count| value.as_object().filter(|m| m.len() == count).ok_or_else(mismatch);
        let elements = |count| value.as_array().filter(|e| e.len() == count).ok_or_else(mismatch);
        match self {
            Self::Boolean => value.as_bool().map(Value::from).ok_or_else(mismatch),
            Self::String => value.as_str().map(Value::from).ok_or_else(mismatch),
            Self::Enum(values) => {
                let number = json::integer(value).map(Value::from);
                let value = number.as_ref().unwrap_or(value);
                values.iter().find(|&listed| listed == value).cloned().ok_or_else(mismatch)
            }
            Self::Integer { minimum, maximum } => json::integer(value)
                .filter(|number| (minimum..=maximum).contains(&number))
                .map(Value::from)
                .ok_or_else(mismatch),
            Self::Object(fields) => {
                let members = members(fields.len())?;
                let field = |(name, node): &(String, Node)| {
                    let member = members.get(name).ok_or_else(mismatch)?;
                    Ok((name.clone(), node.rewrite_at(format_args!(".{name}"), member)?))
                };
                fields.iter().map(field).collect()
            }
            Self::Tuple(items) => rewrite_each(items.iter(), elements(items.len())?),
            Self::Array { items, length } => {
                rewrite_each(std::iter::repeat(&**items), elements(*length as usize)?)
            }
            Self::Union(variants) => {
                let members = members(2)?;
                let given = members.get("tag").and_then(Value::as_str);
                let variant = variants.iter().find(|(tag, _)| Some(tag.as_str()) == given);
                let ((tag, node), inner) =
                    variant.zip(members.get("value")).ok_or_else(mismatch)?;
                Ok(json!({"tag": tag, "value": node.rewrite_at(format_args!(".value"), inner)?}))
            }
        }
    }

    fn rewrite_at(&self, step: fmt::Arguments, value: &Value) -> Result<Value, Rejection> {
        self.rewrite(value).map_err(|mut rejection| {
            if let Rejection::Mismatch { path, .. } = &mut rejection {
                path.insert_str(0, &step.to_string());
            }
            rejection
        })
    }

    fn expected(&self) -> String {
        let names =
            |named: &[(String, Node)]| Value::from_iter(named.iter().map(|(name, _)| &**name));
        match self {
            Self::Boolean => "true or false".into(),
            Self::String => "a string".into(),
            Self::Enum(values) => format!("one of {}", json!(values)),
            Self::Integer { minimum, maximum } => format!("an integer from {minimum} to {maximum}"),
            Self::Object(fields) => format!("an object with exactly the fields {}", names(fields)),
            Self::Tuple(items) => format!("an array of {}", items.len()),
            Self::Array { length, .. } => format!("an array of {length}"),
            Self::Union(variants) => {
                format!(r#"{{"tag":…,"value":…}} with a tag of {}"#, names(variants))
            }
        }
    }
}

fn rewrite_each<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    values: &[Value],
) -> Result<Value, Rejection> {
    let pairs = nodes.zip(values).enumerate();
    pairs.map(|(index, (node, value))| node.rewrite_at(format_args!("[{index}]"), value)).collect()
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        matches!(self, Self::Ok(_))
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Ok(Answer(result)) => json!({"status": "ok", "result": result}),
            Self::Error => json!({"status": "error"}),
        }
    }
}

impl From<Option<Answer>> for Reply {
    fn from(answer: Option<Answer>) -> Self {
        answer.map_or(Self::Error, Self::Ok)
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.to_json())
    }
}
