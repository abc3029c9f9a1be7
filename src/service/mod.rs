//! The owner's service.

#![forbid(unsafe_code)]

pub mod auth;
