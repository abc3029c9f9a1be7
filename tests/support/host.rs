//! Looking at enclaves from the host.

use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

fn pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

/// A field of `/proc/PID/status`; empty if the process has gone.
pub fn status(pid: u32, field: &str) -> String {
    let status = read(pid, "status");
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.unwrap_or_default().trim().to_owned()
}

/// Processes that have a snapshot mounted from a path with `marker` in it.
pub fn processes_mounting(marker: &str) -> Vec<u32> {
    // The enclave of the free check has an empty folder there. gVisor's processes have the snapshot
    // below /tmp.
    let is_snapshot = |line: &str| {
        line.contains(marker) && line.contains("/query/repo ") && !line.contains("/empty /")
    };
    pids().filter(|&pid| read(pid, "mountinfo").lines().any(is_snapshot)).collect()
}

/// Processes that have `text` in a file of `/proc/PID`.
pub fn processes_with(file: &str, text: &str) -> Vec<u32> {
    pids().filter(|&pid| read(pid, file).contains(text)).collect()
}

pub fn children(parent: u32) -> Vec<u32> {
    pids().filter(|&pid| status(pid, "PPid") == parent.to_string()).collect()
}

pub fn descendants(parent: u32) -> Vec<u32> {
    children(parent)
        .into_iter()
        .flat_map(|child| [vec![child], descendants(child)])
        .flatten()
        .collect()
}

/// The cgroups that were made for the enclave of `pid`.
pub fn cgroups(pid: u32) -> Vec<PathBuf> {
    let folder = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        path.contains("pinhole-enclave-")
            .then(|| Path::new("/sys/fs/cgroup").join(controllers).join(path))
    };
    read(pid, "cgroup").lines().filter_map(folder).collect()
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).unwrap();
}
