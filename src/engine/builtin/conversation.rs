//! A conversation, kept as the next request in Chat Completions or in Messages.

use anyhow::{Result, bail};
use rmcp::model::Tool;
use serde_json::{Value, json};

use crate::engine::Task;
use crate::values::Profile;

/// Messages requires a limit. The proxy lowers it to `max-model-tokens`.
const MAX_TOKENS: u32 = 16_000;

pub struct Conversation {
    profile: Profile,
    request: Value,
}

/// What the model said, and what it wants done.
pub struct Turn {
    pub text: String,
    pub calls: Vec<Call>,
}

pub struct Call {
    pub id: Value,
    pub name: String,
    /// An object, unless the model wrote something else.
    pub arguments: Value,
}

impl Conversation {
    pub fn new(task: &Task, tools: &[Tool]) -> Self {
        let describe = |tool: &Tool, schema: &str| {
            let description = tool.description.as_deref().unwrap_or_default();
            json!({"name": tool.name, "description": description, schema: *tool.input_schema})
        };
        let request = match task.profile {
            Profile::OpenAi => {
                let function =
                    |tool| json!({"type": "function", "function": describe(tool, "parameters")});
                json!({
                    "model": task.model,
                    "tools": Value::from_iter(tools.iter().map(function)),
                    "messages": [{"role": "system", "content": task.instructions()}],
                })
            }
            Profile::Anthropic => json!({
                "model": task.model,
                "max_tokens": MAX_TOKENS,
                "system": task.instructions(),
                "tools": Value::from_iter(tools.iter().map(|tool| describe(tool, "input_schema"))),
                "messages": [],
            }),
        };
        let mut conversation = Self { profile: task.profile, request };
        conversation.say(&task.prompt);
        conversation
    }

    pub fn route(&self) -> &'static str {
        match self.profile {
            Profile::OpenAi => "/v1/chat/completions",
            Profile::Anthropic => "/v1/messages",
        }
    }

    pub fn request(&self) -> &Value {
        &self.request
    }

    pub fn say(&mut self, text: &str) {
        self.push(json!({"role": "user", "content": text}));
    }

    /// Adds the model's reply whole, since providers want its reasoning back unchanged.
    pub fn hear(&mut self, reply: Value) -> Result<Turn> {
        let (message, turn) = match self.profile {
            Profile::OpenAi if reply["choices"][0]["message"].is_object() => {
                let message = &reply["choices"][0]["message"];
                let calls = items(&message["tool_calls"]).map(function_call).collect();
                (message.clone(), Turn { text: text(&message["content"]), calls })
            }
            Profile::Anthropic if reply["content"].is_array() => {
                let content = &reply["content"];
                let uses = items(content).filter(|block| block["type"] == "tool_use");
                let calls =
                    uses.map(|block| call(&block["id"], &block["name"], block["input"].clone()));
                let turn = Turn { text: text(content), calls: calls.collect() };
                (json!({"role": "assistant", "content": content}), turn)
            }
            _ => bail!("the model's reply holds no message; check `profile` and --model-url"),
        };
        // Providers refuse a conversation with an empty message in it.
        if !turn.text.trim().is_empty() || !turn.calls.is_empty() {
            self.push(message);
        }
        Ok(turn)
    }

    /// Adds the output of each of the last turn's calls, by its ID.
    pub fn report(&mut self, results: Vec<(Value, String)>) {
        match self.profile {
            Profile::OpenAi => {
                for (id, output) in results {
                    self.push(json!({"role": "tool", "tool_call_id": id, "content": output}));
                }
            }
            Profile::Anthropic => {
                let block = |(id, output)| json!({"type": "tool_result", "tool_use_id": id, "content": output});
                let blocks = Value::from_iter(results.into_iter().map(block));
                self.push(json!({"role": "user", "content": blocks}));
            }
        }
    }

    fn push(&mut self, message: Value) {
        self.request["messages"].as_array_mut().expect("made with a list").push(message);
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Content is a string or a list of blocks.
fn text(content: &Value) -> String {
    let blocks = items(content).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect()
}

/// Arguments come as JSON in a string, or from some servers as they are.
fn function_call(listed: &Value) -> Call {
    let written = &listed["function"]["arguments"];
    let parsed = written.as_str().and_then(|text| serde_json::from_str(text).ok());
    call(&listed["id"], &listed["function"]["name"], parsed.unwrap_or_else(|| written.clone()))
}

fn call(id: &Value, name: &Value, arguments: Value) -> Call {
    Call { id: id.clone(), name: name.as_str().unwrap_or_default().to_owned(), arguments }
}
