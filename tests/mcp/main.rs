//! `pinhole serve`, on both transports.

#[path = "../support/mod.rs"]
mod support;

mod asking;
mod http;
mod remote;
mod signals;
mod stdio;

use serde_json::Value;
use support::{World, boolean, eventually, request};

const REPO: &str = "acme/billing";
const SCRIPT: &str = "enclave_run_script";
const HANG: &str = "import time\ntime.sleep(600)";

fn asking(script: &str) -> Value {
    request(REPO, boolean(), script)
}

fn wait_for_enclave(world: &World, running: bool) {
    eventually("the enclave starts or ends", || {
        (world.enclave_processes().is_empty() != running).then_some(())
    });
}
