//! Hosts on which no enclave can run. A call and `doctor` must both name the cause and its fix.

use libc::{ENOSYS, EOPNOTSUPP, EPERM};

use crate::support::TRUE;
use crate::{Host, run};

/// `row` is the row of `doctor` that must have each of `words`, as the refusal of a call must.
#[track_caller]
fn is_refused(changes: &str, row: &str, words: &[&str]) {
    let host = Host::new(changes);
    let refused = run(&mut host.pinhole(&["call"]), &Host::request());
    refused.is(2, "");
    let detail = host.failed_row(row);
    for word in words {
        refused.says(word);
        assert!(detail.contains(word), "no {word:?} in {detail:?}");
    }
    assert!(!refused.stderr.contains("AppArmor"), "{refused:#?}");

    // The control: the same call is answered on the unchanged host, and is the first to be charged.
    run(&mut host.world.pinhole(&["call"]), &Host::request()).is(0, TRUE);
    assert_eq!(host.world.spent(), 6.0);
}

fn as_ordinary_user(changes: &str) -> String {
    format!("{changes}\nordinary_user()")
}

#[test]
fn part_of_proc_is_covered_as_in_docker() {
    let masked = as_ordinary_user("mount('/dev/null', '/proc/version', flags=BIND)");
    is_refused(&masked, "/proc", &["/proc/version", "systempaths=unconfined"]);
    let read_only = as_ordinary_user("remount('/proc/sys', RDONLY)");
    is_refused(&read_only, "/proc", &["/proc/sys", "ProtectKernelTunables="]);
}

#[test]
fn proc_is_not_mounted() {
    is_refused("mount('none', '/proc', 'tmpfs')", "/proc", &["/proc is not mounted"]);
}

#[test]
fn the_state_directory_is_mounted_noexec() {
    let changes = "state = os.environ['PINHOLE_STATE']\n\
                   for folder in state, os.path.realpath(state + '/rootfs'): remount(folder, NOEXEC)";
    is_refused(changes, "state directory", &["noexec", "--state"]);
}

#[test]
fn pinhole_runs_in_a_chroot() {
    is_refused("chroot()", "root directory", &["chroot", "pivot_root"]);
}

#[test]
fn no_more_user_namespaces_can_be_made() {
    let nested = "try:\n  while True: ordinary_user()\nexcept OSError: pass";
    is_refused(nested, "script enclaves", &["limit on namespaces", "user.max_"]);
}

#[test]
fn a_device_is_missing() {
    let changes = "null = os.open('/dev/null', os.O_PATH)\nmount('none', '/dev', 'tmpfs')\n\
                   open('/dev/null', 'w').close()\nmount(f'/proc/self/fd/{null}', '/dev/null', flags=BIND)";
    is_refused(&as_ordinary_user(changes), "devices", &["/dev/zero is missing"]);
}

#[test]
fn the_devices_are_mounted_nodev() {
    is_refused("remount('/dev/null', NODEV)", "devices", &["without nodev"]);
}

#[test]
fn the_temporary_folder_is_read_only() {
    is_refused("remount(os.environ['TMPDIR'], RDONLY)", "TMPDIR", &["set TMPDIR"]);
}

#[test]
fn an_outer_seccomp_filter_forbids_a_call() {
    for (call, answer) in [
        (libc::SYS_unshare, EPERM.to_string()),
        (libc::SYS_clone3, ENOSYS.to_string()),
        (libc::SYS_pivot_root, EPERM.to_string()),
        (libc::SYS_close_range, ENOSYS.to_string()),
        (libc::SYS_landlock_create_ruleset, EPERM.to_string()),
        (libc::SYS_mount, "KILL".into()),
    ] {
        let changes = format!("refuse([{call}], {answer})");
        is_refused(&changes, "script enclaves", &["seccomp filter", "SystemCallFilter="]);
    }
}

#[test]
fn an_outer_landlock_domain_forbids_mounting() {
    is_refused("landlock()", "script enclaves", &["Landlock domain"]);
}

#[test]
fn landlock_is_switched_off() {
    // A kernel that was booted without it gives this answer.
    let changes = format!("refuse([{}], {EOPNOTSUPP})", libc::SYS_landlock_create_ruleset);
    is_refused(&changes, "Landlock", &["switched off", "lsm="]);
}

#[test]
fn root_needs_its_capabilities_and_an_ordinary_user_none() {
    if !nix::unistd::geteuid().is_root() {
        let host = Host::new("for number in range(32): drop_capability(number)\nordinary_user()");
        run(&mut host.pinhole(&["call"]), &Host::request()).is(0, TRUE);
        return;
    }
    is_refused("drop_capability(21)", "privileges", &["CAP_SYS_ADMIN", "--cap-add"]);
    // An enclave would start without this one, and then could not be stopped.
    is_refused("drop_capability(5)", "privileges", &["CAP_KILL"]);
    assert!(
        Host::new("drop_capability(12)").failed_row("agent enclaves").contains("CAP_NET_ADMIN")
    );
}

#[test]
fn proc_shows_only_processes() {
    is_refused("new_proc(0, 'subset=pid')", "boot ID", &["boot ID", "ProcSubset="]);
}
