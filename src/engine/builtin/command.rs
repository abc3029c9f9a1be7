//! Runs a tool's program within bounds of output and time.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

/// Returns what a program wrote to either stream, and its exit status if it failed. It is
/// stopped, with all that it started, once it has written more than `max_bytes`.
pub async fn run(
    program: &str,
    arguments: &[&str],
    directory: &Path,
    max_bytes: usize,
    timeout: Duration,
) -> io::Result<String> {
    let (reader, writer) = io::pipe()?;
    let mut reader = Receiver::from_owned_fd(reader.into())?.take(max_bytes as u64 + 1);
    let mut child = Command::new(program)
        .args(arguments)
        .current_dir(directory)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .spawn()?;
    let group = Pid::from_raw(child.id().expect("not yet awaited") as i32);
    // An error means that nothing is left to stop.
    let stop = || _ = killpg(group, Signal::SIGKILL);
    let mut output = Vec::new();
    let read = async {
        while reader.read_buf(&mut output).await? > 0 {}
        if output.len() > max_bytes {
            stop();
        }
        Ok(())
    };
    // Processes that it left in the background would hold the pipe open, so they are stopped.
    let wait = async { child.wait().await.inspect(|_| stop()) };
    let ending = match tokio::time::timeout(timeout, async { tokio::try_join!(read, wait) }).await {
        Ok(ended) => Some(ended?.1).filter(|status| !status.success()).map(|s| s.to_string()),
        Err(_) => {
            stop();
            child.wait().await?;
            Some(format!("stopped after {timeout:?}"))
        }
    };
    let mut text = String::from_utf8_lossy(&output).into_owned();
    text.extend(ending.map(|ending| format!("\n[{ending}]")));
    Ok(text)
}
