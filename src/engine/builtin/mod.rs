//! The built-in engine: ask the model, run the tools it calls, and repeat until it answers.

mod command;
mod conversation;
#[cfg(test)]
mod tests;
mod tools;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;

use super::task::answer_in;
use super::{Gateway, Task, Wire, step};
use crate::disclosure::Schema;
use conversation::Conversation;
use tools::Tools;

/// How often the model is told that its answer does not fit.
const MAX_CORRECTIONS: usize = 2;
const MAX_REPLY_BYTES: usize = 1 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// Returns the model's last message, even one that does not fit the schema: the shim judges it.
/// The proxy's limit on requests and the shim's timeout end a model that never answers.
pub async fn run(task: &Task, gateway: &Gateway, directory: &Path) -> Result<String> {
    let mut tools = Tools::new(gateway, directory).await?;
    let attempt = async |wire| converse(task, wire, gateway, &mut tools).await;
    gateway.in_accepted_wire(task.profile, attempt).await
}

async fn converse(task: &Task, wire: Wire, gateway: &Gateway, tools: &mut Tools) -> Result<String> {
    let schema = Schema::parse(task.schema.clone())?;
    let mut conversation = Conversation::new(task, wire, &tools.list());
    let mut corrections = 0;
    loop {
        let reply = conversation.add_reply(&ask(gateway, &conversation).await?)?;
        if !reply.text.is_empty() {
            step("model", &reply.text);
        }
        if reply.calls.is_empty() {
            let verdict = schema.validate(answer_in(&reply.text).as_bytes(), task.max_output_bytes);
            let Err(rejection) = verdict else { return Ok(reply.text) };
            step("rejected", &rejection.to_string());
            if corrections == MAX_CORRECTIONS {
                return Ok(reply.text);
            }
            corrections += 1;
            conversation.add_user_message(&format!(
                "That was not accepted: {rejection}. Reply with only a JSON value of the schema."
            ));
            continue;
        }
        let mut results = Vec::new();
        for call in reply.calls {
            step(&call.name, &call.arguments.to_string());
            let output = tools.call(&call.name, call.arguments).await;
            step("result", &output);
            results.push((call.id, output));
        }
        conversation.add_results(results);
    }
}

/// Retries for as long as the provider is busy or failing. If the provider says how long to wait,
/// the proxy does the waiting.
async fn ask(gateway: &Gateway, conversation: &Conversation) -> Result<Value> {
    let url = format!("{}{}", gateway.url, conversation.route());
    let mut pause = FIRST_PAUSE;
    loop {
        let response = gateway.client.post(&url).json(conversation.request()).send().await;
        let response = response.context("cannot reach the model proxy")?;
        let status = response.status();
        let body = Limited::new(reqwest::Body::from(response), MAX_REPLY_BYTES).collect().await;
        let Ok(body) = body else { bail!("the model's reply broke off, or is longer than 1 MiB") };
        let reply: Value =
            serde_json::from_slice(&body.to_bytes()).context("the model's reply is not JSON")?;
        let problem = reply["error"]["message"].as_str().unwrap_or(status.as_str());
        match status.as_u16() {
            200..300 => return Ok(reply),
            408 | 409 | 429 | 500.. => step("retrying", problem),
            _ => bail!("the model request failed: {problem}"),
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
