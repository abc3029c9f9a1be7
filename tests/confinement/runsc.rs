//! `runtime: gvisor` on a host that has no fit runsc. Nothing is charged, and nothing runs natively.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::Shim;
use crate::support::{Ran, World, boolean, finish, request, start};

const REPO: &str = "acme/billing";
const SCRIPT: &str = "print('true')";
const FIX: &str = "install gVisor 20240729 or later";
/// What Debian 12's prints.
const OLD: &str = "#!/bin/sh\necho 'runsc version 0.0~20221219.0'\necho 'spec: 1.0.2-dev'";

/// This process's `PATH`, with `runsc` as the text of the only program of that name.
fn path_with(world: &World, runsc: Option<&str>) -> OsString {
    let path = std::env::var_os("PATH").unwrap();
    // Each folder that has runsc is replaced by one with links to all the rest.
    let folders = std::env::split_paths(&path).enumerate().map(|(index, folder)| {
        if !folder.join("runsc").exists() {
            return folder;
        }
        let links = world.path(&format!("path-{index}"));
        fs::create_dir(&links).unwrap();
        for entry in folder.read_dir().unwrap().flatten().filter(|e| e.file_name() != "runsc") {
            symlink(entry.path(), links.join(entry.file_name())).unwrap();
        }
        links
    });
    if let Some(text) = runsc {
        // If this process wrote it, another test's child could hold it open, and so keep it from running.
        let mut cat = world.shell("mkdir ../bin && cat >../bin/runsc");
        finish(start(&mut cat, text)).succeeds();
        fs::set_permissions(world.path("bin/runsc"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    std::env::join_paths(folders.chain([world.path("bin")])).unwrap()
}

/// Every command that starts an enclave must say `words`. Returns what `check` did, which starts none.
#[track_caller]
fn is_refused(runsc: Option<&str>, words: &[&str]) -> Ran {
    let mut shim = Shim::new(SCRIPT).with("runtime", json!("gvisor"));
    let repos = [json!({"repo": REPO, "sensitivity": "internal"})];
    let workflow = json!({"enclaves": [{"script": {}, "runtime": "gvisor", "repos": repos}]});
    shim.world.repo(REPO, &[]);
    shim.world.workflow(&workflow.to_string());
    let path = path_with(&shim.world, runsc);
    let run = |args: &[&str], input: &str| {
        finish(start(shim.world.pinhole(args).env("PATH", &path), input))
    };
    let question = request(REPO, boolean(), SCRIPT).to_string();
    for ran in [
        run(&["call"], &question),
        run(&["try"], &question),
        run(&["sweep", "--schema", &boolean().to_string(), "--script", SCRIPT], ""),
        run(&["serve"], ""),
        run(&["run", "--", "echo", "started"], ""),
        run(&["shim", "run"], &shim.launch.to_string()),
    ] {
        words.iter().for_each(|word| _ = ran.is(2, "").says(word));
    }
    assert!(shim.world.audit().iter().all(|line| line["event"] != "admit"));
    run(&["check"], "")
}

#[test]
fn a_missing_old_or_broken_runsc_is_a_fault_at_start_with_its_fix() {
    for (runsc, cause) in [
        (None, "runsc, which is not on PATH"),
        (Some(OLD), "is too old (0.0~20221219.0)"),
        (Some("#!/nonexistent"), "cannot run"),
        (Some("#!/bin/sh\nexit 0"), "does not give a version"),
    ] {
        is_refused(runsc, &[cause, FIX]).succeeds().says(cause).says(FIX);
    }
}

#[test]
fn so_is_a_runsc_that_starts_no_sandbox() {
    let runsc = "#!/bin/sh\necho 'runsc version release-20250101.0'";
    is_refused(Some(runsc), &["cannot start a sandbox, for which it needs"]).succeeds();
}

#[test]
fn doctor_names_an_unfit_runsc_and_still_passes_native_enclaves() {
    let world = World::empty();
    let mut doctor = world.pinhole(&["doctor", "--json"]);
    doctor.env("PATH", path_with(&world, Some(OLD)));
    let findings = finish(start(&mut doctor, "")).succeeds().lines();
    let rows = findings[0]["host"].as_array().unwrap();
    let row = rows.iter().find(|row| row["name"] == "gVisor").unwrap();
    assert!(row["ok"] == false && row["detail"].to_string().contains(FIX), "{row}");
}
