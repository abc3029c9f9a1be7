//! The container's life: starting its shim, passing signals on, and serving the gateway until it ends.
//!
//! The *shim* is the process that builds the container and waits for it. Guarantees that the agent
//! is killed when `log_stopped` says that its actions can no longer be logged, when its time is up,
//! or when the operator interrupts it while it is frozen. Relies on the shim to take the container
//! with it when it dies.

use std::io::Write;
use std::net::{Shutdown, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use futures::future::{OptionFuture, ready};
use futures::{Stream, StreamExt};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::net::UnixListener;
use tokio::process::{Child, Command};
use tokio::runtime::Runtime;
use tokio::signal::unix::signal;
use tokio_util::sync::CancellationToken;

use super::freeze::Freezer;
use super::relays::Relays;
use super::terminal::Terminal;
use crate::broker::Run;
use crate::bundle::Primary;
use crate::gateway::egress::Egress;
use crate::gateway::port::Ports;
use crate::gateway::{self, port};
use crate::shim::cgroup::{AgentCgroup, Membership};
use crate::stop::Stop;
use crate::{shim, socket};

/// The signals that ask a program to end. A frozen agent could not act on one, so it ends the run.
const ENDING: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
/// The status of a run whose time is up, as `timeout` from coreutils has it.
const TIMED_OUT: u8 = 124;

pub struct Session<'a> {
    pub run: &'a Run,
    pub primary: Primary,
    pub cgroup: Option<AgentCgroup>,
    pub freezer: Freezer,
    pub router: Router,
    pub egress: Arc<Egress>,
    pub log_stopped: &'a CancellationToken,
    pub time_limit: Option<Duration>,
}

impl Session<'_> {
    /// Returns the command's status, or 2 if the container could not start; the shim has said why.
    /// The gateway's tasks run on `runtime`. The shim is watched on another, which is never paused.
    pub fn run(self, runtime: Runtime) -> Result<u8> {
        let (tasks, state) = (runtime.handle().clone(), &self.run.broker.state);
        let relays = Relays::start(runtime)?;
        gateway::runtime()?.block_on(async {
            let mut signals = signals()?;
            let (listener, address) = socket::listen(state.path())?;
            let listener = UnixListener::from_std(listener)?;
            let mut shim = Command::from(shim::command());
            shim.args(["shim", "primary"]).arg(address.path()).arg(state.folder("empty")?);
            // In a process group of its own, so that Ctrl-C reaches it once, through this process.
            let mut shim = shim.process_group(0).spawn().context("cannot start the shim")?;

            let cgroup = self.cgroup.as_ref().map(AgentCgroup::membership);
            let received = tokio::select! {
                accepted = listener.accept() => handshake(accepted?.0, &self.primary, cgroup)?,
                _ = shim.wait() => None,
            };
            let Some((ports, switch, pty)) = received else {
                return Ok(shim.wait().await.map(|_| 2)?);
            };
            let attach = || Terminal::attach(pty, self.freezer.clone());
            let terminal = self.primary.terminal.then(attach).transpose()?;
            if let Some(cgroup) = self.cgroup {
                self.freezer.attach(cgroup, relays.switch(switch.into()));
            }
            tasks.spawn(port::serve(ports, self.router, self.egress));
            let (freezer, time) = (&self.freezer, self.time_limit);
            let status =
                watch(shim, &mut signals, terminal.as_ref(), freezer, self.log_stopped, time).await;
            // The terminal closes only once the container has gone, so this comes first.
            self.freezer.end();
            if let Some(status) = status? {
                return Ok(status);
            }
            // Ending the gateway cancels the agent's calls.
            drop((terminal, relays));
            tracing::warn!("the agent was killed, since `timeout-minutes` has run out");
            outlast_turn(self.run, signals).await.map(|()| TIMED_OUT)
        })
    }
}

fn signals() -> Result<impl Stream<Item = Signal> + Unpin> {
    let listen = |number: Signal| {
        let mut arrivals = signal((number as i32).into())?;
        anyhow::Ok(
            futures::stream::poll_fn(move |context| arrivals.poll_recv(context))
                .map(move |()| number),
        )
    };
    let signals = shim::PASSED_ON.into_iter().chain([Signal::SIGWINCH]).map(listen);
    Ok(futures::stream::select_all(signals.collect::<Result<Vec<_>>>()?))
}

/// Passes signals on until the shim has ended, and returns the run's status, or none if the time ran
/// out.
async fn watch(
    mut shim: Child,
    mut signals: impl Stream<Item = Signal> + Unpin,
    terminal: Option<&Terminal>,
    freezer: &Freezer,
    log_stopped: &CancellationToken,
    time_limit: Option<Duration>,
) -> Result<Option<u8>> {
    let mut time_is_up = std::pin::pin!(OptionFuture::from(time_limit.map(tokio::time::sleep)));
    let pid = Pid::from_raw(shim.id().context("the shim has no process ID")? as i32);
    let ended_by = loop {
        tokio::select! {
            status = shim.wait() => {
                let status = status?;
                let status = status.code().unwrap_or(128 + status.signal().unwrap_or_default());
                return Ok(Some(status as u8));
            }
            () = log_stopped.cancelled() => break Some(Signal::SIGKILL),
            Some(()) = &mut time_is_up => break None,
            Some(signal) = signals.next() => match signal {
                Signal::SIGWINCH => terminal.into_iter().for_each(Terminal::resize),
                signal if freezer.is_frozen() && ENDING.contains(&signal) => break Some(signal),
                signal => drop(kill(pid, signal)),
            },
        }
    };
    // The container dies with its shim.
    shim.kill().await?;
    Ok(ended_by.map(|signal| 128 + signal as u8))
}

/// Waits until a cancelled call has ended its turn, which it does at a mark, so that the moment at
/// which this process ends does not show how long the enclave took to die. The operator can interrupt.
async fn outlast_turn(run: &Run, signals: impl Stream<Item = Signal> + Unpin) -> Result<()> {
    let (run, stop) = (run.clone(), Stop::new()?);
    let interrupt = stop.clone();
    let mut ending = signals.filter(|signal| ready(ENDING.contains(signal)));
    tokio::select! {
        waited = tokio::task::spawn_blocking(move || run.wait_for_open_turn(&stop)) => waited?,
        _ = ending.next() => {
            interrupt.raise();
            Ok(())
        }
    }
}

/// Sends the shim the container's description, and receives the gateway's sockets, the switch that
/// pauses the shim, and the container's terminal. Gives nothing if the container did not start. It
/// may block, since there is nothing to serve until then.
fn handshake(
    shim: tokio::net::UnixStream,
    primary: &Primary,
    cgroup: Option<Membership>,
) -> Result<Option<(Ports, OwnedFd, OwnedFd)>> {
    let mut shim = shim.into_std()?;
    shim.set_nonblocking(false)?;
    let description = serde_json::to_vec(&(primary, cgroup));
    shim.write_all(&description.context("a visible path is not UTF-8")?)?;
    shim.shutdown(Shutdown::Write)?;
    let received = std::iter::from_fn(|| shim::receive_fd(&shim).transpose());
    let mut received = received.collect::<Result<Vec<_>, _>>()?.into_iter();
    let [Some(terminal), Some(switch), Some(names)] = std::array::from_fn(|_| received.next())
    else {
        return Ok(None);
    };
    let (names, listeners) =
        (UdpSocket::from(names), Vec::from_iter(received.map(TcpListener::from)));
    names.set_nonblocking(true)?;
    listeners.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
    Ok((!listeners.is_empty()).then_some((Ports { names, listeners }, switch, terminal)))
}
