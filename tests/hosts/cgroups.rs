//! Hosts that give no cgroup.

use std::process::Command;

use crate::support::{TRUE, entry};
use crate::{Host, REPO, run};

const NO_CGROUPS: &str = "mount('none', '/sys/fs/cgroup', 'tmpfs')";
const REFUSAL: &str = "A metered call needs one";
const WARNING: &str = "Only per-process resource limits apply";

/// Every other test passes `--allow-unlimited`, through its variable.
fn strict(host: &Host, args: &[&str]) -> Command {
    let mut command = host.pinhole(args);
    command.env_remove("PINHOLE_ALLOW_UNLIMITED");
    command
}

#[test]
fn the_broker_refuses_a_metered_call_at_no_cost_unless_the_operator_accepts_it() {
    let host = Host::new(NO_CGROUPS);
    let refused = run(&mut strict(&host, &["call"]), &Host::request());
    refused.is(2, "").says(REFUSAL).says("--allow-unlimited");
    let sweep = ["sweep", "--schema", r#"{"type":"boolean"}"#, "--script", "print('true')"];
    run(strict(&host, &sweep).args(["--run", "default"]), "").is(2, "").says(REFUSAL);

    let accepted = run(&mut strict(&host, &["call", "--allow-unlimited"]), &Host::request());
    accepted.is(0, TRUE).says(WARNING);
    assert_eq!(host.world.spent(), 6.0, "only the accepted call is charged");
}

#[test]
fn the_shim_refuses_a_metered_launch_by_itself() {
    let host = Host::new(NO_CGROUPS);
    for sensitivity in ["internal", "confidential"] {
        let launch = host.launch(sensitivity);
        run(&mut strict(&host, &["shim", "run"]), &launch).is(2, "").says(REFUSAL);
        run(&mut strict(&host, &["shim", "run", "--allow-unlimited"]), &launch).is(0, TRUE);
    }
}

#[test]
fn what_is_not_metered_runs_with_a_warning() {
    let host = Host::new(NO_CGROUPS);
    run(&mut strict(&host, &["try"]), &Host::request()).is(0, TRUE).says(WARNING);
    run(&mut strict(&host, &["shim", "run"]), &host.launch("public")).is(0, TRUE).says(WARNING);
    host.world.workflow(&format!("enclaves:\n{}", entry("script:", &[(REPO, "public")], "")));
    run(&mut strict(&host, &["call"]), &Host::request()).is(0, TRUE).says(WARNING);
}

#[test]
fn the_refusal_and_doctor_say_why_there_is_none() {
    let read_only = "for line in open('/proc/self/mounts').readlines():\n  \
                     if ' cgroup' in line: remount(line.split()[1], RDONLY)";
    for (changes, cause, fix) in [
        (NO_CGROUPS, "no cgroup file system is mounted", "mount one"),
        (read_only, "is mounted read-only", "ProtectControlGroups="),
    ] {
        let host = Host::new(changes);
        run(&mut strict(&host, &["call"]), &Host::request()).is(2, "").says(cause).says(fix);
        let detail = host.failed_row("cgroup");
        assert!(detail.contains(cause) && detail.contains(fix), "{detail}");
    }
}

#[test]
fn an_agent_that_cannot_be_frozen_or_limited_does_not_run() {
    let host = Host::new(NO_CGROUPS);
    for (option, purpose) in
        [("--freeze", "freeze the agent"), ("--pids-limit=9", "limit the agent")]
    {
        let ran = run(&mut host.pinhole(&["run", option, "--", "echo", "ran"]), "");
        ran.is(2, "").says(purpose).says("mount one");
    }
}
