//! The first reading of a client's message, on either transport.
//!
//! Guarantees that a message has one reading only, and that reading it takes a small multiple of its
//! size in memory. rmcp copies a message several times while it works out its type, so a tool's
//! arguments, the only part that may be large, are taken out before rmcp sees it.

use rmcp::model::{ClientJsonRpcMessage, ErrorCode, JsonObject};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::disclosure::{MAX_REQUEST_BYTES, json};

/// Two bytes of JSON can become a hundred in memory, so the limit on bytes is not enough.
const MAX_VALUES: usize = 32_768;
/// The largest message that counts as small, and the limit on all of one but a tool's arguments.
pub const SMALL_BYTES: usize = 256 << 10;
const MAX_ID_BYTES: usize = 1024;

/// A well-formed message.
pub struct Message {
    /// The message without `arguments`.
    pub envelope: Value,
    /// The same, as rmcp's type.
    pub typed: ClientJsonRpcMessage,
    /// Those of a tool call.
    pub arguments: Option<JsonObject>,
}

/// Reads a message, or else gives the JSON-RPC error that answers it. A large one is read on another
/// thread, so that other clients are served meanwhile.
pub async fn read(bytes: Vec<u8>) -> Result<Message, Value> {
    if bytes.len() <= SMALL_BYTES {
        return parse(&bytes);
    }
    let failed = |_| error(&Value::Null, ErrorCode::INTERNAL_ERROR, "the message was not read");
    tokio::task::spawn_blocking(move || parse(&bytes)).await.map_err(failed)?
}

pub fn too_large() -> Value {
    refusal(&format!("a message may be at most {} MiB", MAX_REQUEST_BYTES >> 20))
}

/// The error for a message that was not read, and so has no ID.
pub fn refusal(problem: &str) -> Value {
    error(&Value::Null, ErrorCode::INVALID_REQUEST, problem)
}

fn parse(bytes: &[u8]) -> Result<Message, Value> {
    let invalid = |problem: &str| error(&id_of(bytes), ErrorCode::INVALID_REQUEST, problem);
    let unreadable = |problem: serde_json::Error| {
        error(&Value::Null, ErrorCode::PARSE_ERROR, &problem.to_string())
    };
    if has_too_many_values(bytes) {
        serde_json::from_slice::<&RawValue>(bytes).map_err(unreadable)?;
        return Err(invalid(&format!("a message may hold at most {MAX_VALUES} JSON values")));
    }
    let mut envelope = match json::parse(bytes) {
        Ok(value) => value,
        Err(_) => with_repeated_key(json::parse_keeping_last(bytes).map_err(unreadable)?)?,
    };
    let arguments = take_arguments(&mut envelope);
    if bytes.len() > SMALL_BYTES && envelope.to_string().len() > SMALL_BYTES {
        let limit = SMALL_BYTES >> 10;
        return Err(invalid(&format!("only a tool's arguments may be larger than {limit} KiB")));
    }
    let typed = ClientJsonRpcMessage::deserialize(&envelope)
        .map_err(|_| invalid("not a JSON-RPC message of MCP"))?;
    Ok(Message { envelope, typed, arguments })
}

/// Counts without building anything: every value but the outermost follows a `[`, `{` or `,`.
fn has_too_many_values(bytes: &[u8]) -> bool {
    let (mut in_string, mut is_escaped) = (false, false);
    let mut separators = bytes.iter().filter(|&&byte| {
        if !std::mem::take(&mut is_escaped) {
            in_string ^= byte == b'"';
            is_escaped = byte == b'\\';
        }
        !in_string && matches!(byte, b'[' | b'{' | b',')
    });
    separators.nth(MAX_VALUES - 1).is_some()
}

/// A message's ID, found without building the rest of it.
fn id_of(bytes: &[u8]) -> Value {
    #[derive(Deserialize)]
    struct OnlyId<'a> {
        #[serde(borrow)]
        id: &'a RawValue,
    }
    let id = serde_json::from_slice(bytes).ok().map(|OnlyId { id }| id.get());
    id.filter(|id| id.len() <= MAX_ID_BYTES).and_then(|id| id.parse().ok()).unwrap_or_default()
}

fn take_arguments(message: &mut Value) -> Option<JsonObject> {
    if message["method"] != "tools/call" {
        return None;
    }
    message.pointer_mut("/params/arguments")?.as_object_mut().map(std::mem::take)
}

/// rmcp would keep the last of two equal keys. An enclave's tool must refuse such a request in the
/// same way as any other invalid one, so its arguments are replaced by some that are surely invalid.
fn with_repeated_key(mut message: Value) -> Result<Value, Value> {
    let tool = message["params"]["name"].as_str().filter(|_| message["method"] == "tools/call");
    if !tool.is_some_and(|name| name.starts_with("enclave_")) {
        let problem = "the message has a repeated key";
        return Err(error(&message["id"], ErrorCode::INVALID_REQUEST, problem));
    }
    let repo = message["params"]["arguments"]["privateRepo"].clone();
    message["params"]["arguments"] = json!({"privateRepo": repo, "a repeated key": null});
    Ok(message)
}

fn error(id: &Value, code: ErrorCode, message: &str) -> Value {
    let id = Some(id).filter(|id| id.is_string() || id.is_number());
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(arguments: Value) -> Result<Message, Value> {
        let params = json!({"name": "tool", "arguments": arguments});
        let message = json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params});
        parse(message.to_string().as_bytes())
    }

    #[test]
    fn values_are_counted_but_not_the_punctuation_in_strings() {
        let text = r#"[{,"\"#.repeat(MAX_VALUES);
        let message = call(json!({"script": text, "list": vec![0; MAX_VALUES - 20]})).unwrap();
        assert_eq!(message.arguments.unwrap()["script"], text);

        let error = call(json!({"text": "\\", "list": vec![0; MAX_VALUES]})).err().unwrap();
        assert_eq!(error["id"], 7);
        assert_eq!(error["error"]["message"], "a message may hold at most 32768 JSON values");
    }

    #[test]
    fn values_cannot_hide_in_a_string_that_serde_json_would_expand() {
        let list = json!(vec![0; MAX_VALUES]);
        let hidden = json!({"$serde_json::private::RawValue": list.to_string()});
        assert_eq!(hidden.to_string().parse::<Value>().unwrap(), list);
        for more in ["", r#","a":0,"a":0"#] {
            let params = format!(r#"{{"name":"enclave_ask","_meta":{{"x":{hidden}}}{more}}}"#);
            let text =
                format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
            let error = parse(text.as_bytes()).err().unwrap();
            assert!(error["error"]["message"].as_str().unwrap().contains("reserved key"));
        }
    }

    #[test]
    fn only_arguments_may_be_large() {
        let params = json!({"_meta": {"note": "x".repeat(SMALL_BYTES)}});
        let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": params});
        let error = parse(ping.to_string().as_bytes()).err().unwrap();
        assert!(error["error"]["message"].as_str().unwrap().contains("256 KiB"));
    }
}
