//! The container's life: starting its shim, passing signals on, and serving the gateway until it ends.
//!
//! The *shim* is the process that builds the container and waits for it. Guarantees that the agent
//! is killed when `log_stopped` says that its actions can no longer be logged. Relies on the shim to
//! take the container with it when it dies.

use std::io::Write;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use futures::StreamExt;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::net::{TcpListener, UnixListener};
use tokio::process::Command;
use tokio::signal::unix::signal;
use tokio_util::sync::CancellationToken;

use super::terminal::Terminal;
use crate::bundle::Primary;
use crate::gateway::egress::Egress;
use crate::gateway::port;
use crate::store::State;
use crate::{shim, socket};

/// Returns the command's status, or 2 if the container could not start; the shim has said why.
pub async fn run(
    state: &State,
    primary: Primary,
    router: Router,
    egress: Arc<Egress>,
    log_stopped: &CancellationToken,
) -> Result<u8> {
    let listen = |number: Signal| {
        let mut arrivals = signal((number as i32).into())?;
        anyhow::Ok(
            futures::stream::poll_fn(move |context| arrivals.poll_recv(context))
                .map(move |()| number),
        )
    };
    let signals = shim::PASSED_ON.into_iter().chain([Signal::SIGWINCH]).map(listen);
    let mut signals = futures::stream::select_all(signals.collect::<Result<Vec<_>>>()?);

    let (listener, address) = socket::listen(state.path())?;
    let listener = UnixListener::from_std(listener)?;
    let mut shim = Command::from(shim::command());
    // In a process group of its own, so that Ctrl-C reaches it once, through this process.
    shim.args(["shim", "primary"]).arg(address.path()).arg(state.folder("empty")?).process_group(0);
    let mut shim = shim.spawn().context("cannot start the shim")?;
    let pid = Pid::from_raw(shim.id().context("the shim has no process ID")? as i32);

    let received = tokio::select! {
        accepted = listener.accept() => handshake(accepted?.0, &primary)?,
        _ = shim.wait() => None,
    };
    let Some((port, pty)) = received else { return Ok(shim.wait().await.map(|_| 2)?) };
    let terminal = primary.terminal.then(|| Terminal::attach(pty)).transpose()?;
    let serving = tokio::spawn(port::serve(port, router, egress));
    let status = loop {
        tokio::select! {
            status = shim.wait() => break status?,
            // The container dies with its shim.
            () = log_stopped.cancelled() => break shim.kill().await.and(shim.wait().await)?,
            Some(signal) = signals.next() => match signal {
                Signal::SIGWINCH => terminal.iter().for_each(Terminal::resize),
                signal => drop(kill(pid, signal)),
            },
        }
    };
    serving.abort();
    Ok(status.code().unwrap_or(128 + status.signal().unwrap_or_default()) as u8)
}

/// Sends the shim the container's description, and receives the gateway's listening socket and the
/// container's terminal. Gives nothing if the container did not start. It may block, since there is
/// nothing to serve until then.
fn handshake(
    shim: tokio::net::UnixStream,
    primary: &Primary,
) -> Result<Option<(TcpListener, OwnedFd)>> {
    let mut shim = shim.into_std()?;
    shim.set_nonblocking(false)?;
    shim.write_all(&serde_json::to_vec(primary).context("a visible path is not UTF-8")?)?;
    shim.shutdown(Shutdown::Write)?;
    let Some((port, terminal)) = shim::receive_fd(&shim)?.zip(shim::receive_fd(&shim)?) else {
        return Ok(None);
    };
    let port = std::net::TcpListener::from(port);
    port.set_nonblocking(true)?;
    Ok(Some((TcpListener::from_std(port)?, terminal)))
}
