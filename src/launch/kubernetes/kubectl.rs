//! The cluster as `kubectl` reaches it, with the operator's own configuration and credentials.

use std::io::{BufReader, Write};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::{Deserializer, Value};

use crate::janitor::Janitor;

const PROGRAM: &str = "kubectl";
const PATIENCE: &str = "--request-timeout=30s";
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
        succeeded(self.command(&[PATIENCE]).args(arguments).output().context(MISSING)?)
    }

    /// Has the API server admit a pod, without storing it.
    pub fn dry_run(&self, manifest: &Value) -> Result<()> {
        submit(self.command(&["create", "--dry-run=server"]).stdout(Stdio::null()), manifest)
    }

    /// The pod is removed when the result is dropped, or when this process dies.
    pub fn create(&self, name: &str, manifest: &Value) -> Result<Janitor> {
        let delete = [PROGRAM, &self.namespace, PATIENCE, "delete", "pod", name];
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
    command.args([PATIENCE, "--validate=false", "--filename=-"]);
    let mut kubectl =
        command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().context(MISSING)?;
    let mut input = kubectl.stdin.take().context("kubectl has no input")?;
    let written = input.write_all(manifest.to_string().as_bytes());
    drop(input);
    // If kubectl stopped reading, its own message says why.
    succeeded(kubectl.wait_with_output()?)?;
    Ok(written?)
}

fn succeeded(Output { status, stdout, stderr }: Output) -> Result<Vec<u8>> {
    ensure!(status.success(), "kubectl: {}", String::from_utf8_lossy(&stderr).trim());
    Ok(stdout)
}

impl Drop for Watch {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.kubectl.kill();
        let _ = self.kubectl.wait();
    }
}
