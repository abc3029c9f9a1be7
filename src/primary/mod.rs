//! `pinhole run`: the primary agent in a container, with the gateway as its only way out.
//!
//! The *primary agent* is the one that asks the questions, and its *workspace* is the current
//! directory. Guarantees that it starts only after `inspect` has found nothing private among the
//! files that it will see, and that the real keys and tokens stay in this process. Relies on
//! `bundle` and `shim` to build the container as described. The agent shares a kernel with the
//! enclaves: `freeze` keeps it from watching them, but not from reading their traces afterwards.

#![forbid(unsafe_code)]

mod account;
mod agent;
mod certificates;
mod credentials;
mod environment;
mod freeze;
mod git_config;
mod git_identity;
mod github;
mod inspect;
mod log_writer;
mod machine;
mod policy;
mod preamble;
mod recipe;
mod relays;
mod resolver;
mod search_path;
mod session;
mod sources;
mod terminal;
mod toolchains;
mod tools;
mod view;
mod worktree;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::http::{StatusCode, Uri};
use nix::unistd::{getegid, geteuid};
use serde::de::IgnoredAny;

pub use self::policy::Policy;
pub use self::search_path::leave_workspace;
pub use self::sources::Sources;

use self::agent::Agent;
use self::environment::Variables;
use self::freeze::Freezer;
use self::inspect::Hidden;
use self::log_writer::LogWriter;
use self::session::Session;
use self::terminal::Terminal;
use crate::broker::Run;
use crate::bundle::{GATEWAY, HostView, Primary};
use crate::disclosure::json::excerpt;
use crate::disclosure::latest_mark;
use crate::event::Event;
use crate::gateway::egress::{Egress, Exception, open_ports};
use crate::gateway::{self, mcp, model};
use crate::launch::Upstreams;
use crate::shim;
use crate::shim::cgroup::{AgentCgroup, AgentLimits};
use crate::store::{Proposals, State};
use crate::workflow::Settings;

/// How much longer than the slowest possible call the agent's MCP client is told to wait. It covers
/// the random delay that is added to a reply, and the time before a call's clock starts.
const CLIENT_MARGIN: Duration = Duration::from_secs(60);

/// The operator's choices about the primary agent.
pub struct Options {
    /// Files and folders that the agent may read.
    pub expose: Vec<PathBuf>,
    /// Variables to pass, each as `NAME` or `NAME=VALUE`.
    pub env: Vec<String>,
    /// Private addresses that an allowed domain may lead to.
    pub allow_address: Vec<Exception>,
    pub no_quote: bool,
    /// Whether the agent is frozen during each metered call.
    pub freeze: bool,
    pub limits: AgentLimits,
    /// If it is empty, the workflow's engine is started.
    pub command: Vec<String>,
}

