//! What a caller may learn, and what that costs.
//!
//! A caller sees two things of a call: its reply, and the time at which the reply comes. Each pair
//! that it could tell apart is an *outcome*. This module guarantees that a call's price is at least
//! the number of its outcomes, and `docs/bound.md` derives the bound from that. It relies on the
//! broker to charge the price first, and to show the caller nothing else.
//!
//! Everything here is a pure function, and imports nothing from the rest of Pinhole.
//! `docs/architecture.md` has a glossary.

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
pub use request::{Kind, MAX_REQUEST_BYTES, Named, Request};
pub use schema::{Count, Schema};
pub use sensitivity::Sensitivity;
