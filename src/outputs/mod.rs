//! Outputs: writes to GitHub that the primary agent proposes, and that `apply` checks again and
//! carries out after the run. `kinds` has what differs from one kind of output to the next.

#![forbid(unsafe_code)]

mod allowed;
mod clean;
mod export;
mod heading;
mod kinds;
mod patch;
mod plan;
mod proposal;
mod rules;
#[cfg(test)]
mod tests;
mod tools;
mod writer;

pub use allowed::Allowed;
pub use export::Export;
pub use plan::{Plan, Step};
pub use tools::begin;
pub use writer::{Applied, Writer};
