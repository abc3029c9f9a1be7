//! A schema: the finite set of answers that a caller will accept.
//!
//! It guarantees that the count of a schema's answers is exact, or else is reported as too large to
//! price. It relies on `spelling` to bound the schema's size, and on the validator to accept
//! nothing that was not counted.

use num_bigint::BigUint;
use serde_json::Value;

use super::spelling::{self, SchemaError};

/// Counts are exact up to two to this power, which is far past any budget.
const MAX_COUNTED_BITS: u32 = 1024;

/// A valid answer schema.
#[derive(Clone, Debug)]
pub struct Schema {
    pub(super) root: Node,
    written: Value,
}

/// A schema in the one form that all spellings parse to. A `const` is an enum of one.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    Boolean,
    Enum(Vec<Value>),
    Integer { minimum: i64, maximum: i64 },
    Object(Vec<(String, Node)>),
    Tuple(Vec<Node>),
    Array { items: Box<Node>, length: u32 },
    Union(Vec<(String, Node)>),
    String,
}

/// How many answers a schema has.
#[derive(Clone, Debug, PartialEq)]
pub enum Count {
    Exactly(BigUint),
    /// Finite, but past 2¹⁰²⁴.
    Huge,
    /// The schema holds a free-form string.
    Unbounded,
}

impl Schema {
    pub fn parse(written: Value) -> Result<Self, SchemaError> {
        let root = spelling::parse(&written)?;
        Ok(Self { root, written })
    }

    /// The schema as its author wrote it, descriptions included.
    pub fn written(&self) -> &Value {
        &self.written
    }

    pub fn has_strings(&self) -> bool {
        self.root.has_strings()
    }

    pub fn count(&self) -> Count {
        if self.has_strings() {
            return Count::Unbounded;
        }
        let ceiling = (BigUint::from(1u8) << MAX_COUNTED_BITS) + 1u8;
        match self.root.count(&ceiling) {
            count if count < ceiling => Count::Exactly(count),
            _ => Count::Huge,
        }
    }
}

impl Count {
    pub fn exact(&self) -> Option<&BigUint> {
        match self {
            Self::Exactly(count) => Some(count),
            Self::Huge | Self::Unbounded => None,
        }
    }
}

impl Node {
    fn has_strings(&self) -> bool {
        match self {
            Self::String => true,
            Self::Boolean | Self::Enum(_) | Self::Integer { .. } => false,
            Self::Object(named) | Self::Union(named) => named.iter().any(|(_, n)| n.has_strings()),
            Self::Tuple(items) => items.iter().any(Self::has_strings),
            Self::Array { items, .. } => items.has_strings(),
        }
    }

    /// Saturates at every node: six nested arrays of 64 would need gigabytes to count exactly.
    fn count(&self, ceiling: &BigUint) -> BigUint {
        let count = match self {
            Self::Boolean => BigUint::from(2u8),
            Self::Enum(values) => BigUint::from(values.len()),
            Self::Integer { minimum, maximum } => BigUint::from(maximum.abs_diff(*minimum) + 1),
            Self::Object(fields) => fields.iter().map(|(_, node)| node.count(ceiling)).product(),
            Self::Tuple(items) => items.iter().map(|node| node.count(ceiling)).product(),
            Self::Array { items, length } => items.count(ceiling).pow(*length),
            Self::Union(variants) => variants.iter().map(|(_, node)| node.count(ceiling)).sum(),
            Self::String => ceiling.clone(),
        };
        count.min(ceiling.clone())
    }
}
