//! Runs one enclave through `pinhole shim run`, as any other broker would.
//!
//! What the shim prints is validated again here, so even a shim that its enclave has taken over can
//! pass on nothing but an answer of the schema.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::cause::{Cause, Verdict};
use crate::disclosure::LAST_MARK;
use crate::event::{Event, Recorder};
use crate::shim::cgroup::Parent;
use crate::shim::{self, Launch};
use crate::stop::Stop;

pub struct Shim<'a> {
    /// A leased copy of the root file system.
    pub root: &'a Path,
    pub allow_unlimited: bool,
    pub show_stderr: bool,
}

/// `pinhole shim ACTION`.
pub fn command(action: &str) -> Command {
    let mut shim = shim::command();
    // Ctrl-C is for the broker alone. The shim notices the broker's death, and cleans up.
    shim.args(["shim", action]).process_group(0);
    shim
}

impl Shim<'_> {
    pub fn run(&self, launch: Launch, recorder: &Recorder, stop: &Stop) -> Result<Verdict> {
        // The cause of a failure is then the line before the error reply.
        let launch = Launch { cause_file: Some("/dev/stdout".into()), ..launch };
        let mut stderr = File::from(memfd_create("shim", MFdFlags::MFD_CLOEXEC)?);
        let mut shim = command("run");
        shim.arg("--root").arg(self.root);
        shim.args(self.allow_unlimited.then_some("--allow-unlimited"));
        if self.show_stderr {
            shim.arg("--show-stderr");
        } else {
            shim.stderr(stderr.try_clone()?);
        }
        let mut shim = shim.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut stdin, mut stdout) =
            shim.stdin.take().zip(shim.stdout.take()).context("no pipes to the shim")?;
        // If this fails the shim has ended, and its status says why.
        let _ = stdin.write_all(launch.to_json()?.as_bytes());
        drop(stdin);

        if stop.wait_or(stdout.as_fd(), LAST_MARK) {
            // A shim whose reply nobody reads kills its enclave and cleans up, in its own time.
            drop(stdout);
            std::thread::Builder::new().spawn(move || shim.wait())?;
            return Ok(Err(Cause::Stopped));
        }
        let mut printed = String::new();
        let (read, status) = (stdout.read_to_string(&mut printed), shim.wait()?);
        read?;
        if status.signal().is_some() {
            // A shim that was killed has left its cgroup behind.
            Parent::find().iter().for_each(Parent::sweep);
        }
        let mut said = String::new();
        stderr.rewind()?;
        stderr.read_to_string(&mut said)?;
        said.lines().for_each(|line| recorder.record(Event::Shim { message: line.into() }));

        Ok(match (status.code(), launch.schema.validate_reply(printed.as_bytes())) {
            (Some(0), Some(answer)) => Ok(answer),
            (Some(1), _) => Err(printed.lines().next().unwrap_or_default().to_owned().into()),
            _ => bail!("the shim failed ({status}) {}", shim::complaint(&said)),
        })
    }
}
