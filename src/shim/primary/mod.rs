//! Runs the container of the primary agent, which is the agent that asks the questions.
//!
//! `pinhole run` sends the container's description over a socket, and gets back the sockets at the
//! veth's far end and the terminal, so that no byte of the agent's traffic passes through the shim.
//! The shim stays to answer a few of the agent's system calls, in [`calls`].
//!
//! It guarantees that the container's root starts empty, and that its only network leads to those
//! sockets. It relies on `pinhole run` to choose what of the host is mounted.

mod calls;
mod files;
mod interfaces;
mod watches;

use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};
use nix::errno::Errno;

use super::cgroup::Membership;
use super::container::{Container, Plan};
use super::init::Init;
use super::network::Network;
use super::sys::answering::install_with_listener;
use super::watch::Caller;
use super::{confine, privilege, sys};
use crate::bundle::{Bundle, Filter, GATEWAY, HostView, NAME_SERVER, Primary, Scratch};

/// The steps of building the primary agent's container that no enclave has, in their order.
pub struct Jail {
    scratch: Scratch,
    view: HostView,
    /// Carries the filter's listener out.
    shim: UnixStream,
}

impl Jail {
    pub(super) fn mount_proc(&self) -> Result<()> {
        files::mount_proc(&self.scratch)
    }

    pub(super) fn furnish(&self) -> Result<()> {
        files::furnish(&self.view)
    }

    pub(super) fn install(&self, filter: &Filter) -> Result<()> {
        // From Linux 5.19, a signal cannot end a call while the shim is writing its answer.
        let install = |flags| install_with_listener(&filter.program(), flags);
        let uninterrupted = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
        match uninterrupted.or_else(|_| install(0)) {
            Ok(listener) => Ok(sys::send_fd(&self.shim, listener.as_fd())?),
            // A process can have only one listener. Without it, the calls for the shim just fail.
            Err(Errno::EBUSY) => confine::seccomp(filter),
            Err(error) => Err(error).context("no seccomp filter can be installed"),
        }
    }
}

/// Returns the command's status. `scratch` is an empty folder, which only this process sees change.
pub fn run(socket: &Path, scratch: &Path) -> Result<i32> {
    let caller = Caller::watch()?;
    let gateway = UnixStream::connect(socket).context("cannot reach `pinhole run`")?;
    let (primary, cgroup): (Primary, Option<Membership>) =
        serde_json::from_reader(std::io::BufReader::new(&gateway))?;
    let scratch = Scratch(scratch.to_owned());
    let bundle = Bundle::primary(&primary, &scratch)?;

    let privileges = privilege::acquire()?;
    let (network, sockets) = Network::veth_and(true, || open_sockets(&primary.direct_ports))?;
    let mut sockets = sockets.context("cannot open the gateway's ports")?;
    if !privileges.is_rootless {
        privilege::enter_mount_namespace()?;
    }
    privileges.map_to(primary.uid, primary.gid)?;
    files::prepare(&scratch, &primary.view.made_up)?;
    let (rootfs, (from_inside, shim)) = (scratch.root(), UnixStream::pair()?);
    let jail = Jail { scratch, view: primary.view, shim };
    let (mut container, terminal) = Container::start(
        Plan {
            spec: bundle.spec.clone(),
            init: Init { bundle: Rc::new(bundle), jail: Some(Rc::new(jail)), is_ahead: false },
            rootfs: &rootfs,
            cgroup: cgroup.as_ref(),
            network: &network,
            stdio: [None, None, None],
        },
        None,
    )?;

    // This process will not fork again, so it may now start a thread.
    let (switch, switched) = UnixStream::pair()?;
    if let Some(listener) = sys::receive_fd(&from_inside)? {
        std::thread::Builder::new().spawn(move || {
            if let Err(error) = calls::serve(&listener, &switched, primary.machine) {
                tracing::warn!("{UNANSWERED}: {error}");
            }
        })?;
    } else {
        drop(switched);
        tracing::warn!("{UNANSWERED}: the container that Pinhole runs in has a seccomp listener");
    }
    sockets.push(network.listener.context("the veth has no socket")?.into());
    for fd in [terminal, switch.into()].into_iter().chain(sockets) {
        sys::send_fd(&gateway, fd.as_fd())?;
    }
    gateway.shutdown(std::net::Shutdown::Write)?;

    while let Some(signal) = caller.next_signal(container.exited())? {
        container.signal(signal)?;
    }
    container.wait()
}

const UNANSWERED: &str = "the agent cannot watch files, list interfaces or call sysinfo";

/// The name server's socket, and a listening one for each port. Runs in the gateway's namespace.
fn open_sockets(ports: &[u16]) -> Result<Vec<OwnedFd>> {
    // This setting is the namespace's own. Only a root without `CAP_NET_BIND_SERVICE` needs it.
    let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    let mut sockets = vec![UdpSocket::bind(NAME_SERVER)?.into()];
    for &port in ports {
        sockets.push(TcpListener::bind((*GATEWAY.ip(), port))?.into());
    }
    Ok(sockets)
}
