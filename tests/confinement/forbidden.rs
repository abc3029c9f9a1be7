use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::Shim;
use crate::support::{CANARY, TRUE, is_gvisor};

/// Runs `checks`, in which `denied("…")` asserts that a statement raises `OSError`, and
/// `GVISOR` says which runtime was asked for.
fn checking(checks: &str) -> Shim {
    let gvisor = u8::from(is_gvisor());
    Shim::new(&format!(
        "import ctypes, fcntl, os, socket, struct
GVISOR = {gvisor}
libc = ctypes.CDLL(None, use_errno=True)
def c(result):
    if result < 0: raise OSError(ctypes.get_errno(), 'failed')
def denied(*statements):
    for statement in statements:
        try: exec(statement)
        except OSError: continue
        raise AssertionError(statement)
{checks}
print('true')"
    ))
}

#[test]
fn system_calls_go_to_the_hosts_kernel_unless_gvisor_was_asked_for() {
    let host = nix::sys::utsname::uname().unwrap();
    checking(&format!("assert (os.uname().version != {:?}) == GVISOR", host.version())).passes();
}

#[test]
fn the_snapshot_cannot_be_changed_in_any_way() {
    let shim = checking(
        r#"os.chdir('/query/repo')
# A rootless gVisor shows its user's files as root's. Then anyone may write to this one.
assert os.stat('README.md').st_uid == os.getuid() or GVISOR and os.stat('README.md').st_mode & 2
denied("open('README.md', 'a')", "open('new', 'w')", "os.truncate('README.md', 0)", "os.unlink('README.md')",
       "os.rename('README.md', 'x')", "os.mkdir('d')", "os.symlink('a', 'b')", "os.link('README.md', '/query/x')",
       "os.chmod('README.md', 0o777)", "os.utime('README.md')", "os.setxattr('README.md', 'user.a', b'1')",
       "os.mkfifo('f')", "os.rename('/query/repo', '/query/moved')", "c(libc.umount2(b'/query/repo', 2))",
       "c(libc.mount(None, b'/query/repo', None, 32 | 4096, None))",
       "open(f'/proc/self/fd/{os.open(\"README.md\", os.O_RDONLY)}', 'w')")
open('README.md').read()"#,
    );
    let readme = shim.world.path("snapshot/README.md");
    fs::set_permissions(&readme, fs::Permissions::from_mode(0o777)).unwrap();
    let times = || {
        readme
            .metadata()
            .map(|status| (status.accessed().unwrap(), status.modified().unwrap()))
            .unwrap()
    };
    let before = times();
    shim.passes();
    assert_eq!(times(), before);
    assert_eq!(fs::read_to_string(&readme).unwrap(), CANARY);
}

#[test]
fn nothing_but_scratch_space_is_writable() {
    checking(
        r#"denied("open('/x', 'w')", "open('/usr/bin/python3', 'a')", "os.chmod('/usr/bin/sh', 0o777)",
       "open('/dev/x', 'w')", "open('/proc/self/comm', 'w')", "os.mknod('/tmp/null', 0o20666, 0x103)")"#,
    )
    .passes();
}

#[test]
fn no_link_or_path_leads_to_a_host_file() {
    let shim = checking(
        r#"host = os.readlink('/query/repo/absolute')
denied("open(host)", "open('/query/repo/absolute')", "open('/query/repo/relative')", "open('/query/repo/../../..' + host)",
       "open('/proc/1/root' + host)", "os.listdir('/sys')")
assert sorted(os.listdir('/proc/self/fd')) == ['0', '1', '2', '3']"#,
    );
    let secret = shim.world.write("secret", CANARY);
    symlink(secret, shim.world.path("snapshot/absolute")).unwrap();
    symlink("../secret", shim.world.path("snapshot/relative")).unwrap();
    shim.passes();
}

/// The times of the host's own could be set here, and read by anyone there.
#[test]
fn what_is_discarded_goes_to_the_enclaves_own_null_device() {
    let same = "assert all(os.path.samestat(os.fstat(fd), os.stat('/dev/null')) for fd in (0, 2))";
    checking(same).run().is(0, TRUE);
}

