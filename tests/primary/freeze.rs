//! `run --freeze`, and the limits that share its cgroup. An ordinary user gets a cgroup only on some
//! hosts; on the others, each test checks that nothing runs.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Child;

use nix::pty::openpty;
use nix::sys::signal::Signal;

use crate::support::{World, entry, eventually, finish, host};
use crate::{REPO, agent, launch, passes, world};

/// Defines `ask(script)`, and keeps writing to the file `ticks` for as long as the agent runs.
const TICKING: &str = "
import threading, time
def tick():
    while True:
        open('ticks', 'a').write('.')
        time.sleep(0.005)
threading.Thread(target=tick, daemon=True).start()
def ask(script, repo='acme/billing'):
    return call('enclave_run_script', privateRepo=repo, schema={'type': 'boolean'}, script=script)
";
/// A call whose enclave lasts until it is killed.
const HANG: &str = "ask('import os; os.execvp(\"sleep\", [\"sleep\", \"600\"])')";

/// Whether this user can have the cgroup. If not, checks that the agent does not start without it.
pub fn is_possible(options: &[&str]) -> bool {
    let ran = finish(launch(&world(""), options, "print('ran')"));
    if ran.code != 0 {
        assert!(!nix::unistd::geteuid().is_root(), "{ran:#?}");
        ran.is(2, "").says("there is no cgroup to");
    }
    ran.code == 0
}

fn sleeper(world: &World) -> u32 {
    let is_sleeping = |pid: &u32| host::status(*pid, "Name") == "sleep";
    eventually("the enclave sleeps", || world.enclave_processes().into_iter().find(is_sleeping))
}

fn ticks(world: &World) -> u64 {
    world.path("work/ticks").metadata().map_or(0, |file| file.len())
}

/// The processes around an agent that is frozen.
struct Frozen {
    shim: u32,
    janitor: u32,
    cgroup: PathBuf,
}

impl Frozen {
    fn find(world: &World, broker: &Child) -> Self {
        sleeper(world);
        let child = |text| {
            let named = host::processes_with("cmdline", text);
            host::children(broker.id()).into_iter().find(|pid| named.contains(pid)).unwrap()
        };
        let (shim, janitor) = (child("\0primary\0"), child("pinhole-agent-"));
        let words = fs::read_to_string(format!("/proc/{janitor}/cmdline")).unwrap();
        Self { shim, janitor, cgroup: words.split_terminator('\0').next_back().unwrap().into() }
    }
}

#[test]
fn the_agent_runs_again_only_after_the_release() {
    if !is_possible(&["--freeze"]) {
        return;
    }
    // The enclave ends after 1.2 s or more, so the reply waits for the mark at 10 s, or a later one.
    let script = "
import threading, time
seen, done = [], threading.Event()
def watch():
    while not done.wait(0.005):
        seen.append(time.monotonic())
watcher = threading.Thread(target=watch)
watcher.start()
script = 'import time; time.sleep(1.2); print(\"true\")'
reply = call('enclave_run_script', privateRepo='acme/billing', schema={'type': 'boolean'}, script=script)
time.sleep(0.1), done.set(), watcher.join()
assert reply['structuredContent'] == {'status': 'ok', 'result': True}
print(max(later - earlier for earlier, later in zip(seen, seen[1:])) >= 10)";
    passes(&world(""), &["--freeze"], script).is(0, "True");
}

#[test]
fn the_agent_is_frozen_only_with_the_flag_and_only_for_a_metered_repository() {
    if !is_possible(&["--freeze"]) {
        return;
    }
    let cases: [(&[&str], _, _); 3] = [
        (&["--freeze"], "confidential", true),
        (&["--freeze"], "public", false),
        (&[], "confidential", false),
    ];
    for (options, sensitivity, is_frozen) in cases {
        // The workflow always has a metered repository. Only the one that is asked about counts.
        let world = World::new(&[(REPO, sensitivity), ("acme/other", "confidential")], "");
        let broker = launch(&world, options, &format!("{TICKING}\n{HANG}"));
        let enclave = sleeper(&world);
        let before = ticks(&world);
        if is_frozen {
            std::thread::sleep(std::time::Duration::from_millis(300));
            assert_eq!(ticks(&world), before);
        } else {
            eventually("the agent runs on", || (ticks(&world) > before + 10).then_some(()));
        }
        host::signal(enclave, Signal::SIGKILL);
        finish(broker).succeeds();
    }
}

#[test]
fn the_gateway_relays_nothing_meanwhile() {
    if !is_possible(&["--freeze"]) {
        return;
    }
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let mut world = World::empty();
    world.repo(REPO, &[]);
    let enclaves = entry("script:", &[(REPO, "confidential")], "");
    world.workflow(&format!("enclaves:\n{enclaves}\nnetwork: {{allowed: [localhost]}}"));
    let script = format!(
        "{TICKING}\nimport socket\ntunnel = socket.create_connection((gateway().host, gateway().port))
tunnel.sendall(b'CONNECT localhost:{} HTTP/1.1\\r\\n\\r\\n')\nassert b' 200 ' in tunnel.recv(4096)
{HANG}\nassert len(tunnel.recv(0x1234, socket.MSG_WAITALL)) == 0x1234",
        address.port()
    );
    let broker = launch(&world, &["--freeze", "--allow-address", &address.to_string()], &script);
    let (mut tunnel, _) = server.accept().unwrap();
    let enclave = sleeper(&world);

    // The kernel lists the bytes that wait in each socket of the agent, in hexadecimal.
    let frozen = Frozen::find(&world, &broker);
    let sockets = format!("/proc/{}/net/tcp", host::children(frozen.shim)[0]);
    let has_arrived = || fs::read_to_string(&sockets).unwrap().contains(":00001234 ");
    tunnel.write_all(&[0; 0x1234]).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert!(!has_arrived());
    host::signal(enclave, Signal::SIGKILL);
    finish(broker).succeeds();
}

