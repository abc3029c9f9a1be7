use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::FalseyValueParser;

use super::metered::Metered;
use super::options::Common;
use crate::gateway::egress::Exception;
use crate::primary;

#[derive(clap::Args)]
#[command(override_usage = "pinhole run [OPTIONS] -- <CMD>...")]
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
    /// The agent, with its own prompt
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
    #[command(flatten)]
    metered: Metered,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        let Self { expose, env, allow_address, no_quote, command, metered } = self;
        let options = primary::Options { expose, env, allow_address, no_quote, command };
        primary::leave_workspace()?;
        let workflow = common.any_workflow()?;
        ensure!(
            workflow.service.is_none(),
            "no agent may run beside a `service`; use `serve --http`"
        );
        let run = metered.begin(common, workflow, common.run_or_fresh()?)?;
        let status = primary::run(&run, options, common.workflow_file()?, &common.upstreams());
        run.broker.flush();
        Ok(status?.into())
    }
}
