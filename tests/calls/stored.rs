//! Lost, old and damaged files refill no budget and give no wrong answer.

use std::fs;

use crate::support::mcp::Piped;
use crate::support::{ERROR, TRUE, World};
use crate::{asking, world, yes};

fn remove(world: &World, suffixes: &[&str]) {
    for suffix in suffixes {
        let _ = fs::remove_file(world.path(&format!("state/ledger.db{suffix}")));
        let _ = fs::remove_file(world.path(&format!("state/private-log.db{suffix}")));
    }
}

#[test]
fn each_database_is_whole_by_itself_between_calls() {
    let world = world("internal");
    world.call(&[], &yes()).is(0, TRUE);
    remove(&world, &["-wal", "-shm"]);
    let mut client = Piped::start(world.pinhole(&["serve"]));
    assert_eq!(client.tool("enclave_run_script", &yes()).to_string(), TRUE);
    client.server.kill().unwrap();
    client.server.wait().unwrap();
    remove(&world, &["-wal", "-shm"]);
    assert_eq!((world.spent(), world.audit().len()), (12.0, 4));
}

#[test]
fn a_missing_empty_or_older_ledger_is_refused_until_it_is_recovered() {
    let (world, cap) = (world("internal"), ["--cap", "12/30d"]);
    let ledger = world.path("state/ledger.db");
    world.call(&cap, &yes()).is(0, TRUE);
    let older = fs::read(&ledger).unwrap();
    world.call(&cap, &yes()).is(0, TRUE);
    for (content, said) in [
        (Some(older), "ends at call 1"),
        (Some(Vec::new()), "ends at call 0"),
        (None, "is missing"),
    ] {
        remove(&world, &["-wal", "-shm"]);
        fs::remove_file(&ledger).unwrap();
        content.iter().for_each(|content| fs::write(&ledger, content).unwrap());
        world.call(&cap, &yes()).is(2, "").says(said).says("pinhole recover");
        assert!(world.run(&["audit", "--json", "--run", "default"]).lines().len() >= 4);
        world.run(&["recover"]).succeeds();
        assert_eq!(world.spent(), 12.0);
        world
            .call(&[&cap[..], &["--run", "fresh"]].concat(), &yes())
            .is(1, ERROR)
            .says("under the cap");
        world.call(&cap, &yes()).is(1, ERROR);
    }
}

#[test]
fn a_ledger_that_is_lost_together_with_the_log_is_refused_too() {
    let world = world("confidential");
    world.call(&[], &yes()).is(0, TRUE);
    remove(&world, &["", "-wal", "-shm"]);
    for _ in 0..2 {
        world.call(&[], &yes()).is(2, "").says("is missing").says("pinhole recover");
    }
    world.run(&["backup", "copy"]).is(2, "").says("is missing");
    world.run(&["recover"]).succeeds().says("every budget and cap is full");
    world.call(&[], &yes()).is(0, TRUE);
}

#[test]
fn recover_warns_of_calls_that_neither_database_has() {
    let world = world("internal");
    world.call(&[], &yes()).is(0, TRUE);
    fs::remove_file(world.path("state/private-log.db")).unwrap();
    world.call(&[], &yes()).is(0, TRUE);
    fs::remove_file(world.path("state/ledger.db")).unwrap();
    world.run(&["recover"]).succeeds().says("1 of the calls after call 0 are in neither");
    assert_eq!(world.spent(), 6.0);
    assert_eq!(world.run(&["recover"]).succeeds().stderr, "");
}

#[test]
fn a_cut_or_overwritten_database_is_refused_with_a_way_out_that_keeps_the_charge() {
    let world = world("confidential");
    world.call(&[], &yes()).is(0, TRUE);
    for name in ["ledger.db", "private-log.db"] {
        let path = world.path("state").join(name);
        for is_cut in [true, false] {
            let whole = fs::read(&path).unwrap();
            fs::write(&path, if is_cut { &whole[..whole.len() / 2] } else { &[7; 8192] }).unwrap();
            for command in [&["report"][..], &["recover"], &["backup", "copy"]] {
                world.run(command).is(2, "").says(&format!("{name} is damaged; move it away"));
            }
            fs::remove_file(&path).unwrap();
            world.run(&["recover"]).succeeds();
            world.call(&[], &yes()).is(1, ERROR).says("2 remain");
        }
    }
}

#[test]
fn a_backup_beside_a_live_server_is_a_state_directory_with_every_charge() {
    let world = world("confidential");
    let mut client = Piped::start(world.pinhole(&["serve"]));
    assert_eq!(client.tool("enclave_run_script", &yes()).to_string(), TRUE);
    world.run(&["backup", "copy"]).succeeds();
    world.run(&["backup", "copy"]).is(2, "").says("name a new directory");
    world.run(&["backup", "other", "--state", "typo"]).is(2, "").says("there is no ledger");
    client.disconnect();

    let audit = world.audit();
    remove(&world, &["", "-wal", "-shm"]);
    for name in ["ledger.db", "private-log.db"] {
        fs::copy(world.path("work/copy").join(name), world.path("state").join(name)).unwrap();
    }
    assert_eq!(world.audit(), audit);
    world.call(&[], &yes()).is(1, ERROR).says("2 remain");
}

#[test]
fn a_private_log_that_cannot_be_written_stops_the_charge() {
    let world = world("internal");
    world.call(&[], &yes()).is(0, TRUE);
    let log = rusqlite::Connection::open(world.path("state/private-log.db")).unwrap();
    let full = "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT raise(FAIL, 'full'); END";
    log.execute(full, []).unwrap();
    world.call(&[], &yes()).is(2, "").says("cannot write the private log");
    assert_eq!(world.report().len(), 1);
}

#[test]
fn a_snapshot_that_is_damaged_under_a_live_server_is_staged_again_before_the_charge() {
    let world = world("internal");
    let mut client = Piped::start(world.pinhole(&["serve"]));
    let is_whole = asking("print(str('canary' in open('repo/README.md').read()).lower())");
    assert_eq!(client.tool("enclave_run_script", &is_whole).to_string(), TRUE);
    let mut staged = walkdir::WalkDir::new(world.path("state/snapshots")).into_iter().flatten();
    fs::write(staged.find(|entry| entry.file_name() == "README.md").unwrap().path(), "").unwrap();
    assert_eq!(client.tool("enclave_run_script", &is_whole).to_string(), TRUE);
}
