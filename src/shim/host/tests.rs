//! Hosts that a test cannot set up, since that takes a sysctl, a security module or another boot.
//! `tests/hosts` has the others.

use anyhow::anyhow;

use super::{Check, Host, checks};

const PLAIN: &str = "\
22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw
23 22 0:5 / /proc rw,nosuid,nodev,noexec,relatime shared:2 - proc proc rw
24 23 0:6 / /proc/sys/fs/binfmt_misc rw,relatime - autofs systemd-1 rw
";

fn ordinary_user(sysctl: &'static str, value: &str, label: &str) -> Host {
    let (sysctls, mountinfo) = ([(sysctl, value.into())].into(), PLAIN.into());
    Host { rootless: true, filtered: false, label: label.into(), sysctls, mountinfo }
}

fn with_mounts(mountinfo: &str) -> Host {
    Host { rootless: true, mountinfo: mountinfo.into(), ..Host::default() }
}

#[track_caller]
fn obstacle(check: Check, host: &Host) -> String {
    check(host).unwrap_err().to_string()
}

#[test]
fn the_sysctl_that_switches_user_namespaces_off_is_named() {
    for name in ["user.max_user_namespaces", "kernel.unprivileged_userns_clone"] {
        assert!(obstacle(checks::privileges, &ordinary_user(name, "0", "")).contains(name));
        checks::privileges(&ordinary_user(name, "1", "")).unwrap();
    }
}

#[test]
fn apparmor_is_blamed_only_if_it_restricts_and_no_profile_covers_the_program() {
    let ubuntu =
        |value, label| ordinary_user("kernel.apparmor_restrict_unprivileged_userns", value, label);
    for label in ["unconfined", "unprivileged_userns (enforce)"] {
        assert!(obstacle(checks::privileges, &ubuntu("1", label)).contains("AppArmor"));
    }
    checks::privileges(&ubuntu("1", "pinhole (unconfined)")).unwrap();
    checks::privileges(&ubuntu("0", "unconfined")).unwrap();
}

#[test]
fn a_security_policy_is_suspected_only_of_a_denial() {
    let said = |label: &str, failure: &'static str| {
        Host { label: label.into(), ..Host::default() }.suspect(anyhow!(failure)).to_string()
    };
    let (denial, docker) = ("mount: Permission denied", "docker-default (enforce)");
    assert!(said(docker, denial).contains(docker) && said(docker, denial).contains(denial));
    assert_eq!(said(docker, "no such file"), "no such file");
    assert_eq!(said("unconfined_u:unconfined_r:unconfined_t:s0", denial), denial);
}

#[test]
fn a_cover_on_proc_counts_unless_it_hides_nothing_or_another_proc_is_whole() {
    checks::proc(&with_mounts(PLAIN)).unwrap();
    let docker = format!("{PLAIN}25 23 0:7 /null /proc/kcore rw - tmpfs tmpfs rw\n");
    assert!(obstacle(checks::proc, &with_mounts(&docker)).contains("/proc/kcore"));
    let lxc = format!("{docker}26 22 0:8 / /dev/.lxc/proc rw,relatime - proc proc rw\n");
    checks::proc(&with_mounts(&lxc)).unwrap();
}

#[test]
fn an_initramfs_is_named() {
    checks::root_directory(&with_mounts(PLAIN)).unwrap();
    let initramfs = with_mounts("1 1 0:2 / / rw - rootfs rootfs rw\n");
    assert!(obstacle(checks::root_directory, &initramfs).contains("switch_root"));
}
