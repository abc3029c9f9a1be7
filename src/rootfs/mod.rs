//! The root file systems of enclaves: building one, and giving each live enclave a copy of its own.

#![forbid(unsafe_code)]

mod pool;
mod recipe;

pub use pool::{Lease, Pool, occupy};
pub use recipe::Recipe;
