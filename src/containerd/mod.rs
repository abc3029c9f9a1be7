//! Enclaves on a cluster: the runtime that containerd calls.
//!
//! containerd starts one shim for each container ([`daemon`]) and drives it over ttrpc
//! ([`service`]). The [`task`] keeps what [`spec`] lets through, has a [`worker`] run it, and
//! writes the reply to the [`log`] at a mark.

#![forbid(unsafe_code)]

mod daemon;
mod events;
mod log;
mod rootfs;
mod service;
pub mod spec;
mod task;
#[cfg(test)]
mod tests;
mod worker;

pub use daemon::main;
