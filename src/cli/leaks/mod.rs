//! `doctor --leaks`: measures what an enclave can pass on through the machine that it runs on.
//!
//! In each *set-up*, a sender and a receiver try to pass a random secret through each *channel*.
//! They are the Python beside this file, and run through the real `run` and `serve`. The set-up
//! without protection is the control: a channel that carries nothing there is not measured.

mod chance;
mod setups;

use std::io;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use self::chance::{DOUBT, bits_beyond_chance};
use self::setups::{Bench, Setup};
use super::metered::RootArgs;
use super::output::{BOLD, Table, say};
use crate::progress;
use crate::store::State;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leaks {
    leaks: Vec<Leak>,
    /// The set-ups that could not be measured on this host, each with the reason.
    leaks_skipped: IndexMap<&'static str, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Leak {
    channel: String,
    setup: &'static str,
    bits_sent: u32,
    /// Beyond chance. `None` if nothing arrived either here or in the control.
    bits_received: Option<u32>,
}

impl Leaks {
    pub fn measure(state: &State, root: &RootArgs) -> Result<Self> {
        let bar = progress::bar("Measuring leaks", Setup::ALL.len() * setups::ROUNDS);
        let (bench, mut found) = (Bench::new(state, root)?, Self::default());
        for (index, setup) in Setup::ALL.into_iter().enumerate() {
            bar.set_position((index * setups::ROUNDS) as u64);
            bar.set_message(format!("Measuring leaks: {:19}", setup.name()));
            match bench.guesses(setup, || bar.inc(1)) {
                Ok(guesses) => guesses.into_iter().for_each(|(channel, (sent, guess))| {
                    let received = bits_beyond_chance(bench.secret(setup), guess, sent);
                    found.add(channel, setup, sent, received);
                }),
                Err(fault) => drop(found.leaks_skipped.insert(setup.name(), format!("{fault:#}"))),
            }
        }
        Ok(found)
    }

    /// The control comes first.
    fn add(&mut self, channel: String, setup: Setup, bits_sent: u32, received: u32) {
        let control = self.find(&channel, Setup::Unprotected).and_then(|it| it.bits_received);
        let bits_received = (received > 0 || control.is_some()).then_some(received);
        self.leaks.push(Leak { channel, setup: setup.name(), bits_sent, bits_received });
    }

    fn find(&self, channel: &str, setup: Setup) -> Option<&Leak> {
        self.leaks.iter().find(|leak| leak.channel == channel && leak.setup == setup.name())
    }

    pub fn print(&self) -> io::Result<()> {
        let confidence = 100.0 * (1.0 - DOUBT);
        say!("\n{BOLD}Bits received beyond chance{BOLD:#}, each with {confidence:.2}% confidence")?;
        let sent: IndexMap<_, _> =
            self.leaks.iter().map(|it| (&it.channel, it.bits_sent)).collect();
        let rows = sent.into_iter().map(|(channel, sent)| {
            let cell = |setup| match self.find(channel, setup).and_then(|it| it.bits_received) {
                Some(bits) => bits.to_string(),
                None => "not measured".into(),
            };
            let [a, b, c, d, e] = Setup::ALL.map(cell);
            [channel.clone(), sent.to_string(), a, b, c, d, e]
        });
        let [a, b, c, d, e] = Setup::ALL.map(Setup::name);
        Table::new(["Channel", "Sent", a, b, c, d, e], rows).print()?;
        for (setup, reason) in &self.leaks_skipped {
            say!("`{setup}` was not measured: {reason}")?;
        }
        say!("Both services have `jobs: 1`. With more, one enclave can watch another.")?;
        say!("An open channel can carry far more than was sent here. See docs/traces.md.")
    }
}

#[test]
fn a_channel_whose_control_received_nothing_is_never_called_closed() {
    let mut found = Leaks::default();
    for (channel, received) in [("works", [30, 0, 5]), ("broken", [0, 0, 5])] {
        for (setup, received) in Setup::ALL.into_iter().zip(received) {
            found.add(channel.into(), setup, 48, received);
        }
    }
    let received: Vec<_> = found.leaks.iter().map(|leak| leak.bits_received).collect();
    assert_eq!(received, [Some(30), Some(0), Some(5), None, None, Some(5)]);
}
