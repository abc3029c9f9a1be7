//! Clean-up that happens however this process ends.

use std::ffi::OsStr;
use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// A shell that reads a pipe to its end, and then runs a command. Dropping it waits for that.
pub struct Janitor {
    shell: Child,
    pipe: Option<PipeWriter>,
    /// For the operator, if the command fails.
    failure: &'static str,
}

/// A temporary folder that Ctrl-C does not leave behind.
pub struct Scratch {
    folder: TempDir,
    _janitor: Janitor,
}

impl Janitor {
    pub fn start(command: &[impl AsRef<OsStr>], failure: &'static str) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        // A service manager or a CI job signals every process of a run, this one included.
        let script = r#"trap '' HUP INT QUIT TERM; while read -r _; do :; done; exec "$@""#;
        let shell = Command::new("sh")
            .args(["-c", script, "sh"])
            .args(command)
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of reach of the Ctrl-C that ends this process.
            .process_group(0)
            .spawn()
            .context("cannot run sh")?;
        Ok(Self { shell, pipe: Some(writer), failure })
    }

    /// The command also waits for whoever holds this.
    pub fn hold(&self) -> Result<PipeWriter> {
        Ok(self.pipe.as_ref().context("the clean-up has begun")?.try_clone()?)
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        self.pipe = None;
        if !self.shell.wait().is_ok_and(|status| status.success()) {
            tracing::warn!("{}", self.failure);
        }
    }
}

impl Scratch {
    pub fn new(prefix: &str) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(prefix).tempdir()?;
        // A child that is still ending may write once more.
        let remove = r#"! [ -e "$0" ] || rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }"#;
        let command = ["sh".as_ref(), "-c".as_ref(), remove.as_ref(), folder.path().as_os_str()];
        Ok(Self {
            _janitor: Janitor::start(&command, "a temporary folder was left behind")?,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
