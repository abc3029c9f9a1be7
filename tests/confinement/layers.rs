//! Each layer alone. The program has no switch for this: the test takes layers away from outside,
//! by faking the calls that install them and by remounting in the enclave's namespace.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sched::{CloneFlags, setns};
use serde_json::json;

use crate::support::provider::{Provider, Reply};
use crate::support::{CANARY, TRUE, World, eventually, finish, host, is_gvisor, start};
use crate::{Shim, WAIT_FOR_GO, fake};

const LANDLOCK: i64 = libc::SYS_landlock_restrict_self;
const SECCOMP: i64 = libc::SYS_seccomp;

/// Clears the read-only flag of the snapshot's mounts, in the namespace of `pid`.
fn remount_writable(pid: u32) {
    let namespace = |name| File::open(format!("/proc/{pid}/ns/{name}")).unwrap();
    let user = (!nix::unistd::geteuid().is_root()).then(|| namespace("user"));
    let mounts = namespace("mnt");
    let clear = libc::mount_attr {
        attr_set: 0,
        attr_clr: libc::MOUNT_ATTR_RDONLY,
        propagation: 0,
        userns_fd: 0,
    };
    let remount = move || {
        user.iter().try_for_each(|user| setns(user, CloneFlags::CLONE_NEWUSER))?;
        setns(&mounts, CloneFlags::CLONE_NEWNS)?;
        // SAFETY: the pointers are valid for the call, and `_exit` has no preconditions.
        unsafe {
            let result = libc::syscall(
                libc::SYS_mount_setattr,
                libc::AT_FDCWD,
                c"/awf/seed".as_ptr(),
                0,
                &clear,
                size_of_val(&clear),
            );
            libc::_exit(result as i32)
        }
    };
    let mut command = Command::new("true");
    // SAFETY: `remount` makes only system calls.
    assert!(unsafe { command.pre_exec(remount) }.status().unwrap().success());
}

/// Whether an agent changes a file of its snapshot that its own user owns.
fn agent_writes(with_landlock: bool, with_read_only_mount: bool) -> bool {
    let world = World::empty();
    world.write("work/repo/file", CANARY);
    let attempt =
        "until [ -e go ]; do sleep 0.01; done; echo changed > /awf/seed/file; echo tried-$?";
    let provider = Provider::expecting(Reply::Shell(attempt.into()), "tried-", "true");
    let mut command = world.pinhole(&[
        "try",
        "--dir",
        "repo",
        "--schema",
        r#"{"type":"boolean"}"#,
        "--prompt",
        "p",
    ]);
    command.args(["--model", "m", "--model-url", &provider.url("openai")]);
    fake(&mut command, if with_landlock { &[] } else { &[LANDLOCK] }, 0);
    let child = start(&mut command, "");

    let is_shell = |pid: &u32| host::status(*pid, "Name") == "sh";
    let shell =
        eventually("the agent's shell", || world.enclave_processes().into_iter().find(is_shell));
    let mut staged = walkdir::WalkDir::new(world.path("state/snapshots")).into_iter().flatten();
    let file = staged.find(|entry| entry.file_name() == "file").unwrap().into_path();
    if nix::unistd::geteuid().is_root() {
        std::os::unix::fs::chown(&file, Some(65534), Some(65534)).unwrap();
    }
    if !with_read_only_mount {
        remount_writable(shell);
    }
    fs::write(file.with_file_name("go"), "").unwrap();
    finish(child).is(0, TRUE);
    fs::read_to_string(file).unwrap() != CANARY
}

/// Calls `check` with each of gVisor's processes on the host, while a script runs.
fn each_process_of_gvisor(check: impl Fn(&dyn Fn(&str) -> String)) {
    let shim =
        Shim::new(&format!("import sys\nprint('up', file=sys.stderr)\n{WAIT_FOR_GO}print('true')"));
    let mut running = shim.start_held_with(&["--show-stderr"]);
    let mut said = BufReader::new(running.child.stderr.as_mut().unwrap()).lines();
    assert!(said.any(|line| line.unwrap() == "up"));
    let processes = host::descendants(running.child.id());
    assert!(processes.len() >= 4, "the keeper, runsc, its file server and its kernel");
    for pid in processes {
        check(&|file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default());
    }
    shim.go();
    finish(running.child).is(0, TRUE);
}

