//! Runs one enclave through `pinhole shim run`, as any other broker would.
//!
//! What the shim prints is validated again here, so even a shim that its enclave has taken over can
//! pass on nothing but an answer of the schema. A shim that overruns the timeout is killed. This
//! relies on the kernel to end an enclave when its shim dies.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::memory_file;
use crate::cause::{Cause, Verdict};
use crate::event::{Event, Recorder};
use crate::shim::{self, GRACE, Launch};
use crate::stop::Stop;

/// Far more than the longest reply.
const MAX_PRINTED_BYTES: usize = 1 << 20;

pub struct Shim<'a> {
    /// A leased copy of the root file system.
    pub root: &'a Path,
    pub allow_unlimited: bool,
    pub low_priority: bool,
    pub show_stderr: bool,
}

/// A shim that runs, with its standard output and error.
pub struct Started(Child, ChildStdout, File);

/// The shim has ended without a reply.
#[derive(Debug, thiserror::Error)]
#[error("the shim failed ({0}) {1}")]
pub struct Failed(ExitStatus, String);

impl Failed {
    pub fn ran_nothing(&self) -> bool {
        self.0.code() == Some(2)
    }
}

/// A launch as a shim reads it.
pub fn as_file(launch: &Launch) -> Result<File> {
    // The cause of a failure is then the line before the error reply.
    let launch = Launch { cause_file: Some("/dev/stdout".into()), ..launch.clone() };
    memory_file::holding(launch.to_json()?.as_bytes())
}

/// `pinhole shim ACTION`.
pub fn command(action: &str) -> Command {
    let mut shim = shim::command();
    // Ctrl-C is for the broker alone. The shim notices the broker's death, and cleans up.
    shim.args(["shim", action]).process_group(0);
    shim
}

impl Shim<'_> {
    pub fn run(&self, launch: &Launch, recorder: &Recorder, stop: &Stop) -> Result<Verdict> {
        self.start(as_file(launch)?, &[])?.finish(launch, recorder, stop)
    }

    pub fn start(&self, stdin: impl Into<Stdio>, options: &[&str]) -> Result<Started> {
        let stderr = memory_file::holding(b"")?;
        let mut shim = command("run");
        shim.arg("--root").arg(self.root).args(options);
        shim.args(self.allow_unlimited.then_some("--allow-unlimited"));
        shim.args(self.low_priority.then_some("--low-priority"));
        if self.show_stderr {
            shim.arg("--show-stderr");
        } else {
            shim.stderr(stderr.try_clone()?);
        }
        let mut shim = shim.stdin(stdin).stdout(Stdio::piped()).spawn()?;
        let stdout = shim.stdout.take().context("no pipe from the shim")?;
        Ok(Started(shim, stdout, stderr))
    }
}

impl Started {
    /// Waits for a shim that has been told to end without a reply, and returns what it said.
    pub fn dismiss(self) -> String {
        let Self(shim, stdout, stderr) = self;
        let _ = Stop::new().map(|never| read_to_end(stdout, &never, GRACE));
        let _ = shim::end(shim);
        let said = memory_file::contents(stderr).unwrap_or_default();
        shim::error_message(&String::from_utf8_lossy(&said)).to_owned()
    }

    /// For a shim that has just been given `launch`. The timeout counts from here.
    pub fn finish(self, launch: &Launch, recorder: &Recorder, stop: &Stop) -> Result<Verdict> {
        let Self(shim, stdout, stderr) = self;
        let printed = read_to_end(stdout, stop, launch.limits.timeout + GRACE);
        if printed == Err(Cause::Stopped) {
            // A shim whose reply nobody reads kills its enclave and cleans up. Nothing waits for
            // that.
            std::thread::Builder::new().spawn(move || end_after_grace(shim))?;
            return Ok(Err(Cause::Stopped));
        }
        let status = shim::end(shim)?;
        let said = String::from_utf8(memory_file::contents(stderr)?)?;
        said.lines().for_each(|line| recorder.record(Event::Shim { message: line.into() }));

        let printed = match printed {
            Ok(printed) => printed,
            Err(cause) => return Ok(Err(cause)),
        };
        Ok(match (status.code(), launch.schema.validate_reply(&printed)) {
            (Some(0), Some(answer)) => Ok(answer),
            (Some(1), _) => {
                let printed = String::from_utf8_lossy(&printed);
                Err(printed.lines().next().unwrap_or_default().to_owned().into())
            }
            _ => bail!(Failed(status, shim::error_message(&said).into())),
        })
    }
}

/// Reads all that the shim prints, unless `stop` is raised or `timeout` passes first.
fn read_to_end(mut stdout: ChildStdout, stop: &Stop, timeout: Duration) -> Result<Vec<u8>, Cause> {
    let deadline = Instant::now() + timeout;
    let (mut printed, mut buffer) = (Vec::new(), [0; 16384]);
    while printed.len() <= MAX_PRINTED_BYTES {
        if stop.wait_or(stdout.as_fd(), deadline.saturating_duration_since(Instant::now())) {
            return Err(Cause::Stopped);
        } else if Instant::now() >= deadline {
            return Err(Cause::Timeout);
        }
        match stdout.read(&mut buffer)? {
            0 => return Ok(printed),
            count => printed.extend(&buffer[..count]),
        }
    }
    Err(Cause::Launcher("the shim printed more than any reply".into()))
}

fn end_after_grace(mut shim: Child) -> Result<ExitStatus> {
    let deadline = Instant::now() + GRACE;
    while shim.try_wait()?.is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    shim::end(shim)
}
