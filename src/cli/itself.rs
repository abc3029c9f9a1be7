//! Running this program's own commands, as `demo` and `doctor --leaks` do.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::janitor::Janitor;

/// A running `pinhole serve`. It is stopped when this is dropped, or when this process is killed.
pub struct Server {
    pub process: Child,
    log: Lines<BufReader<ChildStderr>>,
    stopper: Option<Janitor>,
}

pub fn pinhole() -> Command {
    plain("/proc/self/exe")
}

/// A program with neither the operator's keys nor their settings.
pub fn plain(program: &str) -> Command {
    let is_needed = |name: &str| {
        ["PATH", "HOME", "TMPDIR", "XDG_RUNTIME_DIR"].contains(&name) || name.starts_with("PYENV")
    };
    let needed = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_needed));
    let mut command = Command::new(program);
    command.env_clear().envs(needed);
    command
}

/// Returns standard output. The command's advice to the operator is shown only after a failure.
pub fn finish(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let [printed, advice] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(output.status.success(), "a step failed:\n{}", format!("{printed}{advice}").trim());
    Ok(printed.into())
}

impl Server {
    pub fn start(mut serve: Command) -> Result<Self> {
        let mut process = serve.stdin(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let log = BufReader::new(process.stderr.take().context("the service has no log")?).lines();
        let stop = ["sh", "-c", r#"kill "$0""#, &process.id().to_string()];
        let stopper = Some(Janitor::start(&stop, "the service could not be stopped")?);
        Ok(Self { process, log, stopper })
    }

    /// Reads the log up to a line with `text`, and returns the rest of that line.
    pub fn wait_for(&mut self, text: &str) -> Result<String> {
        let mut skipped = String::new();
        for line in &mut self.log {
            let line = line?;
            match line.split_once(text) {
                Some((_, rest)) => return Ok(rest.to_owned()),
                None => skipped += &format!(" {line}"),
            }
        }
        bail!("the service ended:{skipped}")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopper = None;
        let _ = self.process.wait();
    }
}
