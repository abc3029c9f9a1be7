//! Pinhole lets an AI agent ask questions of private repositories, at a price in bits.
//!
//! The interfaces are the command line, MCP and the shims: see the README. This library holds
//! only the entry points of the programs.

// The fuzz targets reach a small part of the code, and the rest is then not compiled for them.
#![cfg_attr(fuzzing, allow(dead_code, unused_imports))]

mod broker;
mod bundle;
mod catalog;
mod cause;
mod cli;
mod clock;
mod containerd;
mod diagnostics;
mod disclosure;
mod doctor;
mod enclave_tools;
mod engine;
mod event;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod gateway;
mod git;
mod github;
mod http;
mod input;
mod janitor;
mod jwt;
mod launch;
mod outputs;
mod parallel;
mod primary;
mod progress;
mod rootfs;
mod service;
mod shim;
mod socket;
mod stop;
mod store;
mod terminal;
mod toolsets;
mod values;
mod workflow;

/// Runs the `pinhole` command with this process's arguments.
#[cfg(not(fuzzing))]
pub fn main() -> std::process::ExitCode {
    shim::use_builtin_name_services();
    shim::return_large_blocks();
    cli::main()
}

/// Runs `containerd-shim-pinhole-v1` with this process's arguments.
#[cfg(not(fuzzing))]
pub fn containerd_shim() -> std::process::ExitCode {
    shim::use_builtin_name_services();
    containerd::main()
}
