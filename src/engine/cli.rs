//! Starts an agent CLI as its recipe says, gives it the prompt, and reads its answer.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::recipe::{Events, Recipe};
use super::{Gateway, Task, Wire, step};

/// Returns the CLI's last message.
pub async fn run(recipe: &Recipe, task: &Task, gateway: &Gateway) -> Result<String> {
    let has_tools = gateway.mcp_url().await?.is_some();
    let attempt = async |wire| {
        run_once(recipe, task, command(recipe, task, wire, &gateway.url, has_tools)).await
    };
    if recipe.wires.is_empty() {
        // This CLI has only one wire format, so starting it again would change nothing.
        return attempt(None).await;
    }
    gateway.in_accepted_wire(task.profile, async |wire| attempt(Some(wire)).await).await
}

async fn run_once(recipe: &Recipe, task: &Task, mut command: Command) -> Result<String> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {}", recipe.inside().display()))?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    // The instructions come first, so that the CLI cannot take the prompt for a slash command.
    let prompt = format!("{}\n\nThe question:\n\n{}", task.instructions(), task.prompt);
    // If the CLI stops reading, its exit status says more than the broken pipe.
    let write = async move { _ = stdin.write_all(prompt.as_bytes()).await };
    let ((), message) = tokio::join!(write, last_message(recipe.events.as_ref(), stdout));
    let status = child.wait().await?;
    ensure!(status.success(), "{} failed ({status})", task.engine);
    message?.with_context(|| format!("{} gave no answer", task.engine))
}

pub fn command(
    recipe: &Recipe,
    task: &Task,
    wire: Option<Wire>,
    gateway: &str,
    has_tools: bool,
) -> Command {
    let for_wire = wire.and_then(|wire| recipe.wires.get(&wire));
    let fill = |text: &String| text.replace("{gateway}", gateway).replace("{model}", &task.model);
    let mut command = Command::new(recipe.inside());
    for options in
        [Some(&recipe.always), for_wire, has_tools.then_some(&recipe.mcp)].into_iter().flatten()
    {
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
