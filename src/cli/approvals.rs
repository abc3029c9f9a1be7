//! `pinhole approvals`, `approve` and `deny`.

use std::io;

use anyhow::Result;
use serde_json::{Value, json};

use super::options::Common;
use super::output::{self, BOLD, DIM, say};
use crate::store::{Ledger, Waiting};
use crate::terminal;

#[derive(clap::Args)]
pub struct List {
    /// Print a line of JSON for each
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Decision {
    /// As `pinhole approvals` shows it
    id: String,
}

impl List {
    pub fn run(self, common: &Common) -> Result<bool> {
        let all = ledger(common)?.waiting_approvals()?;
        if all.is_empty() && !self.json {
            say!("No request is waiting.")?;
        }
        for waiting in &all {
            if self.json {
                let Waiting { id, caller, asked, proposal } = waiting;
                let mut line = json!({"id": id, "caller": caller, "asked": asked.to_string()});
                for (key, value) in json!(proposal).as_object().into_iter().flatten() {
                    line[key] = value.clone();
                }
                output::data(line)?;
            } else {
                show(waiting)?;
            }
        }
        Ok(true)
    }
}

impl Decision {
    pub fn approve(self, common: &Common) -> Result<bool> {
        let approved = ledger(common)?.approve(&self.id)?;
        show(&approved)?;
        say!("Approved. It runs once, when {} sends it again within a day.", approved.caller)?;
        Ok(true)
    }

    pub fn deny(self, common: &Common) -> Result<bool> {
        show(&ledger(common)?.deny(&self.id)?)?;
        say!("Denied.")?;
        Ok(true)
    }
}

/// A service often runs as another user, and the owner's own empty ledger would pass for its.
fn ledger(common: &Common) -> Result<Ledger> {
    let state = common.state()?;
    let ledger = Ledger::open(&state)?;
    if ledger.latest_run()?.is_none() {
        tracing::warn!(
            "nobody has asked anything in {}; if the service uses another directory, name it with \
             --state",
            state.path().display()
        );
    }
    Ok(ledger)
}

/// Shows all that the caller wrote. Each line of a script or prompt stands behind a bar, where it
/// cannot pass for one of Pinhole's. A named question's text is left out: it is the owner's own, and
/// its hundreds of lines would bury the arguments.
pub fn show(Waiting { id, caller, asked, proposal }: &Waiting) -> io::Result<()> {
    let (repo, bits) = (&proposal.repo, proposal.bits);
    say!("{BOLD}{id}{BOLD:#}: {caller} asks {repo}, for {bits} bits {DIM}({asked:.0}){DIM:#}")?;
    let members = proposal.request.as_object().into_iter().flatten();
    let mut text = "";
    for (key, value) in members.filter(|(key, _)| !["privateRepo", "repos"].contains(&key.as_str()))
    {
        match (key.as_str(), value) {
            ("script" | "prompt", Value::String(own)) => text = own,
            _ => say!("  {key}: {}", terminal::clean_json(&value.to_string()))?,
        }
    }
    // Python ends a line at a carriage return too, so code could hide behind a comment that has one.
    for line in text.lines().flat_map(|line| line.split('\r')) {
        say!("  {DIM}│{DIM:#} {line}")?;
    }
    say!()
}
