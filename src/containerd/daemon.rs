//! The program that containerd runs, in a container's bundle, to start or clear away its shim.
//!
//! It guarantees that only the user who runs containerd can connect to the shim's socket, and it
//! relies on containerd to run one task for each ID.
//!
//! It serves version 2 of the task API, since containerd 1.x lacks version 3. Every release
//! understands a bare address to mean version 2, with one shim for each container.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, IntoRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Arc, mpsc};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail};
use containerd_shim_protos::api::DeleteResponse;
use containerd_shim_protos::protobuf::Message;
use containerd_shim_protos::ttrpc::Server;
use containerd_shim_protos::types::introspection::RuntimeInfo;

use super::events::Events;
use super::invocation::{Flags, socket_address, start_options};
use super::service::Service;
use super::worker;
use crate::shim::cgroup::Parent;

const RUNTIME: &str = "io.containerd.pinhole.v1";
const SERVE: &str = "serve";
const EVENTS_ADDRESS: &str = "TTRPC_ADDRESS";
/// In the bundle. containerd 1.x finds its shims through this file after a restart.
const ADDRESS_FILE: &str = "address";
/// The status of a task whose shim died before the release.
const KILLED: u32 = 128 + libc::SIGKILL as u32;

/// Runs `containerd-shim-pinhole-v1`.
pub fn main() -> ExitCode {
    match run_action() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{RUNTIME}: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn run_action() -> Result<()> {
    let usage = || anyhow!("containerd runs this program; try `ctr run --runtime {RUNTIME}`");
    let flags = Flags::parse(&Vec::from_iter(env::args_os().skip(1))).context(usage())?;
    let printed = match flags.action.as_str() {
        _ if flags.version => format!("{RUNTIME} {}\n", env!("CARGO_PKG_VERSION")).into(),
        _ if flags.info => {
            RuntimeInfo { name: RUNTIME.into(), ..Default::default() }.write_to_bytes()?
        }
        _ if flags.id.is_empty() => bail!(usage()),
        "start" => start(flags)?.into(),
        "delete" => delete().write_to_bytes()?,
        SERVE => return serve(flags),
        worker::ACTION => return worker::main(),
        _ => bail!(usage()),
    };
    Ok(io::stdout().write_all(&printed)?)
}

/// Starts the server in the background, and returns its address. The socket is bound here, so
/// containerd can connect before the server is ready.
fn start(flags: Flags) -> Result<String> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let options = start_options(flags, &input, env::var(EVENTS_ADDRESS).unwrap_or_default());
    let address = socket_address(&options);
    let listener =
        listen(socket_path(&address)).with_context(|| format!("cannot listen at {address}"))?;
    fs::write("address.new", &address).and_then(|()| fs::rename("address.new", ADDRESS_FILE))?;
    // containerd copies this pipe to its own log. It is opened for reading too, so that a write
    // does not fail while containerd is restarting.
    let log = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open("log")?;
    Command::new(env::current_exe()?)
        .args(["-namespace", &options.namespace, "-id", &options.instance_id, SERVE])
        .env(EVENTS_ADDRESS, &options.containerd_ttrpc_address)
        .stdin(OwnedFd::from(listener))
        .stdout(Stdio::null())
        .stderr(log)
        .process_group(0)
        .spawn()?;
    Ok(address)
}

fn socket_path(address: &str) -> &Path {
    Path::new(address.trim_start_matches("unix://"))
}

fn listen(path: &Path) -> io::Result<UnixListener> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path.with_file_name(""))?;
    // containerd allows one task for an ID, so a socket that is still here is a dead shim's.
    let _ = fs::remove_file(path);
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
    Ok(listener)
}

fn serve(flags: Flags) -> Result<()> {
    let address = fs::read_to_string(ADDRESS_FILE)?;
    let (events, forwarder) = Events::start(env::var(EVENTS_ADDRESS)?, flags.namespace);
    let (shutdown, asked) = mpsc::channel();
    let service = Arc::new(Service::new(events, shutdown));
    let methods = containerd_shim_protos::create_task(service).into_iter();
    // The two versions differ only in name.
    let methods = methods.map(|(name, method)| (name.replace(".v3.", ".v2."), method)).collect();
    let listener = io::stdin().as_fd().try_clone_to_owned()?.into_raw_fd();
    let mut server = Server::new().add_listener(listener)?.register_service(methods);
    server.start()?;

    asked.recv()?;
    let _ = fs::remove_file(socket_path(&address));
    server.shutdown();
    forwarder.join().map_err(|_| anyhow!("the last events were not sent"))
}

/// containerd runs this after every shim has ended. Only a shim that crashed leaves anything to
/// remove: its socket, and perhaps a cgroup.
fn delete() -> DeleteResponse {
    if let Ok(address) = fs::read_to_string(ADDRESS_FILE)
        && fs::remove_file(socket_path(&address)).is_ok()
        && let Ok(cgroups) = Parent::find()
    {
        cgroups.sweep();
    }
    let exited_at = Some(SystemTime::now().into()).into();
    DeleteResponse { exit_status: KILLED, exited_at, ..Default::default() }
}
