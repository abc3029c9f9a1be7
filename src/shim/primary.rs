//! Runs the container of the primary agent, which is the agent that asks the questions.
//!
//! `pinhole run` sends the container's description over a socket, and gets back the veth's
//! listening socket and the terminal, so that no byte of the agent's traffic passes through the
//! shim.
//!
//! It guarantees that the container's root starts empty, and that its only network leads to that
//! listening socket. It relies on `pinhole run` to choose what of the host is mounted.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};

use super::cgroup::Membership;
use super::container::{Container, Plan};
use super::init::Init;
use super::network::Network;
use super::watch::Caller;
use super::{privilege, sys};
use crate::bundle::{Bundle, Primary};

/// Returns the command's status. `root` is an empty folder, which only this process sees change.
pub fn run(socket: &Path, root: &Path) -> Result<i32> {
    let caller = Caller::watch()?;
    let gateway = UnixStream::connect(socket).context("cannot reach `pinhole run`")?;
    let (primary, cgroup): (Primary, Option<Membership>) =
        serde_json::from_reader(std::io::BufReader::new(&gateway))?;
    let bundle = Bundle::primary(&primary)?;

    let privileges = privilege::acquire()?;
    let network = Network::veth(true)?;
    if !privileges.is_rootless {
        privilege::enter_mount_namespace()?;
    }
    privileges.map_to(primary.uid, primary.gid)?;
    mount(
        Some("root"),
        root,
        Some("tmpfs"),
        MsFlags::MS_NOSUID | MsFlags::MS_NODEV,
        Some("mode=755"),
    )?;
    let (mut container, terminal) = Container::start(Plan {
        spec: bundle.spec.clone(),
        init: Init { bundle: Rc::new(bundle), links: primary.view.links },
        rootfs: root,
        cgroup: cgroup.as_ref(),
        network: &network,
        stdio: [None, None, None],
    })?;
    sys::send_fd(&gateway, network.listener.context("the veth has no socket")?.as_fd())?;
    sys::send_fd(&gateway, terminal.as_fd())?;

    while let Some(signal) = caller.next_signal(container.exited())? {
        container.signal(signal)?;
    }
    container.wait()
}
