use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{ERROR, TRUE, World, eventually, finish, host};
use crate::{REPO, asking, world, yes};

const HANG: &str = "import time\ntime.sleep(600)";

fn wait_for_enclave(world: &World) -> Vec<std::path::PathBuf> {
    host::cgroups(eventually("the enclave starts", || world.enclave_processes().get(1).copied()))
}

fn wait_until_gone(world: &World, cgroups: &[std::path::PathBuf]) {
    let gone =
        || world.enclave_processes().is_empty() && cgroups.iter().all(|cgroup| !cgroup.exists());
    eventually("the enclave goes", || gone().then_some(()));
}

fn database(world: &World, name: &str) -> rusqlite::Connection {
    rusqlite::Connection::open(world.path(&format!("state/{name}.db"))).unwrap()
}

#[test]
fn a_killed_broker_keeps_its_charge_loses_its_enclave_and_holds_the_turn_until_a_mark() {
    let world = world("internal");
    let broker = world.start_call(&[], &asking(HANG));
    let cgroups = wait_for_enclave(&world);
    std::thread::sleep(Duration::from_millis(1100));
    host::signal(broker.id(), Signal::SIGKILL);
    finish(broker);
    wait_until_gone(&world, &cgroups);
    let unreleased = json!({"kind": "failure", "repo": REPO, "sensitivity": "internal", "bits": 6, "bucketMs": null});
    assert_eq!(world.report(), [unreleased]);

    world.call(&[], &yes()).is(0, TRUE);
    let admissions = world.audit().into_iter().filter(|line| line["event"] == "admit");
    let times: Vec<jiff::Timestamp> =
        admissions.map(|line| line["at"].as_str().unwrap().parse().unwrap()).collect();
    assert!(
        times[1].duration_since(times[0]).as_secs() >= 9,
        "the next turn starts after the 10 s mark"
    );
}

#[test]
fn a_killed_shim_is_the_one_error_at_the_full_price() {
    let world = world("confidential");
    let broker = world.start_call(&[], &asking(HANG));
    let cgroups = wait_for_enclave(&world);
    host::signal(host::children(broker.id())[0], Signal::SIGKILL);
    assert!(!finish(broker).is(1, ERROR).stderr.contains("SIGKILL"));
    assert!(world.enclave_processes().is_empty() && cgroups.iter().all(|cgroup| !cgroup.exists()));
    assert_eq!(world.spent(), 6.0);
    assert!(world.run(&["audit"]).stdout.contains("SIGKILL"));
}

#[test]
fn the_broker_enforces_the_timeout_when_the_shim_is_stopped() {
    let world = World::new(&[(REPO, "confidential")], "timeout: 3");
    let broker = world.start_call(&[], &asking(HANG));
    let cgroups = wait_for_enclave(&world);
    host::signal(host::children(broker.id())[0], Signal::SIGSTOP);
    wait_until_gone(&world, &cgroups);
    finish(broker).is(1, ERROR);
    assert_eq!(world.spent(), 6.0);
    assert!(world.run(&["audit"]).stdout.contains("ran past its timeout"));
}

/// Whether the private log has an event of this name in `run`.
fn has_logged(world: &World, run: &str, event: &str) -> bool {
    let sql = "SELECT EXISTS (SELECT 1 FROM events WHERE run = ? AND boundary = ?)";
    database(world, "private-log").query_row(sql, [run, event], |row| row.get(0)).unwrap()
}

/// Returns whether the signal is what ended it.
fn kill_after(broker: Child, delay_ms: u64) -> bool {
    std::thread::sleep(Duration::from_millis(delay_ms));
    host::signal(broker.id(), Signal::SIGKILL);
    broker.wait_with_output().unwrap().status.signal() == Some(libc::SIGKILL)
}

fn charged(world: &World, run: &str) -> Vec<Value> {
    let rows = world.run(&["report", "--format", "jsonl", "--run", run]).lines();
    rows.iter().map(|row| row["bits"].clone()).collect()
}

#[test]
fn a_broker_killed_at_any_moment_corrupts_nothing_and_keeps_what_it_admitted() {
    let world = world("internal");
    world.call(&[], &yes()).is(0, TRUE);

    // These kills land anywhere, so each is judged by how far its broker got.
    for step in 0..20 {
        let run = format!("early-{step}");
        kill_after(world.start_call(&["--run", &run], &yes()), step * step / 2);
        if has_logged(&world, &run, "admit") {
            assert_eq!(charged(&world, &run), [6], "{run}");
        }
    }
    // These wait for the admission, and the script never ends, so they land before the settling.
    for step in 0..10 {
        let run = format!("admitted-{step}");
        let broker = world.start_call(&["--run", &run], &asking(HANG));
        eventually("the admission", || has_logged(&world, &run, "admit").then_some(()));
        assert!(kill_after(broker, step * step), "{run} ended by itself");
        assert_eq!(charged(&world, &run), [6], "{run}");
    }
    // One lands between the settling and the release. A short random delay can outrun a try.
    let mut runs = (0..).map(|attempt| format!("settled-{attempt}"));
    eventually("a kill lands after the settling", || {
        let run = runs.next()?;
        let broker = world.start_call(&["--run", &run], &yes());
        eventually("the settling", || has_logged(&world, &run, "settle").then_some(()));
        let landed = kill_after(broker, 0);
        assert_eq!(charged(&world, &run), [6], "{run}");
        landed.then_some(())
    });

    wait_until_gone(&world, &[]);
    for name in ["ledger", "private-log"] {
        let check =
            database(&world, name).query_row("PRAGMA integrity_check", [], |row| row.get(0));
        assert_eq!(check, Ok("ok".to_owned()), "{name}");
    }
    world.call(&["--run", "after"], &yes()).is(0, TRUE);
}

#[test]
fn nothing_launches_unless_the_ledger_and_the_private_log_can_be_written() {
    for (file, table, message) in
        [("ledger", "calls", "the ledger"), ("private-log", "events", "the private log")]
    {
        let world = world("internal");
        world.call(&[], &yes()).is(0, TRUE);
        let full = format!(
            "CREATE TRIGGER full BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'disk full'); END"
        );
        database(&world, file).execute_batch(&full).unwrap();
        world.call(&[], &asking(HANG)).is(2, "").says(&format!("cannot write {message}"));
        assert!(world.enclave_processes().is_empty());
    }
}

#[test]
fn a_ledger_from_a_newer_version_is_left_alone() {
    let world = world("internal");
    database(&world, "ledger").execute_batch("PRAGMA user_version = 99").unwrap();
    world.call(&[], &yes()).is(2, "").says("needs a newer pinhole");
}
