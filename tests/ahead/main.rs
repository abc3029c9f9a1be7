//! Enclaves that are started ahead of their calls, on the real kernel.
//!
//! `e2e/gvisor/run` runs the same tests under gVisor.

#[path = "../support/mod.rs"]
mod support;

mod alike;
mod commands;
mod waiting;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use support::mcp::Piped;
use support::{World, boolean, eventually, host, is_gvisor, request};

const REPO: &str = "acme/billing";
const OTHER: &str = "acme/payroll";
const SCRIPT: &str = "enclave_run_script";
const TIMEOUT: &str = "timeout: 300";
/// Runs until the file `go` appears in its snapshot.
const HELD: &str =
    "import os, time\nwhile not os.path.exists('repo/go'): time.sleep(0.01)\nprint('true')";
/// Answers whether the enclave was started ahead. The stand-in for the script had the first inode
/// number of its folder, so the script has a later one than it would in a cold enclave.
const WAS_AHEAD: &str = "import os
print('true' if os.stat('/tmp/script.py').st_ino > os.stat('/tmp').st_ino + 1 else 'false')";

fn ok(result: impl Into<Value>) -> Value {
    json!({"status": "ok", "result": result.into()})
}

fn asking(script: &str) -> Value {
    request(REPO, boolean(), script)
}

/// The shims of `broker` that were started ahead, whether they still wait or not.
fn shims(broker: u32) -> Vec<u32> {
    let mut shims = host::processes_with("cmdline", "\0--ahead");
    shims.retain(|&pid| host::status(pid, "PPid") == broker.to_string());
    shims
}

/// Python, or gVisor's kernel with Python in it, if that is stopped.
fn stopped(shim: u32) -> Option<u32> {
    host::descendants(shim).into_iter().find(|&pid| host::status(pid, "State").starts_with('T'))
}

/// Returns their shims, once exactly `count` enclaves wait.
fn waiting(broker: u32, count: usize) -> Vec<u32> {
    eventually("enclaves wait", || {
        let shims = shims(broker);
        (shims.len() == count && shims.iter().all(|&shim| stopped(shim).is_some())).then_some(shims)
    })
}

/// A server whose two enclaves wait: one for a call, and one for its free check.
fn serve(world: &World) -> Piped {
    let client = Piped::start(world.pinhole(&["serve"]));
    waiting(client.server.id(), 2);
    client
}

/// A mount names its source from the top of that file system, so only the end of the path is sure.
fn seeing_a_snapshot(world: &World) -> Vec<u32> {
    let name = world.path("").file_name().unwrap().to_str().unwrap().to_owned();
    host::processes_with("mountinfo", &format!("{name}/state/snapshots/"))
}

/// Waits until an enclave has the snapshot of [`REPO`], and returns the snapshot's folder.
fn wait_for_call(world: &World) -> std::path::PathBuf {
    eventually("an enclave has the snapshot", || seeing_a_snapshot(world).pop());
    world.path(&format!("state/snapshots/{REPO}/.newest/tree"))
}
