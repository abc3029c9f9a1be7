//! Asks systemd for a cgroup in which this process may make cgroups of its own.
//!
//! It returns only once the process is seen to be in that cgroup. It relies on `busctl` to reach
//! systemd.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;

use super::parent::own_v2;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Moves this process into a new delegated scope, which systemd removes once it is empty.
pub fn enter_scope() -> Result<()> {
    let scope = format!("pinhole-{:016x}.scope", getrandom::u64()?);
    let mut busctl = Command::new("busctl");
    if !geteuid().is_root() {
        // MCP clients start their servers without this variable.
        let runtime = std::env::var_os("XDG_RUNTIME_DIR");
        busctl
            .arg("--user")
            .env("XDG_RUNTIME_DIR", runtime.unwrap_or(format!("/run/user/{}", geteuid()).into()));
    }
    let output = busctl
        .args(["call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1"])
        .args(["org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))"])
        .args([&scope, "fail", "3", "PIDs", "au", "1", &std::process::id().to_string()])
        .args(["Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed", "0"])
        .stdin(Stdio::null())
        .output()
        .context("cannot ask systemd for one: busctl")?;
    let refusal = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "systemd gave none: {}", refusal.trim());

    let asked = Instant::now();
    while !own_v2()?.ends_with(&scope) {
        ensure!(asked.elapsed() < TIMEOUT, "systemd did not start {scope}");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}
