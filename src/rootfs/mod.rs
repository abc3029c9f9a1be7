//! The root file systems of enclaves: building one, and giving each live enclave a copy of its own.

#![forbid(unsafe_code)]

mod inventory;
mod pool;
mod recipe;

pub use inventory::Inventory;
pub use pool::{Lease, Pool, occupy};
pub use recipe::Recipe;

/// Turns a reference to an image into one that names its digest.
pub fn pin_image(reference: &str) -> anyhow::Result<String> {
    anyhow::bail!("cannot pull {reference}: only the default root file system can be built")
}