#[test]
fn no_variable_process_or_state_of_the_host_shows() {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    checking(&format!(
        r#"assert 'HOST_SECRET' not in os.environ and b'{CANARY}' not in open('/proc/self/environ', 'rb').read()
if GVISOR:
    # gVisor cannot leave anything out of /proc, but all that is there describes the sandbox.
    assert sorted(filter(str.isdigit, os.listdir('/proc'))) == ['1', str(os.getpid())]
    assert open('/proc/sys/kernel/random/boot_id').read() != {boot:?}
    assert 'processes 0' in open('/proc/stat').read() and open('/proc/loadavg').read().startswith('0.00 ')
    assert 'HOST_SECRET' not in open('/proc/1/environ').read()
    denied("os.kill(1, 0)", "os.listdir('/proc/1/root')", "open('/proc/1/exe')", "os.open('/proc/1/fd/3', 1)")
    # It lets anyone see the guest's descriptors, so none of those is a file or device of the host.
    for fd in os.listdir('/proc/1/fd'):
        try: held = os.stat('/proc/1/fd/' + fd)
        except FileNotFoundError: continue  # it opens /proc/meminfo again and again
        assert held.st_mode >> 12 in (0o1, 0o14) or held.st_dev in (os.stat('/query').st_dev, os.stat('/proc').st_dev), fd
else:
    assert sorted(os.listdir('/proc')) == [str(os.getpid()), 'self', 'thread-self']
    denied("open('/proc/1/environ')", "open('/proc/meminfo')")
assert socket.gethostname() == 'enclave'
denied("open('/proc/1/mem')", "os.kill({}, 0)",
       "c(libc.sysinfo(ctypes.create_string_buffer(256)))", "c(libc.inotify_init1(0))")"#,
        std::process::id()
    ))
    .passes();
}

#[test]
fn there_is_no_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    checking(&format!(
        r#"denied("socket.create_connection(('127.0.0.1', {}))", "socket.socket(socket.AF_INET6)",
       "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)", "socket.socket(socket.AF_PACKET, socket.SOCK_RAW)")
# A newer Linux shows an ordinary user's enclave nothing under /proc/self/net.
if {} or os.path.exists('/proc/self/net/route'):
    assert len(open('/proc/self/net/route').readlines()) <= 1"#,
        listener.local_addr().unwrap().port(),
        u8::from(nix::unistd::geteuid().is_root())
    ))
    .passes();
}

#[test]
fn there_are_no_privileges_and_no_way_to_gain_any() {
    checking(
        r#"status = dict(line.rstrip('\n').split(':\t') for line in open('/proc/self/status'))
assert os.getuid() == os.getgid() == 65534 and status['Seccomp'] == '2'
# gVisor does not print this flag. Like Linux, it installs a user's filter only if it is set.
assert GVISOR or status['NoNewPrivs'] == '1'
assert all(int(value, 16) == 0 for name, value in status.items() if name.startswith('Cap'))
clone = {'x86_64': 56, 'aarch64': 220}[os.uname().machine]
denied("c(libc.unshare(0x10000000))", "c(libc.syscall(clone, 0x10000000 | 17, 0, 0, 0, 0))",
       "c(libc.syscall(435, struct.pack('8Q', 0x10000000, 0, 0, 0, 17, 0, 0, 0), 64))",
       "c(libc.ptrace(0, 0, 0, 0))", "c(libc.prctl(1, 0, 0, 0, 0))", "os.chroot('/tmp')")"#,
    )
    .passes();
}

#[test]
fn locks_succeed_without_effect() {
    checking(
        r#"first, second = open('/query/repo/README.md'), open('/query/repo/README.md')
fcntl.flock(first, fcntl.LOCK_EX)
fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
fcntl.lockf(first, fcntl.LOCK_SH)
assert 'lock:' not in open(f'/proc/self/fdinfo/{first.fileno()}').read()"#,
    )
    .passes();
}
