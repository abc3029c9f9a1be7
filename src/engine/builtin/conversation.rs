//! A conversation with the model, kept as the body of the next request.

use anyhow::{Result, bail};
use rmcp::model::Tool;
use serde_json::{Value, json};

use crate::engine::{Task, Wire};

/// Messages requires a limit. The proxy lowers it to `max-model-tokens`.
const MAX_TOKENS: u32 = 16_000;

pub struct Conversation {
    wire: Wire,
    request: Value,
}

/// What the model said, and the tools that it calls.
pub struct ModelReply {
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
    pub fn new(task: &Task, wire: Wire, tools: &[Tool]) -> Self {
        let tools = Value::from_iter(tools.iter().map(|tool| definition(tool, wire)));
        let request = match wire {
            Wire::Chat => json!({
                "model": task.model,
                "tools": tools,
                "messages": [{"role": "system", "content": task.instructions()}],
            }),
            // The provider keeps nothing, so the model's reasoning travels with the conversation.
            Wire::Responses => json!({
                "model": task.model,
                "store": false,
                "include": ["reasoning.encrypted_content"],
                "instructions": task.instructions(),
                "tools": tools,
                "input": [],
            }),
            Wire::Messages => json!({
                "model": task.model,
                "max_tokens": MAX_TOKENS,
                "system": task.instructions(),
                "tools": tools,
                "messages": [],
            }),
        };
        let mut conversation = Self { wire, request };
        conversation.add_user_message(&task.prompt);
        conversation
    }

    pub fn route(&self) -> &'static str {
        self.wire.route()
    }

    pub fn request(&self) -> &Value {
        &self.request
    }

    pub fn add_user_message(&mut self, text: &str) {
        self.history().push(json!({"role": "user", "content": text}));
    }

    /// Adds the model's reply whole, since providers want its reasoning back unchanged.
    pub fn add_reply(&mut self, reply: &Value) -> Result<ModelReply> {
        // Some providers report a failure with status 200.
        if let Some(problem) = reply["error"]["message"].as_str() {
            bail!("the model request failed: {problem}");
        }
        let (added, reply) = match self.wire {
            Wire::Chat if reply["choices"][0]["message"].is_object() => {
                read_chat(&reply["choices"][0]["message"])
            }
            Wire::Responses if reply["output"].is_array() => read_responses(&reply["output"]),
            Wire::Messages if reply["content"].is_array() => read_messages(&reply["content"]),
            _ => bail!("the model's reply holds no message; check `profile` and --model-url"),
        };
        // Providers refuse an empty message, and reasoning that led to nothing.
        if !reply.text.trim().is_empty() || !reply.calls.is_empty() {
            self.history().extend(added);
        }
        Ok(reply)
    }

    /// Adds the output of each call of the last reply, by the call's ID.
    pub fn add_results(&mut self, results: Vec<(Value, String)>) {
        let wire = self.wire;
        let results = results.into_iter().map(|(id, output)| match wire {
            Wire::Chat => json!({"role": "tool", "tool_call_id": id, "content": output}),
            Wire::Responses => {
                json!({"type": "function_call_output", "call_id": id, "output": output})
            }
            Wire::Messages => json!({"type": "tool_result", "tool_use_id": id, "content": output}),
        });
        if wire == Wire::Messages {
            self.history().push(json!({"role": "user", "content": Value::from_iter(results)}));
        } else {
            self.history().extend(results);
        }
    }

    fn history(&mut self) -> &mut Vec<Value> {
        let name = if self.wire == Wire::Responses { "input" } else { "messages" };
        self.request[name].as_array_mut().expect("the request was made with this list")
    }
}

fn definition(tool: &Tool, wire: Wire) -> Value {
    let (name, schema) = (&tool.name, &*tool.input_schema);
    let description = tool.description.as_deref().unwrap_or_default();
    match wire {
        Wire::Chat => json!({"type": "function",
            "function": {"name": name, "description": description, "parameters": schema}}),
        // By default, Responses would make every optional argument a required one.
        Wire::Responses => json!({"type": "function", "name": name, "description": description,
            "parameters": schema, "strict": false}),
        Wire::Messages => json!({"name": name, "description": description, "input_schema": schema}),
    }
}

/// Like the next two, this returns what joins the history, and what the reply means.
fn read_chat(message: &Value) -> (Vec<Value>, ModelReply) {
    let calls = items(&message["tool_calls"]).map(|c| function_call(&c["id"], &c["function"]));
    (vec![message.clone()], ModelReply { text: text(&message["content"]), calls: calls.collect() })
}

fn read_responses(output: &Value) -> (Vec<Value>, ModelReply) {
    let of_type = |kind: &'static str| items(output).filter(move |item| item["type"] == kind);
    let calls = of_type("function_call").map(|item| function_call(&item["call_id"], item));
    // A model may comment on its work in earlier messages. Only the last can be its answer.
    let text = of_type("message").last().map(|last| text(&last["content"])).unwrap_or_default();
    // Reasoning with no content only refers to a stored item, and none is stored.
    let is_reference = |item: &Value| {
        item["type"] == "reasoning"
            && item["encrypted_content"].is_null()
            && item["content"][0].is_null()
    };
    let added = items(output).filter(|item| !is_reference(item)).cloned();
    (added.collect(), ModelReply { text, calls: calls.collect() })
}

fn read_messages(content: &Value) -> (Vec<Value>, ModelReply) {
    let uses = items(content).filter(|block| block["type"] == "tool_use");
    let calls = uses.map(|block| call(&block["id"], &block["name"], block["input"].clone()));
    let message = json!({"role": "assistant", "content": content});
    (vec![message], ModelReply { text: text(content), calls: calls.collect() })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Content is a string or a list of blocks.
fn text(content: &Value) -> String {
    let blocks = items(content).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect()
}

/// Arguments come as JSON in a string, or from some servers as an object.
fn function_call(id: &Value, function: &Value) -> Call {
    let written = &function["arguments"];
    let parsed = written.as_str().and_then(|text| serde_json::from_str(text).ok());
    call(id, &function["name"], parsed.unwrap_or_else(|| written.clone()))
}

fn call(id: &Value, name: &Value, arguments: Value) -> Call {
    Call { id: id.clone(), name: name.as_str().unwrap_or_default().to_owned(), arguments }
}
