//! gVisor's program on the host: where it is, and what to tell the operator if it is unfit.
//!
//! It guarantees that each fault names its fix. A version is only a first test: it relies on its
//! callers to start a sandbox before they charge for one.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Error, Result, anyhow, ensure};

use crate::shim::host;

/// The date of the oldest release that is tested. Debian 12's cannot be passed a descriptor.
const OLDEST: u32 = 20240729;
const FIX: &str = "install gVisor 20240729 or later, such as Debian 13's package `runsc`";

pub struct Runsc {
    pub path: PathBuf,
}

impl Runsc {
    pub fn find() -> Result<Self> {
        let missing = || format!("`runtime: gvisor` needs runsc, which is not on PATH; {FIX}");
        Ok(Self { path: which::which("runsc").ok().with_context(missing)?.canonicalize()? })
    }

    /// Returns its version, such as `0.0~20240729.0` or `release-20240729.0`, unless that is too old.
    pub fn check(&self) -> Result<String> {
        let path = self.path.display();
        let ran = Command::new(&self.path).arg("--version").env_clear().output();
        let ran = ran.map_err(|error| anyhow!("cannot run {path}: {error}; {FIX}"))?;
        let printed = String::from_utf8_lossy(&ran.stdout);
        let version = printed.lines().find_map(|line| line.strip_prefix("runsc version "));
        let version = version.with_context(|| format!("{path} does not give a version; {FIX}"))?;
        // A build from source may have no date.
        let mut numbers = version.split(|c: char| !c.is_ascii_digit());
        let date = numbers.find(|digits| digits.len() == 8).and_then(|date| date.parse().ok());
        ensure!(date.unwrap_or(OLDEST) >= OLDEST, "{path} is too old ({version}); {FIX}");
        Ok(version.to_owned())
    }

    /// Why no sandbox started. The keeper and the guest say what is wrong in one line, and any other
    /// complaint is `runsc`'s.
    pub(super) fn explain(&self, complaints: &str) -> Error {
        if let Err(unfit) = self.check() {
            return unfit;
        }
        if let Some(ours) = complaints.lines().find_map(|line| line.strip_prefix("pinhole: ")) {
            return anyhow!("cannot start the sandbox: {ours}");
        }
        host::explain(anyhow!(
            "{} cannot start a sandbox, for which it needs user namespaces, seccomp and ptrace: {:.300}",
            self.path.display(),
            complaints.lines().next().unwrap_or("it said nothing")
        ))
    }
}
