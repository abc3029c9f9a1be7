//! What an enclave can and cannot do, on the real kernel, through `pinhole shim run`.
//!
//! `e2e/gvisor/run` runs the same tests under gVisor.

#[path = "../support/mod.rs"]
mod support;

mod filter;
mod forbidden;
mod launch;
mod layers;
mod lifetime;
mod limits;
mod ordinary;
mod runsc;

use std::fs;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};
use support::{CANARY, Ran, World, boolean, eventually, finish, host, is_gvisor, start};

/// Holds a script back until the test has had a look at its enclave.
const WAIT_FOR_GO: &str =
    "import os, time\nwhile not os.path.exists('/query/repo/go'): time.sleep(0.01)\n";

struct Shim {
    world: World,
    launch: Value,
}

/// A shim whose enclave has started.
struct Running {
    child: Child,
    cgroups: Vec<PathBuf>,
}

impl Shim {
    /// The snapshot belongs to the enclave's user, so that permissions alone protect nothing.
    fn new(script: &str) -> Self {
        let world = World::empty();
        let snapshot = world.path("snapshot");
        world.write("snapshot/README.md", CANARY);
        world.write("snapshot/src/naïve 名前.txt", "żółć\n");
        for entry in walkdir::WalkDir::new(&snapshot) {
            let path = entry.unwrap().into_path();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
            if nix::unistd::geteuid().is_root() {
                lchown(path, Some(65534), Some(65534)).unwrap();
            }
        }
        let mut launch = json!({
            "version": 1, "kind": "script", "snapshot": snapshot, "schema": boolean(), "script": script,
            "causeFile": world.path("cause"), "limits": {"timeout": 600},
        });
        if is_gvisor() {
            launch["runtime"] = "gvisor".into();
        }
        Self { world, launch }
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.launch[key] = value;
        self
    }

    fn limit(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.launch["limits"][key] = value.into();
        self
    }

    fn start(&self, options: &[&str]) -> Child {
        let mut command = self.world.pinhole(&["shim", "run"]);
        start(command.args(options).env("HOST_SECRET", CANARY), &self.launch.to_string())
    }

    fn run(&self) -> Ran {
        finish(self.start(&[]))
    }

    /// For scripts that check things themselves: a failed assertion shows its traceback.
    #[track_caller]
    fn passes(&self) {
        finish(self.start(&["--show-stderr"])).is(0, support::TRUE);
    }

    fn cause(&self) -> String {
        fs::read_to_string(self.world.path("cause")).unwrap()
    }

    /// For scripts that begin with [`WAIT_FOR_GO`].
    fn start_held(&self) -> Running {
        self.start_held_with(&[])
    }

    fn start_held_with(&self, options: &[&str]) -> Running {
        let child = self.start(options);
        let pid =
            eventually("the enclave starts", || self.world.enclave_processes().get(1).copied());
        let cgroups = host::cgroups(pid);
        assert!(
            !cgroups.is_empty() || !nix::unistd::geteuid().is_root(),
            "root always has a cgroup"
        );
        Running { child, cgroups }
    }

    fn go(&self) {
        self.world.write("snapshot/go", "");
    }

    #[track_caller]
    fn assert_nothing_is_left(&self, cgroups: &[PathBuf]) {
        assert_eq!(self.world.enclave_processes(), [0; 0], "processes and mounts");
        assert_eq!(cgroups.iter().find(|cgroup| cgroup.exists()), None);
        assert_eq!(fs::read_dir(self.world.path("tmp")).unwrap().count(), 0, "files");
    }
}

/// Makes `calls` do nothing in `command`, and return `errno`, which is 0 for success.
#[allow(unsafe_code)]
fn fake(command: &mut Command, calls: &[i64], errno: i32) {
    let rules = calls.iter().map(|&call| (call, Vec::new())).collect();
    let arch = std::env::consts::ARCH.try_into().unwrap();
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(errno as u32), arch);
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    let install =
        move || seccompiler::apply_filter(&program).map_err(|_| std::io::ErrorKind::Other.into());
    // SAFETY: installing a filter makes two system calls, and allocates nothing.
    unsafe { command.pre_exec(install) };
}
