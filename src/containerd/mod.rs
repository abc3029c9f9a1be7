//! The runtime that containerd calls, which runs a container or a Kubernetes pod as a script
//! enclave.
//!
//! containerd starts one server for each container ([`daemon`]), which it calls a shim, and drives
//! it over ttrpc ([`service`]). The [`task`] keeps what [`spec`] lets through, has a [`worker`] run
//! it, and writes the reply to the [`log`] at a mark.
//!
//! It guarantees that containerd sees nothing of an enclave but that one reply and its mark. It
//! keeps no ledger, so it relies on whoever creates the container to charge for it, and on the node
//! being trusted.

#![forbid(unsafe_code)]

mod daemon;
mod events;
mod invocation;
mod log;
mod rootfs;
mod service;
pub mod spec;
mod task;
#[cfg(test)]
mod tests;
mod worker;

pub use daemon::main;
