//! What is particular to `runtime: gvisor`, with the real runsc. `e2e/gvisor/run` installs it, and
//! also runs the suites for confinement and agents under it.

#[path = "../../tests/support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use support::mcp::Piped;
use support::service::{Service, caller};
use support::{TRUE, World, boolean, eventually, finish, host, request};

const REPO: &str = "acme/billing";
/// gVisor's kernel has always given this release as its own.
const IS_GVISOR: &str = "import json, os\nprint(json.dumps(os.uname().release == '4.4.0'))";
const ASK: [&str; 4] = ["--schema", r#"{"type":"boolean"}"#, "--script", IS_GVISOR];

fn world() -> World {
    assert!(support::is_gvisor(), "start these tests with e2e/gvisor/run");
    World::new(&[(REPO, "internal"), ("acme/site", "public")], "")
}

fn make_native(world: &World) {
    let workflow = fs::read_to_string(world.path("workflow.md")).unwrap();
    world.write("workflow.md", workflow.replace("runtime: gvisor", ""));
}

#[test]
fn try_and_sweep_run_under_gvisor() {
    let world = world();
    world.run(&[&["try", "--repo", REPO], &ASK[..]].concat()).is(0, TRUE);
    let rows = world.run(&[&["sweep", "--json", "--jobs", "2"], &ASK[..]].concat()).lines();
    assert_eq!(Value::from_iter(rows.iter().map(|row| row["result"].clone())), json!([true, true]));
}

#[test]
fn so_does_a_rehearsal_and_the_free_check_still_refuses() {
    let world = world();
    let mut client = Piped::start(world.pinhole(&["serve"]));
    let script = format!("{IS_GVISOR}\nimport sys\nsys.stderr.write(open('repo/a').read())");
    let asked = json!({"schema": boolean(), "script": script, "files": {"a": "é"}});
    let expected = json!({"status": "ok", "result": true, "stdout": "true\n", "stderr": "é"});
    assert_eq!(client.tool("enclave_rehearse", &asked), expected);
    world.call(&[], &request(REPO, boolean(), "print(")).says("does not compile");
    assert_eq!(world.spent(), 0.0);
}

#[test]
fn so_does_a_service_with_a_named_question() {
    let world = world();
    world.write("which.py", format!("assert open('arguments.json').read()\n{IS_GVISOR}"));
    let repos = [json!({"repo": REPO, "sensitivity": "internal", "cap": "64/30d"})];
    let question = json!({"about": "Which kernel", "script": "which.py", "schema": boolean()});
    let workflow = json!({
        "enclaves": [{"script": {}, "runtime": "gvisor", "timeout": 300, "repos": repos}],
        "questions": {"which": question},
        "service": {"jobs": 1, "callers": [caller("a", json!({"repos": [REPO], "ask": ["which"]}))]},
    });
    world.workflow(&workflow.to_string());
    let service = Service::start(world.pinhole(&["serve"]));
    let asked = json!({"privateRepo": REPO, "question": "which", "arguments": {}});
    service.client("a").tool("enclave_ask", &asked).answers(true);
}

#[test]
fn a_call_is_bundled_and_replayed_under_the_runtime_that_it_had() {
    let world = world();
    world.call(&[], &request(REPO, boolean(), IS_GVISOR)).is(0, TRUE);
    let bundle = |out: &str| {
        let ran = world.run(&[&["bundle", "--repo", REPO, "--out", out], &ASK[..]].concat());
        let files = world.path("work").join(out).read_dir().unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        (ran.succeeds().stdout.clone(), BTreeSet::from_iter(names))
    };
    let (digest, files) = bundle("gvisor");
    assert!(json!(world.audit()).to_string().contains(&digest));
    assert!(files.contains("runsc.json") && !files.contains("landlock.json"), "{files:?}");

    make_native(&world);
    assert_ne!(bundle("native").0, digest);
    let replayed = world.run(&["replay"]).succeeds().stdout.clone();
    assert!(replayed.contains(&digest) && replayed.contains(TRUE), "{replayed}");
    assert!(replayed.contains("Under gVisor"), "{replayed}");
}

#[test]
fn a_killed_broker_leaves_no_process_cgroup_or_mount() {
    let world = world();
    let broker = world.start_call(
        &[],
        &request(REPO, boolean(), "import os\nos.execvp('sleep', ['sleep', '600'])"),
    );
    // The host sees none of the workload's processes, but it sees the files that gVisor opens for them.
    let has_sleep = |pid: &u32| {
        let open = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        open.filter_map(|fd| fd.path().read_link().ok()).any(|path| path.ends_with("sleep"))
    };
    let processes = eventually("the workload runs", || {
        Some(host::descendants(broker.id())).filter(|all| all.iter().any(has_sleep))
    });
    let cgroups = host::cgroups(world.enclave_processes()[0]);
    assert!(!cgroups.is_empty() || !nix::unistd::geteuid().is_root());
    host::signal(broker.id(), Signal::SIGKILL);
    finish(broker);
    // A process that has died has no memory, even before it is collected.
    let is_dead = |pid: &u32| host::status(*pid, "VmSize").is_empty();
    eventually("gVisor and the shim end", || processes.iter().all(is_dead).then_some(()));
    assert_eq!(world.enclave_processes(), [0; 0], "processes and mounts");
    assert_eq!(cgroups.iter().find(|cgroup| cgroup.exists()), None);
    assert_eq!(world.path("tmp").read_dir().unwrap().count(), 0, "files");
    assert_eq!(world.spent(), 6.0);
}

#[test]
fn nothing_is_written_into_a_root_or_left_in_the_temporary_folder() {
    let world = world();
    // A pool of its own, whose copies no other test is making or using.
    fs::remove_file(world.path("state/rootfs")).unwrap();
    let ask = || drop(world.run(&[&["try", "--repo", REPO], &ASK[..]].concat()));
    let roots = || {
        let entries = walkdir::WalkDir::new(world.path("state/rootfs")).min_depth(2);
        let entries = entries.into_iter().map(Result::unwrap);
        let folders = entries.filter(|entry| entry.file_type().is_dir());
        let changed = |entry: walkdir::DirEntry| {
            (entry.metadata().unwrap().modified().unwrap(), entry.into_path())
        };
        BTreeSet::from_iter(folders.map(changed))
    };
    let with_gvisor = fs::read(world.path("workflow.md")).unwrap();
    make_native(&world);
    ask();
    let before = roots();
    world.write("workflow.md", with_gvisor);
    world.run(&[&["try", "--repo", REPO], &ASK[..]].concat()).is(0, TRUE);
    assert!(before.len() > 10 && roots() == before);
    assert_eq!(world.path("tmp").read_dir().unwrap().count(), 0);
}

/// What a receiver can look at. A file that is denied counts as empty, and `btime` is when the
/// sandbox started. gVisor numbers the few pipes that it is given from 1, in any order.
const COUNTERS: &str = "import json, os, socket, zlib
def text(path):
    try: return zlib.crc32(b''.join(line for line in open(path, 'rb') if b'btime' not in line))
    except OSError: return 0
inodes = [os.fstat(fd).st_ino for fd in (os.pipe()[0], socket.socket(1).detach())]
inodes += [max(os.fstat(1).st_ino, 9), os.stat('/proc/self/status').st_ino]
files = ['stat', 'loadavg', 'self/net/sockstat', 'self/net/protocols', 'self/net/snmp']
print(json.dumps(inodes + [os.stat('/proc').st_nlink] + [text('/proc/' + name) for name in files]))";

#[test]
fn the_hosts_pipes_sockets_and_processes_move_no_counter() {
    let number = json!({"type": "integer", "minimum": 0, "maximum": u32::MAX});
    let schema = json!({"type": "array", "length": 10, "items": number}).to_string();
    let world = world();
    let read = || {
        let ask = ["try", "--repo", "acme/site", "--schema", &schema, "--script", COUNTERS];
        world.run(&ask).succeeds().lines().remove(0)["result"].clone()
    };
    let before_and_after = || {
        let before = read();
        let _sockets = [(); 100].map(|()| UnixStream::pair().unwrap());
        let cats = [(); 50].map(|()| Command::new("cat").stdin(Stdio::piped()).spawn().unwrap());
        let after = read();
        cats.into_iter().for_each(|mut cat| _ = cat.wait());
        (before, after)
    };
    let (before, after) = before_and_after();
    assert_eq!(before, after);
    make_native(&world);
    let (before, after) = before_and_after();
    assert_ne!(before[0], after[0], "the control");
}
