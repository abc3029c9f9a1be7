//! Old snapshots go, and those that are needed stay.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::support::mcp::Piped;
use crate::support::{TRUE, World, boolean, request};
use crate::{REPO, add, ask, staged, world};

/// The folder of each of the repository's snapshots in the state directory.
fn snapshots(world: &World) -> Vec<PathBuf> {
    let entries = fs::read_dir(world.path("state/snapshots").join(REPO)).unwrap();
    let folders = entries.map(Result::unwrap).filter(|entry| entry.file_type().unwrap().is_dir());
    folders.map(|entry| entry.path()).collect()
}

/// Makes it two days since a run used any snapshot.
fn let_two_days_pass(world: &World) {
    let then = SystemTime::now() - Duration::from_secs(48 * 3600);
    let records = snapshots(world).into_iter().flat_map(|folder| File::open(folder.join("used")));
    records.for_each(|record| record.set_modified(then).unwrap());
}

#[test]
fn a_superseded_snapshot_goes_by_itself_unless_a_run_has_used_it_recently() {
    let (world, repo) = world("");
    let is_first = "not os.path.exists('version')";
    ask(&world, &["call"], is_first).is(0, TRUE);
    let try_version = |version: usize| {
        add(&repo, "version", &version.to_string());
        ask(&world, &["try"], &format!("sh('cat version') == '{version}'")).is(0, TRUE);
        snapshots(&world).len()
    };
    assert_eq!([1, 2, 3].map(try_version), [2, 2, 2]);
    let_two_days_pass(&world);
    assert_eq!(try_version(4), 1);
    ask(&world, &["call"], is_first).is(0, TRUE);
}

#[test]
fn a_run_keeps_its_snapshot_of_a_plain_folder_which_could_not_be_staged_again() {
    let (mut world, _) = world("");
    let file = world.write("plain/version", "0");
    world.source(REPO, world.path("plain").to_str().unwrap());
    ask(&world, &["call"], "sh('cat version') == '0'").is(0, TRUE);
    let_two_days_pass(&world);
    for version in ["1", "22"] {
        fs::write(&file, version).unwrap();
        ask(&world, &["try"], &format!("sh('cat version') == '{version}'")).is(0, TRUE);
        assert_eq!(snapshots(&world).len(), 2);
    }
    ask(&world, &["call"], "sh('cat version') == '0'").is(0, TRUE);
}

/// `clean --unused` would also remove the root file systems that other tests share.
fn give_it_roots_of_its_own(world: &World) {
    fs::remove_file(world.path("state/rootfs")).unwrap();
}

/// Makes it long ago that any run made a call.
fn let_the_runs_end(world: &World) {
    let ledger = rusqlite::Connection::open(world.path("state/ledger.db")).unwrap();
    ledger.execute("UPDATE runs SET last_used = 0", []).unwrap();
}

#[test]
fn clean_unused_works_beside_a_live_server() {
    let (world, repo) = world("");
    give_it_roots_of_its_own(&world);
    let script = "import os\nprint(str(not os.path.exists('repo/version')).lower())";
    let is_first = request(REPO, boolean(), script);
    let mut server = Piped::start(world.pinhole(&["serve"]));
    assert_eq!(server.tool("enclave_run_script", &is_first)["result"], true);
    for run in ["second", "third"] {
        add(&repo, "version", run);
        ask(&world, &["call", "--run", run], "True").is(0, TRUE);
    }
    world.run(&["clean"]).is(2, "").says("clean --unused");
    world.run(&["clean", "--unused"]).succeeds().says("removed: 0");

    let_the_runs_end(&world);
    world.run(&["clean", "--unused"]).succeeds().says("removed: 1");
    assert_eq!(snapshots(&world).len(), 2, "the server's, and the newest");
    // Without the source, the server can answer only from the snapshot that it had.
    fs::remove_dir_all(repo).unwrap();
    assert_eq!(server.tool("enclave_run_script", &is_first)["result"], true);
    server.disconnect();
}

#[test]
fn clean_unused_reaches_a_volume_and_plain_clean_does_not() {
    let (world, _) = world("");
    give_it_roots_of_its_own(&world);
    let tree = staged(&world);
    fs::remove_file(world.path("volume").join(REPO).join(".newest")).unwrap();
    world.run(&["clean", "--snapshots", "../volume"]).succeeds().says("only --unused");
    assert!(tree.exists());
    world.run(&["clean", "--unused", "--snapshots", "../volume"]).succeeds();
    assert!(!tree.exists());
}

#[test]
fn clean_unused_removes_what_a_killed_run_rehearsal_or_clean_left() {
    let (world, _) = world("");
    give_it_roots_of_its_own(&world);
    let left = ["checkouts/run-1", "rehearsals/run-1", "pinhole-trash"]
        .map(|folder| world.write(&format!("state/{folder}/file"), ""));
    world.run(&["clean", "--unused"]).succeeds();
    assert_eq!(left.map(|file| file.parent().unwrap().exists()), [false; 3]);
}
