//! The root file systems of enclaves: building one, and giving each live enclave a copy of its own.
//!
//! A *root* starts from the host's own programs, from an OCI image or from a folder. It is built
//! once, as the *original* of a *pool*, and an enclave *leases* one of the pool's copies.

#![forbid(unsafe_code)]

mod builder;
mod host;
mod image;
mod inventory;
mod libraries;
mod packages;
mod pool;
mod python;
mod recipe;
#[cfg(test)]
mod tests;
mod unused;
mod watch;

pub use image::pin_image;
pub use inventory::Inventory;
pub use pool::{Lease, Pool, occupy};
pub use recipe::Recipe;
pub use unused::remove_unused;
#[cfg(any(test, fuzzing))]
pub use {builder::Root, image::layer::Unpacker};
