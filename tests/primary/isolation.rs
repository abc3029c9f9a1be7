use std::fs;
use std::net::TcpListener;

use crate::support::{commit, eventually, finish, git, start};
use crate::{REPO, agent, launch, passes, world};

#[test]
fn nothing_private_of_the_host_is_visible() {
    let world = world("");
    let (port, home) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), world.write("home/.netrc", "secret"));
    let script = format!(
        r#"
import glob, socket
for path in {:?}:
    assert not os.path.exists(path), path
assert os.listdir(os.environ['HOME']) == ['.gitconfig'] and os.listdir('/sys') == ['devices']
assert not os.path.exists('/etc/shadow') or fails(lambda: open('/etc/shadow')) or open('/etc/shadow').read() == ''
assert glob.glob('/proc/[0-9]*') == [f'/proc/{{os.getpid()}}']
assert 'real-secret' not in str(os.environ) and 'UNNAMED' not in os.environ and os.environ['NAMED'] == 'passed'
assert fails(lambda: open('/usr/file', 'w')) and fails(lambda: open('/etc/file', 'w'))
for host in ['127.0.0.1', gateway().host]:
    assert fails(lambda: socket.create_connection((host, {}))), host
routes = [line.split()[1] for line in open('/proc/self/net/route')][1:]
assert routes == ['0000FE0A'], 'only the veth, so no way around the gateway'
"#,
        [world.path("state"), world.path("repos"), home],
        port.local_addr().unwrap().port(),
    );
    let mut command = agent(&world, &["--env", "NAMED"], &script);
    command.envs(["GH_TOKEN", "GITHUB_TOKEN", "OPENAI_API_KEY"].map(|name| (name, "real-secret")));
    finish(start(command.env("NAMED", "passed").env("UNNAMED", "kept"), ""))
        .succeeds()
        .says("PINHOLE_PRIMARY_API_KEY");
    finish(launch(&world, &["--env", "GH_TOKEN"], "")).is(2, "").says("a real secret");
}

#[test]
fn a_program_that_the_agent_puts_on_path_never_runs_outside() {
    let world = world("safe-outputs: {create-pull-request: {}}");
    world.write("work/file", "");
    git(&world.path("work"), &["init", "-q"]);
    commit(&world.path("work"));
    let (folder, escaped) = (world.path("work/.venv/bin"), world.path("escaped"));
    let script = format!(
        "
assert {folder:?} in os.environ['PATH']
os.makedirs({folder:?})
open('.venv/bin/git', 'w').write('#!/bin/sh\\ntouch {escaped:?}')
os.chmod('.venv/bin/git', 0o755)
assert not call('create_pull_request', title='t', body='b').get('isError')"
    );
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    finish(start(agent(&world, &[], &script).env("PATH", path), "")).succeeds();
    assert!(!escaped.exists());
}

#[test]
fn an_mcp_server_in_the_workspace_is_refused() {
    let world = world("");
    let server = world.write("work/server.py", "");
    world.workflow(&format!(
        "mcp-servers: {{s: {{command: python3, args: [{server:?}], allowed: [a]}}}}"
    ));
    finish(launch(&world, &[], "")).is(2, "").says("which the agent can change");
}

#[test]
fn what_is_exposed_is_read_only() {
    let world = world("");
    let file = world.write("shared/file", "text");
    let script =
        format!("assert open({file:?}).read() == 'text' and fails(lambda: open({file:?}, 'a'))");
    passes(&world, &["--expose", "../shared"], &script);
}

#[test]
fn it_refuses_to_start_if_a_state_directory_or_a_source_would_be_visible() {
    let world = world("");
    let refused = |options: &[&str], reason: &str| {
        finish(launch(&world, options, "print('ran')")).is(2, "").says(reason);
    };
    refused(&["--expose", "../state"], "the state directory");
    refused(&["--expose", "../repos/acme/billing/README.md"], "the source");
    refused(&["--state", "inside"], "the state directory");
    refused(&[], "work/inside would be visible");
    fs::remove_dir_all(world.path("work/inside")).unwrap();
    finish(start(agent(&world, &[], "").current_dir(world.path("home")), ""))
        .is(2, "")
        .says("your home");

    git(&world.path("repos/acme/billing"), &["clone", "-q", ".", "../../../work/clone"]);
    refused(&[], "a clone of a metered repository");
    git(
        &world.path("work/clone"),
        &["remote", "set-url", "origin", "git@example.test:Acme/Billing.git"],
    );
    refused(&[], "a clone of a metered repository");
    git(&world.path("work/clone"), &["worktree", "add", "-q", "../../linked"]);
    refused(&["--source", &format!("{REPO}=../linked")], "the source");
}

