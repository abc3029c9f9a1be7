use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::FalseyValueParser;

use super::metered::Metered;
use super::options::Common;
use crate::gateway::egress::Exception;
use crate::primary;
use crate::shim::cgroup::AgentLimits;
use crate::values::Limits;
use crate::workflow::Bound;

const EXAMPLES: &str = "Examples:
  pinhole run --workflow .github/workflows/triage.md
  pinhole run --workflow enclaves.md --freeze -- python3 agent.py

The agent may write to the current directory, and finds its tools at PINHOLE_MCP_URL. What it
proposes for GitHub waits for `pinhole apply`.";

#[derive(clap::Args)]
#[command(override_usage = "pinhole run [OPTIONS] [-- <CMD>...]", after_help = EXAMPLES)]
pub struct Args {
    /// Make this file or folder readable to the agent; repeatable
    #[arg(long, value_name = "PATH")]
    expose: Vec<PathBuf>,
    /// Pass this variable to the agent; repeatable
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Let an allowed domain lead to this private address, port or range; repeatable
    #[arg(long, value_name = "ADDRESS")]
    allow_address: Vec<Exception>,
    /// Do not offer the free tools: enclave_quote, enclave_repos and enclave_rehearse
    #[arg(long, env = "PINHOLE_NO_QUOTE", value_parser = FalseyValueParser::new())]
    no_quote: bool,
    /// Freeze the agent during each metered call, so that it cannot watch the enclave run
    #[arg(long, env = "PINHOLE_FREEZE", value_parser = FalseyValueParser::new())]
    freeze: bool,
    /// Do not freeze the workflow's engine, as is otherwise done when there is no CMD
    #[arg(long, conflicts_with = "command")]
    no_freeze: bool,
    /// The most memory for the agent and all that it starts, as in 4g
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    memory_limit: Option<u64>,
    /// The most processes and threads that the agent may have
    #[arg(long, value_name = "N", value_parser = pids)]
    pids_limit: Option<u64>,
    /// The agent, with its own prompt. Without it, the workflow's engine runs on the workflow's body
    #[arg(trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
    #[command(flatten)]
    metered: Metered,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        let limits = AgentLimits { memory_bytes: self.memory_limit, pids: self.pids_limit };
        let Self { expose, env, allow_address, no_quote, freeze, command, metered, .. } = self;
        primary::leave_workspace()?;
        let workflow = common.any_workflow()?;
        ensure!(
            workflow.service.is_none(),
            "no agent may run beside a `service`; use `serve --http`"
        );
        let settings = common.settings(&workflow, command.is_empty())?;
        // Freezing needs a cgroup, which a workflow without a metered repository can do without.
        let by_default = command.is_empty() && workflow.bound(true).is_some();
        let freeze = (freeze || by_default) && !self.no_freeze;
        let options =
            primary::Options { expose, env, allow_address, no_quote, freeze, limits, command };
        let run = metered.begin(common, workflow, common.run_or_fresh()?)?;
        run.workflow.bound(freeze).into_iter().for_each(Bound::announce);
        let status =
            primary::run(&run, &settings, options, common.workflow_file()?, &common.upstreams());
        run.broker.flush();
        Ok(status?.into())
    }
}

// These two are spelt as an enclave's limits are.

fn memory(text: &str) -> Result<u64, String> {
    let mut limits = Limits::SCRIPT;
    limits.set("memory-limit", &text.into()).map(|()| limits.memory_bytes)
}

fn pids(text: &str) -> Result<u64, String> {
    let mut limits = Limits::SCRIPT;
    limits.set("pids-limit", &text.into()).map(|()| limits.pids)
}