#[test]
fn landlock_and_the_read_only_mount_each_protect_an_agent_s_snapshot_alone() {
    if is_gvisor() {
        // gVisor has no Landlock. Its second layer is that it cannot write to these files itself.
        let seen = Cell::new(0);
        each_process_of_gvisor(|read| {
            for mount in read("mountinfo").lines().map(|line| Vec::from_iter(line.split(' '))) {
                if mount[3].ends_with("/snapshot") || mount[3].contains("metered-") {
                    assert!(mount[5].starts_with("ro,"), "{mount:?}");
                    seen.set(seen.get() + 1);
                }
            }
        });
        return assert!(seen.get() >= 6);
    }
    assert!(!agent_writes(false, true), "the mount alone");
    assert!(!agent_writes(true, false), "Landlock alone");
    assert!(agent_writes(false, false), "neither");
}

fn passes_without(layers: &[i64], script: &str) {
    let shim = Shim::new(&format!("{script}\nprint('true')"));
    let mut command = shim.world.pinhole(&["shim", "run", "--show-stderr"]);
    // The filter cannot be taken away from outside gVisor, which installs it without the host.
    fake(&mut command, if is_gvisor() { &[] } else { layers }, 0);
    finish(start(&mut command, &shim.launch.to_string())).is(0, TRUE);
}

/// Landlock's right to write in `/query` extends to what is mounted below it. So at `/query/repo`
/// the mount is what denies a write, and the other layers keep the mount as it is.
#[test]
fn the_read_only_mount_protects_a_script_s_snapshot_without_landlock_or_the_filter() {
    let script = "import ctypes, os\nassert ctypes.CDLL(None).mount(None, b'/query/repo', None, 32 | 4096, None) == -1\n\
        assert os.system('echo changed > /query/repo/README.md') != 0";
    passes_without(&[LANDLOCK, SECCOMP], script);
}

#[test]
fn without_the_filter_and_landlock_there_is_still_no_network() {
    if is_gvisor() {
        // The filter cannot be taken away, but not even gVisor itself has an interface to use.
        return each_process_of_gvisor(|read| {
            assert!(read("net/dev").lines().skip(2).all(|line| !line.contains("eth")));
            assert!(read("net/route").lines().count() <= 1);
        });
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!(
        "import errno, socket\nassert socket.socket().connect_ex(('127.0.0.1', {})) == errno.ENETUNREACH",
        port.local_addr().unwrap().port()
    );
    passes_without(&[LANDLOCK, SECCOMP], &script);
}

#[test]
fn a_snapshot_that_did_not_mount_read_only_stops_the_launch() {
    let shim = Shim::new(WAIT_FOR_GO);
    let mut command = shim.world.pinhole(&["shim", "run"]);
    fake(&mut command, &[libc::SYS_mount_setattr], 0);
    finish(start(&mut command, &shim.launch.to_string())).is(2, "").says("not read-only");
}

#[test]
fn doctor_blocks_every_probe_and_each_control_succeeds() {
    let findings = World::empty().run(&["doctor", "--json"]).succeeds().lines().remove(0);
    let probes = findings["probes"].as_array().unwrap();
    assert!(findings["ok"] == true && probes.len() >= 2 * 40, "{findings:#}");
    let under_gvisor = probes.iter().filter(|probe| probe["name"].to_string().contains("gVisor"));
    assert!(!is_gvisor() || 2 * under_gvisor.count() == probes.len(), "{findings:#}");
    let doubtful = probes
        .iter()
        .filter(|probe| json!([probe["blocked"], probe["control"]]) != json!([true, true]));
    assert_eq!(doubtful.count(), 0, "{findings:#}");
}

#[test]
fn doctor_notices_a_layer_that_does_not_hold_or_is_missing() {
    let world = World::empty();
    let doctor = |layer, errno| {
        let mut command = world.pinhole(&["doctor"]);
        fake(&mut command, &[layer], errno);
        let ran = finish(start(&mut command, ""));
        assert_eq!(ran.code, 1, "{ran:#?}");
        ran.stdout
    };
    assert!(doctor(SECCOMP, 0).contains("ALLOWED  script: watch files with inotify"));
    assert!(doctor(libc::SYS_landlock_create_ruleset, libc::ENOSYS).contains("has no Landlock"));
}
