//! The cluster as `kubectl` reaches it, with the operator's own configuration and credentials.

use std::io::BufReader;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Deserializer, Value};

use crate::janitor::Janitor;
use crate::launch::memory_file;

const PROGRAM: &str = "kubectl";
/// How long one command may take. kubectl's own `--request-timeout` cannot be used: with it, kubectl
/// ignores the service account of the pod that it runs in.
const TIMEOUT: Duration = Duration::from_secs(60);
const EXIT_POLL: Duration = Duration::from_millis(5);
const MISSING: &str = "cannot run kubectl; install it and put it on PATH";

#[derive(Clone)]
pub struct Kubectl {
    namespace: String,
}

/// Each state of a pod as it comes. The channel closes when the connection does.
pub struct Watch {
    kubectl: Child,
    pub states: Receiver<Value>,
}

impl Kubectl {
    pub fn new(namespace: &str) -> Self {
        Self { namespace: format!("--namespace={namespace}") }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PROGRAM);
        command.arg(&self.namespace).args(arguments).stdin(Stdio::null());
        command
    }

    /// Gives what `kubectl` prints.
    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let printed = memory_file::holding(b"")?;
        finish(self.command(arguments).stdout(printed.try_clone()?), TIMEOUT)?;
        memory_file::contents(printed)
    }

    /// Has the API server admit a pod, without storing it.
    pub fn dry_run(&self, manifest: &Value) -> Result<()> {
        submit(self.command(&["create", "--dry-run=server"]).stdout(Stdio::null()), manifest)
    }

    /// The pod is removed when the result is dropped, or when this process dies.
    pub fn create(&self, name: &str, manifest: &Value) -> Result<Janitor> {
        // This process may be dead by then, so another program enforces the timeout.
        let seconds = TIMEOUT.as_secs().to_string();
        let delete = ["timeout", &seconds, PROGRAM, &self.namespace, "delete", "pod", name];
        let removal = Janitor::start(
            &[&delete[..], &["--ignore-not-found", "--wait=false"]].concat(),
            "a pod could not be deleted; a later broker removes it once it expires",
        )?;
        // So that no deletion overtakes the creation if the broker dies meanwhile.
        submit(self.command(&["create"]).stdout(removal.hold()?), manifest)?;
        Ok(removal)
    }

    pub fn watch(&self, name: &str) -> Result<Watch> {
        let mut command = self.command(&["get", "pod", name, "--watch", "--output=json"]);
        let mut kubectl =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().context(MISSING)?;
        let output = BufReader::new(kubectl.stdout.take().context("kubectl has no output")?);
        let (sender, states) = mpsc::channel();
        thread::spawn(move || {
            let pods = Deserializer::from_reader(output).into_iter();
            pods.map_while(Result::ok).try_for_each(|pod| sender.send(pod))
        });
        Ok(Watch { kubectl, states })
    }
}

fn submit(command: &mut Command, manifest: &Value) -> Result<()> {
    // The server checks the manifest anyway, so kubectl need not download its schemas.
    command.args(["--validate=false", "--filename=-"]);
    finish(command.stdin(memory_file::holding(manifest.to_string().as_bytes())?), TIMEOUT)
}

/// Runs kubectl to its end, or kills it at the timeout.
fn finish(command: &mut Command, timeout: Duration) -> Result<()> {
    let (stderr, started) = (memory_file::holding(b"")?, Instant::now());
    let mut kubectl = command.stderr(stderr.try_clone()?).spawn().context(MISSING)?;
    while kubectl.try_wait()?.is_none() {
        if started.elapsed() > timeout {
            kubectl.kill()?;
            kubectl.wait()?;
            bail!("kubectl got no answer from the cluster in {} s", timeout.as_secs());
        }
        thread::sleep(EXIT_POLL);
    }
    let succeeded = kubectl.wait()?.success();
    ensure!(
        succeeded,
        "kubectl: {}",
        String::from_utf8_lossy(&memory_file::contents(stderr)?).trim()
    );
    Ok(())
}

impl Drop for Watch {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.kubectl.kill();
        let _ = self.kubectl.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_hangs_is_killed_and_one_that_fails_is_quoted() {
        let failure = |script, timeout| {
            finish(Command::new("sh").args(["-c", script]), timeout).unwrap_err().to_string()
        };
        assert!(failure("exec sleep 600", Duration::from_millis(10)).contains("no answer"));
        assert_eq!(failure("echo forbidden >&2; exit 1", TIMEOUT), "kubectl: forbidden");
    }
}
