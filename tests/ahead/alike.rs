//! An enclave that was started ahead is like a cold one, for its script and for a reviewer.

use super::*;
use crate::support::CANARY;

/// All that a script can find out about its own start, and about its confinement.
const DESCRIBE: &str = r#"# coding: latin-1
import sys
modules, names = sorted(sys.modules), sorted((k, type(v).__name__) for k, v in globals().items())
import json, os, resource, signal, traceback
def fails(path, mode):
    try:
        open(path, mode).close()
    except OSError as error:
        return error.errno
def listed(folder):
    statuses = {name: os.lstat(f'{folder}/{name}') for name in os.listdir(folder)}
    return sorted((name, s.st_mode, s.st_uid, s.st_gid) for name, s in statuses.items())
try:
    1 / 0
except ZeroDivisionError:
    trace = traceback.format_exc()
fields = ('Pid', 'PPid', 'Uid', 'Gid', 'Umask', 'Cap', 'NoNewPrivs', 'Seccomp', 'SigBlk', 'SigIgn', 'SigPnd', 'ShdPnd')
print(json.dumps(json.dumps([
    modules, names, __file__, __name__, sys.argv, sys.path, sorted(sys.path_importer_cache),
    repr(sys.flags), trace, len(traceback.extract_stack()), len(open(__file__).read()),
    sys.stdin.read(), dict(os.environ), os.getcwd(), open('/proc/self/cmdline').read(),
    sorted(os.listdir('/proc/self/fd')), sorted(filter(str.isdigit, os.listdir('/proc'))),
    [listed(folder) for folder in ('/query', '/query/repo', '/tmp', '/dev/shm')],
    [line for line in open('/proc/self/status') if line.startswith(fields)],
    sorted(line.split()[4:6] for line in open('/proc/self/mountinfo')),
    [line.split()[6] for line in open('/proc/self/mountinfo') if ' /query/repo ' in line],
    [fails(path, 'w') for path in ('repo/new', 'repo/README.md', '/new', '/tmp/script.py')],
    sorted(os.listdir('repo/..')), [resource.getrlimit(number) for number in (6, 7)],
])))"#;

#[test]
fn a_script_finds_the_same_start_and_confinement_and_the_bundle_is_the_same() {
    let world = World::new(&[(REPO, "trusted")], TIMEOUT);
    let described = request(REPO, json!({"type": "string"}), DESCRIBE);
    let cold = world.call(&[], &described).succeeds().lines().remove(0);
    assert_eq!(world.call(&[], &asking(WAS_AHEAD)).lines(), [ok(false)]);

    let mut client = serve(&world);
    assert_eq!(client.tool(SCRIPT, &described), cold);
    assert_eq!(client.tool(SCRIPT, &asking(WAS_AHEAD)), ok(true));
    let bundles = Vec::from_iter(world.audit().iter().filter_map(|it| it.get("bundle").cloned()));
    assert_eq!(bundles[..2], bundles[2..]);
    // A shim that could not use its waiting enclave would have said why.
    let said = world.audit().into_iter().filter(|line| line["event"] == "shim");
    assert_eq!(said.filter(|line| !line.to_string().contains("no cgroup")).count(), 0);
}

#[test]
fn each_call_has_a_new_enclave_with_its_own_snapshot_and_no_other() {
    let mut world = World::new(&[(REPO, "trusted"), (OTHER, "trusted")], TIMEOUT);
    world.repo(OTHER, &[("payroll.txt", "")]);
    let script = "import json, os\nassert not os.path.exists('/tmp/left')\nopen('/tmp/left', 'w')\n\
        print(json.dumps(' '.join(sorted(os.listdir('repo')))))";
    let mut client = serve(&world);
    for (repo, files) in [(OTHER, "README.md payroll.txt"), (REPO, "README.md")] {
        let before = waiting(client.server.id(), 2);
        let listing = request(repo, json!({"type": "string"}), &format!("{script} # {repo}"));
        assert_eq!(client.tool(SCRIPT, &listing), ok(files));
        assert!(waiting(client.server.id(), 2).iter().all(|shim| !before.contains(shim)));
    }
}

#[test]
fn it_ends_for_the_same_causes_and_its_timeout_counts_from_the_call() {
    let world = World::new(&[(REPO, "public")], "timeout: 4\nmemory-limit: 200m");
    let mut client = serve(&world);
    std::thread::sleep(std::time::Duration::from_secs(4));
    let in_file =
        format!("open('out', 'w').write(str('{CANARY}' in open('repo/README.md').read()).lower())");
    assert_eq!(client.tool(SCRIPT, &asking(&in_file)), ok(true));
    let last_cause = || world.audit().pop().unwrap()["cause"].as_str().unwrap().to_owned();
    for script in
        ["print('true'); exit(3)", "hog = b'x' * (900 << 20)", "__import__('time').sleep(600)"]
    {
        assert_eq!(client.tool(SCRIPT, &asking(script)), json!({"status": "error"}));
        let cause = last_cause();
        world.call(&[], &asking(script)).is(1, support::ERROR);
        assert_eq!(cause, last_cause());
    }
}

#[test]
fn a_script_with_a_mistake_is_still_refused_for_nothing() {
    let world = World::new(&[(REPO, "confidential")], TIMEOUT);
    let mut client = serve(&world);
    assert_eq!(client.tool(SCRIPT, &asking("import nothing")), json!({"status": "error"}));
    assert_eq!(world.spent(), 0.0);
    assert_eq!(client.tool("enclave_quote", &asking(WAS_AHEAD))["admitted"], true);
    assert_eq!(client.tool(SCRIPT, &asking(WAS_AHEAD)), ok(true));
}

#[test]
fn a_script_that_has_passed_is_not_checked_again_but_one_that_failed_is() {
    let world = World::new(&[(REPO, "confidential")], TIMEOUT);
    let mut client = serve(&world);
    let broker = client.server.id();
    assert_eq!(client.tool("enclave_quote", &asking(WAS_AHEAD))["admitted"], true);
    let before = waiting(broker, 2);
    assert_eq!(client.tool(SCRIPT, &asking(WAS_AHEAD)), ok(true));
    let unused = waiting(broker, 2).into_iter().filter(|shim| before.contains(shim));
    assert_eq!(unused.count(), 1);
    for _ in 0..2 {
        assert_eq!(client.tool("enclave_quote", &asking("import nothing"))["admitted"], false);
    }
}
