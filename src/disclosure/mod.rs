//! What a caller may learn, and what that costs.
//!
//! Everything here is a pure function, and imports nothing from the rest of Pinhole.
//! `docs/bound.md` derives the guarantee from these rules.

#![forbid(unsafe_code)]

mod answer;
pub mod json;
mod price;
mod release;
mod request;
mod schema;
mod sensitivity;
mod spelling;
#[cfg(test)]
mod tests;

pub use answer::{Answer, Rejection, Reply};
pub use price::{Accounting, Allowance, Bits, Price};
pub use release::{LAST_MARK, MAX_JITTER, Terms, first_mark, latest_mark};
pub use request::{Kind, MAX_REQUEST_BYTES, Request};
pub use schema::{Count, Schema};
pub use sensitivity::Sensitivity;
