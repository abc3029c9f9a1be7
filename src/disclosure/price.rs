//! Prices and balances.
//!
//! A price is a number of outcomes, and a budget of `n` bits admits calls for as long as the
//! product of their prices is at most 2ⁿ. That comparison is guaranteed to be exact, since it uses
//! whole numbers of any size; fractions of a bit are for display only. It relies on the schema's
//! count of its answers.

use std::fmt;
use std::str::FromStr;

use num_bigint::BigUint;
use serde::Serialize;

use super::release::{MARKS, Terms};

/// Pays for which of the twelve marks the reply comes at.
const TIMING_BITS: u64 = 4;
/// Pays for whether the reply is an answer or the error.
const STATUS_BITS: u64 = 1;

/// How calls are priced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Accounting {
    /// Whole bits: those of the answer, 4 for timing and 1 for status
    #[default]
    Standard,
    /// The outcomes that a call really has; allows deadlineMs and fallback
    Exact,
}

/// A number of outcomes that a caller can tell apart. Prices multiply.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Price(BigUint);

/// A budget, and what has been charged to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Allowance {
    pub bits: u32,
    pub spent: Price,
}

impl Accounting {
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Exact => "exact",
        }
    }

    pub fn price(self, answers: &BigUint, terms: &Terms) -> Price {
        match self {
            Self::Standard => Price::of_bits((answers - 1u8).bits() + TIMING_BITS + STATUS_BITS),
            Self::Exact => {
                let outcomes = (answers + errors(terms)) * times(terms);
                // A free call could be repeated without end, so the least price is one bit.
                Price(outcomes.max(BigUint::from(2u8)))
            }
        }
    }

    /// The most answers that a schema may have for `allowance` to admit it; zero if none would do.
    pub fn most_answers(self, allowance: &Allowance, terms: &Terms) -> BigUint {
        self.most(allowance, errors(terms), times(terms))
    }

    /// The same, for a call with both a deadline and a fallback.
    pub fn most_answers_on_any_terms(self, allowance: &Allowance) -> BigUint {
        self.most(allowance, 0, 1)
    }

    fn most(self, allowance: &Allowance, errors: u8, times: usize) -> BigUint {
        let Price(room) = allowance.room();
        if room < BigUint::from(2u8) {
            return BigUint::ZERO;
        }
        match self {
            Self::Standard => Price::of_bits(room.bits() - 1).0 >> (TIMING_BITS + STATUS_BITS),
            Self::Exact => (room / times).max(errors.into()) - errors,
        }
    }
}

/// How many error replies a call can have: none if a fallback replaces the error.
fn errors(terms: &Terms) -> u8 {
    terms.fallback.is_none().into()
}

/// At how many different times a call can end.
fn times(terms: &Terms) -> usize {
    if terms.deadline.is_some() { 1 } else { MARKS.len() }
}

impl Price {
    /// The price of a single outcome, which tells the caller nothing.
    pub fn free() -> Self {
        Self::of_bits(0)
    }

    pub fn of_bits(bits: u64) -> Self {
        Self(BigUint::from(1u8) << bits)
    }

    /// The price of both calls together.
    pub fn and(&self, other: &Self) -> Self {
        Self(&self.0 * &other.0)
    }

    /// The price of `calls` such calls together.
    pub fn times(&self, calls: u32) -> Self {
        Self(self.0.pow(calls))
    }

    /// The price in bits, rounded up to a thousandth.
    pub fn bits(&self) -> Bits {
        let dropped = self.0.bits().saturating_sub(53);
        let leading = u64::try_from(&self.0 >> dropped).unwrap_or(u64::MAX);
        Bits((((leading as f64).log2() + dropped as f64) * 1000.0).ceil() as u64)
    }
}

impl fmt::Display for Price {
    /// The number of outcomes.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Price {
    type Err = ();

    fn from_str(outcomes: &str) -> Result<Self, ()> {
        outcomes.parse().ok().filter(|outcomes| *outcomes != BigUint::ZERO).map(Self).ok_or(())
    }
}

impl Allowance {
    /// With nothing spent yet.
    pub fn fresh(bits: u32) -> Self {
        Self { bits, spent: Price::free() }
    }

    pub fn admits(&self, price: &Price) -> bool {
        self.spent.and(price) <= Price::of_bits(self.bits.into())
    }

    /// The highest price that would still be admitted.
    pub fn room(&self) -> Price {
        Price(Price::of_bits(self.bits.into()).0 / &self.spent.0)
    }

    pub fn remaining(&self) -> Bits {
        Bits((u64::from(self.bits) * 1000).saturating_sub(self.spent.bits().0))
    }
}

/// An amount of information for people to read, in thousandths of a bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(from = "f64")]
pub struct Bits(u64);

impl Bits {
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

impl From<f64> for Bits {
    fn from(bits: f64) -> Self {
        Self((bits * 1000.0).round() as u64)
    }
}

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.as_f64().fmt(f)
    }
}

impl Serialize for Bits {
    /// Whole bits are JSON integers.
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % 1000 {
            0 => serializer.serialize_u64(self.0 / 1000),
            _ => serializer.serialize_f64(self.as_f64()),
        }
    }
}