#[test]
fn the_shim_relays_no_change_to_a_file_meanwhile() {
    if !is_possible(&["--freeze"]) {
        return;
    }
    let world = world("");
    world.write("work/watched/first", "");
    let script = format!(
        "{TICKING}\n{}\nwatch('watched', CREATE)\n{HANG}\nassert event().name == 'second'",
        crate::watching::INOTIFY
    );
    let broker = launch(&world, &["--freeze"], &script);
    let (enclave, shim) = (sleeper(&world), Frozen::find(&world, &broker).shim);
    // To relay an event, the shim would have to read it.
    let bytes_read = || {
        let counts = fs::read_to_string(format!("/proc/{shim}/io")).unwrap();
        counts.lines().next().unwrap().to_owned()
    };
    let before = bytes_read();
    world.write("work/watched/second", "");
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(bytes_read(), before);
    host::signal(enclave, Signal::SIGKILL);
    finish(broker).succeeds();
}

#[test]
fn whatever_ends_the_run_the_frozen_agent_dies_without_running_again() {
    if !is_possible(&["--freeze"]) {
        return;
    }
    let (broker, shim) = (|it: &Child, _: &Frozen| it.id(), |_: &Child, it: &Frozen| it.shim);
    let janitor = |_: &Child, it: &Frozen| it.janitor;
    type FindVictim = fn(&Child, &Frozen) -> u32;
    let cases: [(&[FindVictim], _, _); 7] = [
        (&[broker], Signal::SIGINT, 130),
        (&[broker], Signal::SIGTERM, 143),
        (&[broker], Signal::SIGKILL, -1),
        (&[shim], Signal::SIGKILL, 137),
        (&[broker, shim], Signal::SIGKILL, -1),
        (&[janitor, broker], Signal::SIGTERM, 143),
        (&[janitor, shim], Signal::SIGKILL, 137),
    ];
    for (victims, signal, status) in cases {
        let world = world("");
        let broker = launch(&world, &["--freeze"], &format!("{TICKING}\n{HANG}"));
        let frozen = Frozen::find(&world, &broker);
        let before = ticks(&world);
        for victim in victims {
            // The shim may have followed its broker already.
            let pid = nix::unistd::Pid::from_raw(victim(&broker, &frozen) as i32);
            let _ = nix::sys::signal::kill(pid, signal);
        }
        // The container holds the pipes of standard I/O, so they close only when it has gone.
        assert_eq!(finish(broker).code, status);
        assert_eq!(ticks(&world), before);
        eventually("the cgroup is removed", || (!frozen.cgroup.exists()).then_some(()));
    }
}

#[test]
fn if_the_janitor_is_killed_too_the_next_run_cleans_up() {
    if !is_possible(&["--freeze"]) {
        return;
    }
    let world = world("");
    let mut broker = launch(&world, &["--freeze"], &format!("{TICKING}\n{HANG}"));
    let frozen = Frozen::find(&world, &broker);
    host::signal(frozen.janitor, Signal::SIGKILL);
    broker.kill().unwrap();
    broker.wait().unwrap();
    passes(&crate::world(""), &["--freeze"], "");
    eventually("the cgroup is removed", || (!frozen.cgroup.exists()).then_some(()));
    finish(broker);
}

#[test]
fn a_terminal_says_that_it_waits_and_ctrl_c_ends_the_run() {
    if !is_possible(&["--freeze"]) {
        return;
    }
    for key in ["\x03", "\x1b[99;5u"] {
        let (world, pair) = (world(""), openpty(None, None).unwrap());
        let mut command = agent(&world, &["--freeze"], &format!("{TICKING}\n{HANG}"));
        let terminal = || pair.slave.try_clone().unwrap();
        command.stdin(terminal()).stdout(terminal()).stderr(terminal()).process_group(0);
        let mut broker = command.spawn().unwrap();
        let (mut terminal, mut screen) = (File::from(pair.master), Vec::new());
        while !screen.ends_with(b"waits for a reply; Ctrl-C ends the run") {
            let mut byte = [0];
            terminal.read_exact(&mut byte).unwrap();
            screen.extend(byte);
        }
        terminal.write_all(key.as_bytes()).unwrap();
        assert_eq!(eventually("Ctrl-C ends it", || broker.try_wait().unwrap()).code(), Some(130));
    }
}

#[test]
fn the_agent_can_be_limited_in_memory_and_processes() {
    let limits = ["--freeze", "--memory-limit", "200m", "--pids-limit", "8"];
    let world = world("");
    finish(launch(&world, &["--memory-limit", "lots"], "")).is(2, "").says("as in 512m");
    if !is_possible(&limits) {
        return;
    }
    let script = "
import subprocess, sys
def takes(megabytes):
    return subprocess.run([sys.executable, '-c', f'b\"x\" * ({megabytes} << 20)']).returncode
assert (takes(50), takes(400)) == (0, -9)
assert os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGESIZE') == 200 << 20
assert open('/proc/meminfo').readline().split() == ['MemTotal:', '204800', 'kB']
children = []
while not fails(lambda: children.append(subprocess.Popen(['sleep', '600']))):
    assert len(children) < 20
print(len(children))";
    passes(&world, &limits, script).is(0, "7");
}
