use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{CANARY, ERROR, TRUE, finish, is_gvisor, start};
use crate::{Shim, fake};

#[test]
fn a_bad_launch_is_status_two_with_the_reason() {
    for (key, value, reason) in [
        ("version", json!(2), "\"version\" must be 1"),
        ("image", json!("x"), "unknown field `image`"),
        ("snapshot", json!("/nonexistent"), "cannot read the snapshot /nonexistent"),
        ("schema", json!({"type": "string"}), "trusted"),
        ("sensitivity", json!("sealed"), "sealed"),
        ("limits", json!({"timeout": 0}), "`timeout`"),
        ("limits", json!({"max-invocations": 1}), "not a limit"),
        ("runtime", json!("kata"), "unknown variant `kata`"),
        ("kind", json!("agent"), "an agent needs"),
        ("causeFile", json!("/nonexistent/cause"), "causeFile"),
        ("script", json!("#".repeat(4 << 20)), "larger than 4 MiB"),
    ] {
        Shim::new("print('true')").with(key, value).run().is(2, "").says(reason);
    }
}

#[test]
fn an_unreadable_snapshot_is_status_two() {
    let shim = Shim::new("print('true')");
    let set_mode = |mode| {
        fs::set_permissions(shim.world.path("snapshot"), fs::Permissions::from_mode(mode)).unwrap()
    };
    set_mode(0);
    let ran = shim.run();
    set_mode(0o755);
    ran.is(2, "").says("cannot read the snapshot");
}

#[test]
fn a_leak_shows_in_no_output_and_no_cause() {
    let shim = Shim::new(
        "import sys\ntext = open('/query/repo/README.md').read()\nprint(text)\nprint(text, file=sys.stderr)",
    );
    assert!(!shim.run().is(1, ERROR).stderr.contains(CANARY));
    assert_eq!(
        shim.cause(),
        "the output is not exactly one JSON value in UTF-8 without repeated keys\n"
    );
}

#[test]
fn a_host_without_python_is_told_so() {
    let shim = Shim::new("print('true')");
    let mut command = shim.world.pinhole(&["shim", "run"]);
    finish(start(command.env("PATH", "/nonexistent"), &shim.launch.to_string()))
        .is(2, "")
        .says("python3 is not on PATH");
}

/// Runs the shim as on a kernel that answers `calls` with `errno`.
fn without(calls: &[i64], errno: i32) -> crate::Ran {
    let shim = Shim::new("print('true')");
    let mut command = shim.world.pinhole(&["shim", "run"]);
    fake(&mut command, calls, errno);
    finish(start(&mut command, &shim.launch.to_string()))
}

#[test]
fn without_landlock_seccomp_or_namespaces_nothing_runs() {
    without(&[libc::SYS_acct], libc::ENOSYS).is(0, TRUE);
    let landlock = [libc::SYS_landlock_create_ruleset];
    if is_gvisor() {
        // gVisor does not use the host's Landlock. It needs seccomp, to confine itself.
        without(&landlock, libc::ENOSYS).is(0, TRUE);
        without(&[libc::SYS_seccomp], libc::ENOSYS).is(2, "").says("cannot start a sandbox");
    } else {
        without(&landlock, libc::ENOSYS).is(2, "").says("no Landlock");
        without(&landlock, libc::EOPNOTSUPP).is(2, "").says("lsm=");
        without(&[libc::SYS_seccomp], libc::ENOSYS).is(2, "").says("no seccomp");
    }
    without(&[libc::SYS_unshare], libc::EPERM).is(2, "").says("namespace");
}

#[test]
fn the_operator_can_add_to_the_root_file_system_or_bring_one() {
    let shim = Shim::new("import os\nprint('true' if os.system('gzip -V >&2') == 0 else 0)");
    // This test's pools are of no use to others.
    fs::remove_file(shim.world.path("state/rootfs")).unwrap();
    let gzip = which::which("gzip").unwrap();
    finish(shim.start(&["--with", gzip.to_str().unwrap()])).is(0, TRUE);

    let pools = fs::read_dir(shim.world.path("state/rootfs")).unwrap();
    let built =
        pools.map(|pool| pool.unwrap().path().join("original")).find(|root| root.exists()).unwrap();
    finish(shim.start(&["--rootfs", built.to_str().unwrap()])).is(0, TRUE);
}
