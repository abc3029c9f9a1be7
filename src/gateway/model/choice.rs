//! Finds out which of OpenAI's two wire formats a model takes.
//!
//! Some models take tools only on Responses, and some servers have only Chat Completions. An engine
//! asks `GET /model-route` which to use. If the provider turns that one down, the proxy names the
//! other from then on, and the engine starts again.
//!
//! The choice changes at most once. It starts from the operator's settings alone and ends with its
//! call: an enclave can provoke a change, so a choice that was remembered would carry a bit to the
//! next enclave.

use std::sync::Mutex;

use super::wire::Wire;
use crate::parallel::lock;

pub struct WireChoice(Mutex<Choice>);

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    /// The provider has neither accepted a request nor turned this format down.
    Guessed(Wire),
    Known(Wire),
}

impl WireChoice {
    pub fn new(guess: Wire) -> Self {
        Self(Mutex::new(Choice::Guessed(guess)))
    }

    pub fn current(&self) -> Wire {
        let (Choice::Guessed(wire) | Choice::Known(wire)) = *lock(&self.0);
        wire
    }

    /// Notes that the provider accepted a request in `wire`.
    pub fn confirm(&self, wire: Wire) {
        let mut choice = lock(&self.0);
        if *choice == Choice::Guessed(wire) {
            *choice = Choice::Known(wire);
        }
    }

    /// Notes that the provider turned `wire` down.
    pub fn switch_from(&self, wire: Wire) {
        let mut choice = lock(&self.0);
        if *choice == Choice::Guessed(wire) {
            *choice = Choice::Known(wire.alternative().unwrap_or(wire));
        }
    }
}
