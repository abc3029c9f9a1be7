//! Each CLI, frozen for two minutes, which is long enough for its own timers to run out.

use crate::engine::runs_the_body_with_every_tool;
use crate::{CLAUDE, CODEX, COPILOT, asks_an_enclave};

#[test]
#[ignore = "too slow for every change: just test-freeze"]
fn claude() {
    asks_an_enclave(&CLAUDE, 60, 120_000);
}

#[test]
#[ignore = "too slow for every change: just test-freeze"]
fn codex() {
    asks_an_enclave(&CODEX, 60, 120_000);
}

#[test]
#[ignore = "too slow for every change: just test-freeze"]
fn copilot() {
    asks_an_enclave(&COPILOT, 60, 120_000);
}

#[test]
#[ignore = "too slow for every change: just test-freeze"]
fn as_the_engine() {
    std::thread::scope(|scope| {
        for cli in [&CLAUDE, &CODEX, &COPILOT] {
            scope.spawn(|| runs_the_body_with_every_tool(cli, None, 60));
        }
    });
}
