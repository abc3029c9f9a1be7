//! The command line. Each command has a file, which parses, calls and prints.

#![forbid(unsafe_code)]

mod apply;
mod approvals;
mod audit;
mod backup;
mod bundle;
mod call;
mod check;
mod choices;
mod clean;
mod demo;
mod doctor;
mod help;
mod init;
mod itself;
mod leaks;
mod manual;
mod metered;
mod options;
mod output;
mod quote;
mod remote;
mod replay;
mod report;
mod request;
mod run;
mod runs;
mod serve;
mod shim;
mod stage;
mod subject;
mod sweep;
mod token;
mod trial;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::options::Common;

/// Lets an AI agent ask questions of private repositories, at a price in bits
#[derive(Parser)]
#[command(name = "pinhole", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 success, 1 the error reply or a failed check, 2 bad usage, workflow or host."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

// Building only the chosen command's arguments takes half a millisecond off each launch. A doc
// comment on a struct of arguments would then replace the command's own.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Show the guarantee on a sample repository, offline
    Demo(demo::Args),
    /// Print a starter workflow for some repositories
    Init(init::Args),
    /// Validate a workflow, and print what it allows
    Check(check::Args),
    /// Print what a question costs in bits, given the schema of its answers
    Quote(quote::Args),
    /// Prepare snapshots and root file systems ahead of the first call
    Stage(stage::Args),
    /// Remove snapshots and root file systems, but never the ledger or the private log
    Clean(clean::Args),
    /// Ask one question, here or of a service, and print the reply
    Call(call::Args),
    /// Try a call as the operator: no charge or waiting, with standard error and the cause
    Try(trial::Args),
    /// Put one request to every repository of the workflow
    Sweep(sweep::Args),
    /// Offer enclaves as MCP tools: to one agent, or as the owner's service to many
    Serve(serve::Args),
    /// Make a token for a caller of the service
    Token(token::Args),
    /// Show the requests that wait for the owner of a service
    Approvals(approvals::List),
    /// Let a waiting request run once
    Approve(approvals::Decision),
    /// Turn a waiting request down, or take back an approval that has not been used
    Deny(approvals::Decision),
    /// Copy the ledger, the private log and the proposals; safe while a server runs
    Backup {
        /// A new directory
        dir: PathBuf,
    },
    /// Enter again, from the private log, the charges that a lost or older ledger lacks
    Recover,
    /// List recent runs, with their callers and spending
    Runs(runs::Args),
    /// Print a run's charges and balances, which are safe to publish; or the owner's page of caps
    Report(report::Args),
    /// Print a run's private log, with causes
    Audit(audit::Args),
    /// Show what this host supports, and try forbidden things in real enclaves
    Doctor(doctor::Args),
    /// Write the exact container of a request as files, without running or charging it
    Bundle(bundle::Args),
    /// Rerun a logged script call, and compare its bundle and its reply
    Replay(replay::Args),
    /// Run an AI agent in a container, with only the tools and network that its workflow allows
    Run(run::Args),
    /// Check and carry out the writes that a run proposed
    Apply(apply::Args),
    /// Print a shell's completion script
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    Manpages {
        /// Such as ~/.local/share/man/man1
        dir: PathBuf,
    },
    /// Run single enclaves, for any broker
    #[command(subcommand)]
    Shim(shim::Command),
    /// Work on a task, inside an agent enclave
    #[command(hide = true)]
    Engine { task: PathBuf },
}

pub fn main() -> ExitCode {
    let Cli { command, common } = help::parse();
    crate::diagnostics::init();
    common.merge_sources().and_then(|common| run(command, &common)).unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, needs no message.
        if error.downcast_ref().map(std::io::Error::kind) != Some(ErrorKind::BrokenPipe) {
            let message = crate::terminal::clean(&format!("{error:#}"));
            let _ = writeln!(std::io::stderr(), "pinhole: {message}");
        }
        ExitCode::from(2)
    })
}

fn run(command: Command, common: &Common) -> Result<ExitCode> {
    let passed = match command {
        Command::Demo(args) => args.run()?,
        Command::Init(args) => args.run(common)?,
        Command::Check(args) => args.run(common)?,
        Command::Quote(args) => args.run()?,
        Command::Stage(args) => args.run(common)?,
        Command::Clean(args) => args.run(common)?,
        Command::Call(args) => args.run(common)?,
        Command::Try(args) => args.run(common)?,
        Command::Sweep(args) => args.run(common)?,
        Command::Serve(args) => args.run(common)?,
        Command::Token(args) => args.run()?,
        Command::Approvals(args) => args.run(common)?,
        Command::Approve(args) => args.approve(common)?,
        Command::Deny(args) => args.deny(common)?,
        Command::Backup { dir } => backup::backup(common, &dir)?,
        Command::Recover => backup::recover(common)?,
        Command::Runs(args) => args.run(common)?,
        Command::Report(args) => args.run(common)?,
        Command::Audit(args) => args.run(common)?,
        Command::Engine { task } => crate::engine::run(&task).map(|()| true)?,
        Command::Doctor(args) => args.run(common)?,
        Command::Bundle(args) => args.run(common)?,
        Command::Replay(args) => args.run(common)?,
        Command::Apply(args) => args.run(common)?,
        Command::Completions { shell } => manual::completions(shell)?,
        Command::Manpages { dir } => manual::manpages(&dir)?,
        Command::Run(args) => return args.run(common),
        Command::Shim(command) => return command.run(common),
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
