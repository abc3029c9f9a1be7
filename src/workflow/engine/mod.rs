//! The keys that choose the primary agent's *engine*, which is the agent CLI that `run` starts when
//! it is given no command, and those that limit any primary agent's time and spending.
//!
//! Guarantees that a limit which Pinhole cannot enforce closes the model, and that a sandbox which
//! it cannot give keeps the agent from starting. Relies on `primary` to act on both.

mod cli;
mod keys;
mod limits;
mod provider;
mod sandbox;
#[cfg(test)]
mod tests;
mod tools;

pub use cli::Cli;
pub use keys::{ENGINE, TOOLS, TOP_LEVEL, sections};
pub use limits::RunLimits;
pub use provider::Provider;
pub use tools::{Shell, ShellCommand};

use super::{Settings, Unserved};

/// How the primary agent is run.
#[derive(Debug)]
pub struct EngineSetup {
    /// The engine to start. There is none if a command stands in for it, or if it is closed.
    pub cli: Option<Cli>,
    pub limits: RunLimits,
    /// False if no agent may start, since the workflow asks for a sandbox that Pinhole lacks.
    pub may_start: bool,
}

impl EngineSetup {
    /// For a run of the engine if `settings` has gh-aw's defaults, and otherwise for a command.
    pub fn read(settings: &Settings, unserved: &mut Unserved) -> anyhow::Result<Self> {
        settings.read(|root| {
            let sandbox = sandbox::read(root, unserved)?;
            let mut limits = RunLimits::read(root, settings.has_defaults, unserved)?;
            limits.memory_bytes = sandbox.memory_bytes;
            let mut cli = None;
            if settings.has_defaults {
                cli = Cli::read(root, settings, sandbox.is_asked_for, unserved)?;
            } else {
                limits.has_model &= cli::sort_for_command(root, unserved)?;
                tools::sort_for_command(root, unserved)?;
            }
            Ok(Self { cli, limits, may_start: sandbox.is_open })
        })
    }

    /// A line for each thing that holds.
    pub fn grants(&self) -> Vec<String> {
        self.cli.iter().flat_map(Cli::describe).chain(self.limits.describe()).collect()
    }
}
