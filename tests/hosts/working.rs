//! Hardened hosts on which enclaves run all the same.

use crate::support::TRUE;
use crate::{Host, run};

/// Tries the user that the test runs as, and an ordinary one, who cannot undo the mount options.
#[track_caller]
fn works(changes: &str) {
    for user in ["", "ordinary_user()"] {
        let host = Host::new(&format!("{changes}\n{user}"));
        run(&mut host.pinhole(&["call"]), &Host::request()).is(0, TRUE);
    }
}

#[test]
fn the_state_directory_is_mounted_nodev_and_nosuid() {
    works(
        "state = os.environ['PINHOLE_STATE']\n\
         for folder in state, os.path.realpath(state + '/rootfs'): remount(folder, NODEV | NOSUID)",
    );
}

#[test]
fn the_temporary_folder_is_mounted_noexec() {
    works("remount(os.environ['TMPDIR'], NOEXEC | NODEV | NOSUID)");
}

#[test]
fn proc_hides_other_users_processes() {
    works("new_proc(0, 'hidepid=2')");
}

#[test]
fn an_outer_seccomp_filter_forbids_only_what_pinhole_does_not_need() {
    works(&format!("refuse([{}, {}], {})", libc::SYS_keyctl, libc::SYS_bpf, libc::EPERM));
}

#[test]
fn the_limit_on_open_files_is_low() {
    works("import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))");
}

#[test]
fn doctor_raises_no_false_alarm_on_a_host_that_works() {
    for changes in ["", "ordinary_user()", "new_proc(0, 'hidepid=2')\nordinary_user()"] {
        let rows = Host::new(changes).doctor_rows();
        // Whether there is a cgroup depends on who runs the test.
        let failed = rows.iter().find(|row| row["ok"] != true && row["name"] != "cgroup");
        assert_eq!(failed, None, "{changes}");
    }
}
