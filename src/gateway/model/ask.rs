//! One question from Pinhole itself to a model, which gets no tools and so can only answer.
//!
//! It takes the same way as a container's request, with the same filter and the same retries.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use axum::body::to_bytes;
use axum::extract::Request;
use serde_json::{Value, json};

use super::{Provider, Proxy, Rules, Upstream, Wire};
use crate::event::Recorder;

/// Messages requires a limit.
const MAX_TOKENS: u32 = 8000;

pub struct Question<'a> {
    pub model: &'a str,
    pub instructions: &'a str,
    pub text: &'a str,
}

impl Provider {
    /// The model's whole answer. One that was cut short, or that calls a tool, is an error.
    pub async fn ask(&self, question: &Question<'_>) -> Result<String> {
        let rules = Rules { model: Some(question.model.into()), ..Rules::default() };
        let proxy = Arc::new(Proxy::new(rules, Recorder::new(drop)));
        let upstream = Upstream::new(proxy, self.clone());
        loop {
            let wire = upstream.choice.current();
            let request = Request::new(question.body(wire).to_string().into());
            let response = upstream.forward(wire, request).await.map_err(|why| anyhow!("{why}"))?;
            let body = to_bytes(response.into_body(), usize::MAX).await?;
            // The choice changes at most once.
            if upstream.choice.current() == wire {
                return answer(wire, &serde_json::from_slice(&body)?);
            }
        }
    }
}

impl Question<'_> {
    fn body(&self, wire: Wire) -> Value {
        let (model, instructions) = (self.model, self.instructions);
        let user = json!({"role": "user", "content": self.text});
        match wire {
            Wire::Chat => json!({
                "model": model, "messages": [{"role": "system", "content": instructions}, user],
            }),
            Wire::Responses => json!({
                "model": model, "store": false, "instructions": instructions, "input": [user],
            }),
            Wire::Messages => json!({
                "model": model, "max_tokens": MAX_TOKENS, "system": instructions,
                "messages": [user],
            }),
        }
    }
}

fn answer(wire: Wire, reply: &Value) -> Result<String> {
    if let Some(problem) = reply["error"]["message"].as_str() {
        bail!("{problem:.500}");
    }
    let choice = &reply["choices"][0];
    let (is_whole, content) = match wire {
        Wire::Chat => (choice["finish_reason"] == "stop", &choice["message"]["content"]),
        Wire::Responses => {
            let last = items(&reply["output"]).last().unwrap_or(&Value::Null);
            (reply["status"] == "completed" && last["type"] == "message", &last["content"])
        }
        Wire::Messages => (reply["stop_reason"] == "end_turn", &reply["content"]),
    };
    ensure!(is_whole, "the model did not finish an answer");
    let blocks = items(content).filter_map(|block| block["text"].as_str());
    Ok(content.as_str().into_iter().chain(blocks).collect())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
