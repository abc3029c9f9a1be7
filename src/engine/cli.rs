//! Drives an agent CLI by its recipe.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::recipe::{Events, Recipe};
use super::{Gateway, Task, step};
use crate::values::Profile;

/// Returns the CLI's last message.
pub async fn run(recipe: &Recipe, task: &Task, gateway: &Gateway) -> Result<String> {
    let has_tools = gateway.mcp_url().await?.is_some();
    let mut child = command(recipe, task, &gateway.url, has_tools)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {}", recipe.inside().display()))?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    // After the instructions, the prompt cannot be taken for an option or a slash command.
    let prompt = format!("{}\n\nThe question:\n\n{}", task.instructions(), task.prompt);
    // If the CLI stops reading, its exit status says more than the broken pipe.
    let write = async move { _ = stdin.write_all(prompt.as_bytes()).await };
    let ((), message) = tokio::join!(write, last_message(recipe.events.as_ref(), stdout));
    let status = child.wait().await?;
    ensure!(status.success(), "{} failed ({status})", task.engine);
    message?.with_context(|| format!("{} gave no answer", task.engine))
}

pub fn command(recipe: &Recipe, task: &Task, gateway: &str, has_tools: bool) -> Command {
    let profile = match task.profile {
        Profile::OpenAi => &recipe.openai,
        Profile::Anthropic => &recipe.anthropic,
    };
    let fill = |text: &String| text.replace("{gateway}", gateway).replace("{model}", &task.model);
    let mut command = Command::new(recipe.inside());
    for options in [&recipe.always, profile].into_iter().chain(has_tools.then_some(&recipe.mcp)) {
        command.args(options.args.iter().map(fill));
        command.envs(options.env.iter().map(|(name, value)| (name, fill(value))));
    }
    command
}

pub async fn last_message(
    events: Option<&Events>,
    mut output: impl AsyncRead + Unpin,
) -> Result<Option<String>> {
    let Some(events) = events else {
        let mut message = String::new();
        output.read_to_string(&mut message).await?;
        return Ok(Some(message));
    };
    let mut lines = BufReader::new(output).split(b'\n');
    let mut message = None;
    while let Some(line) = lines.next_segment().await? {
        let Ok(event) = serde_json::from_slice::<Value>(&line) else {
            step("output", &String::from_utf8_lossy(&line));
            continue;
        };
        let kind = event["type"].as_str().unwrap_or_default();
        if let Some(part) = events.steps.get(kind).and_then(|at| event.pointer(at)) {
            step(kind, &part.as_str().map_or_else(|| part.to_string(), str::to_owned));
        }
        if let Some(at) = events.answer.get(kind) {
            message = event.pointer(at).and_then(Value::as_str).map(str::to_owned);
        }
    }
    Ok(message)
}
