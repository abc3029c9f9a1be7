//! Runs a git command to its end, and turns a failure into an error with git's own message.

use std::io::{BufWriter, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// A hostile file can make a diff or a pattern slow.
const TIMEOUT: Duration = Duration::from_secs(600);
const MAX_MESSAGE_BYTES: u64 = 1 << 16;

/// Gives git `input`, and returns what it prints.
pub fn run(git: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    stream(git, usize::MAX, writing(input))
}

/// As [`run`], for work that takes as long as the repository is large, such as a fetch.
pub fn run_untimed(git: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    execute(git, Duration::MAX, usize::MAX, writing(input))
}

fn writing(input: &[u8]) -> impl FnOnce(&mut dyn Write) -> Result<()> + Send {
    move |stdin| {
        // If git stops reading, its own message says more than the broken pipe.
        let _ = stdin.write_all(input);
        Ok(())
    }
}

/// Stops git once it has printed more than `most` bytes, and returns those.
pub fn stream(
    git: &mut Command,
    most: usize,
    feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
) -> Result<Vec<u8>> {
    execute(git, TIMEOUT, most, feed)
}

fn execute(
    git: &mut Command,
    timeout: Duration,
    most: usize,
    feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
) -> Result<Vec<u8>> {
    std::fs::File::open("/dev/null").context("git needs /dev/null; mount /dev without nodev")?;
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = git.spawn().context("cannot run git; install it")?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((stdin, stdout), mut stderr) = pipes.context("no pipes to git")?;
    let (mut output, mut message, mut fed) = (Vec::new(), Vec::new(), Ok(()));
    let (read, is_read) = mpsc::channel();
    let status = std::thread::scope(|scope| {
        scope.spawn(|| fed = feed(&mut BufWriter::new(stdin)));
        scope.spawn(|| {
            stderr.by_ref().take(MAX_MESSAGE_BYTES).read_to_end(&mut message)?;
            std::io::copy(&mut stderr, &mut std::io::sink())
        });
        scope.spawn(|| {
            read.send(stdout.take((most as u64).saturating_add(1)).read_to_end(&mut output))
        });
        if matches!(is_read.recv_timeout(timeout), Err(RecvTimeoutError::Timeout)) {
            child.kill()?;
        }
        child.wait()
    })?;
    fed?;
    // `check-ignore` and `config` answer "none" with status 1, and no message.
    let is_query = git.get_args().any(|word| word == "check-ignore" || word == "config");
    let found_none = is_query && status.code() == Some(1) && message.is_empty();
    let passed = status.success() || output.len() > most || found_none;
    let message = String::from_utf8_lossy(&message).replace(char::is_control, " ");
    ensure!(passed, "git failed ({status}): {:.500}", message.trim());
    Ok(output)
}

/// The records of a listing made with `-z`.
pub fn records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}
