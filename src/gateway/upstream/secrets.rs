//! The secrets of the workflow's MCP servers: filling them in, and masking them in what comes back.
//!
//! Masking catches a server that quotes a secret by accident. It cannot stop one that means to leak.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::workflow::{McpServer, Settings};

/// A shorter secret may well occur in ordinary text, so it is masked in errors only.
const DISTINCTIVE_BYTES: usize = 8;

/// Evaluates the expressions in how the server is reached. Returns the secrets, to be masked.
pub fn fill_secrets(server: &mut McpServer, settings: &Settings) -> Result<Vec<String>> {
    let mut secrets = Vec::new();
    for text in server.transport.texts() {
        let filled = settings.reveal_text(text, &mut secrets);
        *text = filled.with_context(|| format!("mcp-servers: {}", server.name))?;
    }
    Ok(secrets)
}

/// The texts to mask, longest first, so that one secret inside another leaves none of the other.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Vec<String>>>);

impl Secrets {
    /// Also adds the forms that `secret` takes inside JSON and inside a URL.
    pub fn add(&self, secret: &str) {
        let secret = secret.trim();
        let quoted = Value::from(secret).to_string();
        let encoded: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for form in [secret, &quoted[1..quoted.len() - 1], &encoded] {
            if !form.is_empty() && !all.iter().any(|known| known == form) {
                all.push(form.to_owned());
            }
        }
        all.sort_by_key(|form| std::cmp::Reverse(form.len()));
    }

    /// `message` with `***` for each secret, or nothing if that leaves no well-formed message.
    pub fn mask<T: Serialize + DeserializeOwned>(&self, message: T, is_error: bool) -> Option<T> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let masked = mask(serde_json::to_value(message).ok()?, &all, is_error);
        serde_json::from_value(masked).ok()
    }
}

fn mask(value: Value, secrets: &[String], short_too: bool) -> Value {
    let in_text = |text: String, short_too: bool| {
        let masked = secrets.iter().filter(|secret| short_too || secret.len() >= DISTINCTIVE_BYTES);
        masked.fold(text, |text, secret| text.replace(secret, "***"))
    };
    match value {
        Value::String(text) => in_text(text, short_too).into(),
        Value::Array(items) => {
            items.into_iter().map(|item| mask(item, secrets, short_too)).collect()
        }
        // Keys and types are MCP's own words, in which a short secret occurs only by chance.
        Value::Object(members) => members
            .into_iter()
            .map(|(key, value)| {
                let is_type = key == "type" || key == "resultType";
                (in_text(key, false), mask(value, secrets, short_too && !is_type))
            })
            .collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_masked_in_each_form_and_a_short_one_in_errors_only() {
        let secrets = Secrets::default();
        ["t", "", "p&ss\"word\n", "p&ss\"word-and-more"].into_iter().for_each(|s| secrets.add(s));
        let said = json!({
            "type": "text",
            "text": ["p&ss\"word-and-more", r#"{"key":"p&ss\"word"}"#, "?key=p%26ss%22word", "it"],
            "p&ss\"word": 1,
        });
        let masked = |last| json!({"type": "text", "text": ["***", r#"{"key":"***"}"#, "?key=***", last], "***": 1});
        assert_eq!(secrets.mask(said.clone(), false), Some(masked("it")));
        assert_eq!(secrets.mask(said, true), Some(masked("i***")));
    }
}