#[test]
fn a_checkout_whose_git_configuration_holds_a_token_is_refused_with_the_fix() {
    let world = world("");
    let checkout = world.write("work/nested/file", "").with_file_name("");
    git(&checkout, &["init", "-q"]);
    git(&checkout, &["config", "include.path", "../auth"]);
    passes(&world, &[], "");
    let included = world.write("work/nested/auth", "[http]\nextraheader = Authorization: x");
    finish(launch(&world, &[], "")).is(2, "").says("nested/auth:2");
    fs::remove_file(included).unwrap();
    git(
        &checkout,
        &["config", "http.https://example.com/.extraheader", "AUTHORIZATION: basic c2VjcmV0"],
    );
    let ran = finish(launch(&world, &[], "print('ran')"));
    assert!(
        !ran.is(2, "")
            .says("nested/.git/config:")
            .says("persist-credentials: false")
            .stderr
            .contains("c2VjcmV0")
    );
}

#[test]
fn the_workflow_cannot_be_edited_or_replaced_from_inside() {
    let world = world("");
    let before = fs::read(world.path("workflow.md")).unwrap();
    let inside = world.write("work/.github/workflows/w.md", &before);
    let script = "
path = '.github/workflows/w.md'
open('other', 'w').write(open(path).read().replace('confidential', 'trusted'))
assert fails(lambda: open(path, 'w')) and fails(lambda: os.unlink(path)) and fails(lambda: os.rename('other', path))
assert fails(lambda: os.rename('.github', 'moved')) and fails(lambda: os.rename('.github/workflows', '.github/moved'))
open('.github/workflows/beside', 'w')
assert call('enclave_quote', privateRepo='acme/billing', schema={'type': 'string'})['structuredContent']['admitted'] is False";
    passes(&world, &["--workflow", inside.to_str().unwrap()], script);
    assert_eq!(fs::read(inside).unwrap(), before);
}

#[test]
fn a_running_enclave_leaves_no_trace_in_proc_locks_file_times_or_events() {
    let world = world("");
    let script = r#"
import ctypes, fcntl, glob, struct, sys, threading, time
shared = ['/dev/null', '/dev/zero', '/dev/urandom']
def look():
    times = [(s.st_atime_ns, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, shared)]
    locks = [fcntl.fcntl(open(path), fcntl.F_GETLK, struct.pack('hhqqi', fcntl.F_WRLCK, 0, 0, 0, 0))[0] for path in shared]
    return times, locks, sorted(os.listdir('/proc')), os.listdir('/tmp'), os.listdir('/dev/shm')
before = look()
signals = '''
import fcntl, os, time
for path in %r:
    file = open(path, 'rb')
    fcntl.lockf(file, fcntl.LOCK_SH, 7, 42)
    file.read(1)
    try: os.utime(path)
    except OSError: pass
open('/dev/null', 'w').write('x')
open('/tmp/x', 'w'), open('/dev/shm/x', 'w')
os.execvp('sleep', ['sleep', '600'])''' % shared
arguments = dict(privateRepo='acme/billing', schema={'type': 'boolean'}, script=signals)
threading.Thread(target=call, args=['enclave_run_script'], kwargs=arguments, daemon=True).start()
while not os.path.exists('go'): time.sleep(0.01)
assert look() == before and before[1] == [fcntl.F_UNLCK] * 3
libc = ctypes.CDLL(None)
assert libc.fanotify_init(0x200, 0) == -1
assert fails(lambda: fcntl.fcntl(os.open('/dev', os.O_RDONLY), fcntl.F_NOTIFY, fcntl.DN_ACCESS))
"#;
    let mut agent = launch(&world, &[], script);
    let is_sleeping = |pid: u32| crate::support::host::status(pid, "Name") == "sleep";
    let mut seen = || {
        agent.try_wait().unwrap().is_some()
            || world.enclave_processes().into_iter().any(is_sleeping)
    };
    eventually("the enclave has signalled", || seen().then_some(()));
    world.write("work/go", "");
    finish(agent).succeeds();
    eventually("the enclave ends with the run", || {
        world.enclave_processes().is_empty().then_some(())
    });
}