/// Runs the agent to its end, and returns its exit status.
pub fn run(
    run: &Run,
    written: &Settings,
    mut options: Options,
    workflow_file: &Path,
    upstreams: &Upstreams,
) -> Result<u8> {
    let (workflow, state) = (&run.workflow, &run.broker.state);
    let policy = Policy::read(written)?;
    policy.unserved.brief_lines().for_each(|line| tracing::warn!("{line}"));
    let agent = Agent::choose(&options.command, written, &policy.engine, upstreams)?;
    let defaults = policy.absent_defaults(written).join(", ");
    if !defaults.is_empty() {
        tracing::warn!("these defaults of gh-aw's are not in force: {defaults}");
    }
    let Policy { engine: setup, reach: policy, .. } = policy;
    let memory = options.limits.memory_bytes.into_iter().chain(setup.limits.memory_bytes);
    options.limits.memory_bytes = memory.min();
    let token = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
    let mut view = view(run, &options, &agent.words[0], workflow_file)?;
    written.imported.iter().for_each(|file| view.protect(file));
    let command = agent.furnish(&mut view);
    let Agent { variables: mut given, providers, wires, rules, .. } = agent;
    given.extend(settings(&mut view, &options.env));
    let variables = environment::variables(given, &token, &wires, &policy.network, &options.env)?;
    let (machine, facts) = machine::describe(options.limits.memory_bytes)?;
    view.made_up.extend(facts);
    account::describe(&mut view);
    resolver::configure(&mut view, &policy.network);
    let ports = open_ports(&options.allow_address).into_iter();
    let direct_ports = ports.filter(|port| *port != GATEWAY.port()).collect();
    let (cgroup, freezer) =
        (AgentCgroup::create(options.limits, options.freeze)?, Freezer::default());
    let run = &Run { guard: options.freeze.then(|| Arc::new(freezer.clone()) as _), ..run.clone() };
    run.check_host()?;
    run.check_questions()?;
    run.keep_ready();
    ensure!(run.stage_all(), "not every repository could be staged");

    let marks = workflow.entries.iter().map(|entry| latest_mark(run.longest(entry.kind())));
    let longest_call = marks.chain(policy.servers.iter().map(|server| server.timeouts.call)).max();
    let mcp_config =
        environment::mcp_config(&token, longest_call.unwrap_or_default() + CLIENT_MARGIN);
    let terminal = shim::standard_terminal().is_some();
    let log = LogWriter::start(state, &run.id)?;
    let recorder = log.recorder();
    let egress = Arc::new(Egress::new(
        policy.network.clone(),
        options.allow_address,
        recorder.clone(),
        Terminal::is_interactive(),
    ));
    let runtime = gateway::runtime()?;
    let quote = !options.no_quote;
    let choices = tools::Choices {
        settings: written,
        policy,
        upstreams,
        workflow_file,
        token: &token,
        quote,
    };
    let toolboxes = runtime.block_on(choices.start_toolboxes(run, &view.workspace, &recorder));
    let status = toolboxes.and_then(|toolboxes| {
        let mcp = mcp::Server::new(toolboxes, recorder.clone());
        let mcp = mcp::http::router(mcp, Some(token.into()));
        let router = model::router(providers, rules, recorder.clone()).merge(mcp);
        let router = router.fallback(async move |uri: Uri| {
            recorder.record(Event::Gateway { path: excerpt(uri.path()), status: 404 });
            (StatusCode::NOT_FOUND, "Pinhole has no such route, or no key for its provider\n")
        });
        let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
        let primary = Primary {
            view,
            command,
            variables,
            mcp_config,
            machine,
            direct_ports,
            terminal,
            uid,
            gid,
        };
        let (egress, log_stopped) = (Arc::clone(&egress), log.stopped());
        let time_limit = setup.limits.time;
        Session { run, primary, cgroup, freezer, router, egress, log_stopped, time_limit }
            .run(runtime)
    });
    egress.show_deferred();
    let status = log.close().and(status)?;
    let mut proposals = Proposals::open(state, &run.id)?;
    proposals.end(status)?;
    if !proposals.all::<IgnoredAny>(false)?.is_empty() {
        tracing::info!("to see what the agent proposed: pinhole apply --run {} --dry-run", run.id);
    }
    Ok(status)
}

/// The few settings of the operator's that the agent gets, as variables and as files in `view`.
fn settings(view: &mut HostView, passed: &[String]) -> Variables {
    let mut variables = Variables::new();
    toolchains::select(view, &mut variables);
    certificates::pass_on(view, &mut variables, passed);
    git_identity::pass_on(view, &mut variables);
    variables
}

/// The host's files that the agent will see. Fails if anything private is among them.
fn view(run: &Run, options: &Options, program: &str, workflow_file: &Path) -> Result<HostView> {
    let (broker, mut view) = (&run.broker, HostView::new()?);
    options.expose.iter().try_for_each(|path| view.expose(path))?;
    let chosen = view.clone();
    view.expose_program(program)?;
    view.protect(workflow_file);
    let questions = run.workflow.questions.values();
    questions.flat_map(|question| &question.file).for_each(|file| view.protect(file));

    let states = [
        Some(broker.state.path().to_owned()),
        State::default_path().ok().and_then(|path| path.canonicalize().ok()),
    ];
    let mut private: Vec<_> =
        states.into_iter().flatten().map(|path| (path, "the state directory")).collect();
    private.push((broker.staging.snapshots.path().to_owned(), "the snapshots in"));
    private
        .extend(broker.staging.sources.local_paths().into_iter().map(|path| (path, "the source")));
    let key = crate::github::app_key_file().and_then(|path| path.canonicalize().ok());
    private.extend(key.map(|path| (path, "the GitHub App's key")));
    let exposed: Vec<_> =
        options.expose.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let hidden = Hidden {
        paths: private,
        metered: run.metered_repos()?,
        workflow: &run.workflow,
        sources: &broker.staging.sources,
    };
    let mut installations = inspect::inspect(&view, &hidden, &exposed)?;
    installations.extend(toolchains::expose(&mut view, &chosen, &hidden));
    toolchains::announce(&view, &installations);
    worktree::expose(&mut view, &hidden);
    Ok(view)
}
