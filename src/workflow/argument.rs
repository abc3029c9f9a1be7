//! The arguments that a named question takes.

use regex::Regex;
use serde_json::{Value, json};

use super::scalars::{self, line};
use super::yaml::{Node, Result};
use crate::disclosure::Schema;

const MAX_LENGTH: u64 = 65536;

#[derive(Clone, Debug)]
pub enum Argument {
    /// A string of at most `max_length` characters.
    Text {
        max_length: usize,
        pattern: Option<Pattern>,
        description: Option<String>,
    },
    Finite(Schema),
}

#[derive(Clone, Debug)]
pub struct Pattern {
    written: String,
    whole: Regex,
}

impl Argument {
    pub(super) fn read(node: &Node) -> Result<Self> {
        let written = scalars::json(node)?;
        let is_finite = ["enum", "const"].iter().any(|key| written.get(key).is_some());
        if written["type"] == "string" && !is_finite {
            let map = node.map()?.only(&["type", "maxLength", "pattern", "description"])?;
            return Ok(Self::Text {
                max_length: map.require("maxLength")?.number(MAX_LENGTH)? as usize,
                pattern: map.read("pattern", Pattern::read)?,
                description: map.read("description", line)?,
            });
        }
        match Schema::parse(written).map_err(|error| node.error(error))? {
            schema if schema.has_strings() => {
                Err(node.error("a string is an argument by itself, with a `maxLength`"))
            }
            schema => Ok(Self::Finite(schema)),
        }
    }

    /// The value as the enclave gets it, or what is wrong with it.
    pub fn check(&self, value: &Value) -> std::result::Result<Value, String> {
        match (self, value.as_str()) {
            (Self::Finite(schema), _) => match schema.validate_value(value) {
                Ok(value) => Ok(json!(value)),
                Err(rejection) => Err(rejection.to_string().replacen("the answer", "its value", 1)),
            },
            (Self::Text { .. }, None) => Err("it must be a string".into()),
            (Self::Text { max_length, .. }, Some(text)) if text.chars().count() > *max_length => {
                Err(format!("it may have at most {max_length} characters"))
            }
            (Self::Text { pattern: Some(pattern), .. }, Some(text))
                if !pattern.whole.is_match(text) =>
            {
                Err(format!("all of it must match {}", pattern.written))
            }
            (Self::Text { .. }, Some(_)) => Ok(value.clone()),
        }
    }

    /// The argument's type, as it is written in a workflow.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Finite(schema) => schema.written().clone(),
            Self::Text { max_length, pattern, description } => {
                let members = [
                    ("type", Some(json!("string"))),
                    ("maxLength", Some(json!(max_length))),
                    ("pattern", pattern.as_ref().map(|pattern| json!(pattern.written))),
                    ("description", description.as_ref().map(|text| json!(text))),
                ];
                members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
            }
        }
    }
}

impl Pattern {
    fn read(node: &Node) -> Result<Self> {
        let written = node.text()?.to_owned();
        // The pattern is compiled alone first. With a stray `)`, it could otherwise close our
        // group, and match without the anchors.
        let whole = Regex::new(&written).and_then(|_| Regex::new(&format!(r"\A(?:{written})\z")));
        let whole = whole.map_err(|error| {
            let error = error.to_string();
            let problem = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            node.error(format!("not a regular expression: {}", problem.escape_debug()))
        })?;
        Ok(Self { written, whole })
    }
}
