use std::fs;

use nix::sys::signal::Signal;

use crate::support::{TRUE, boolean, eventually, finish, host, start};
use crate::{ask, pool, world};

#[test]
fn a_cut_changed_or_missing_file_is_mended_before_the_call() {
    let world = world("");
    let script = "import os\nprint(str('nobody' in open('/etc/passwd').read() \
        and 'nogroup' in open('/etc/group').read() and os.path.exists('/etc/hosts')).lower())";
    world.run(&["stage"]).succeeds();
    let pool = pool(&world).unwrap();
    let copy = pool.join("metered-0/etc");

    fs::write(copy.join("passwd"), "").unwrap();
    ask(&world, &["call"], script).is(0, TRUE);

    // The size and the modification time stay as they were.
    let before = copy.join("group").metadata().unwrap();
    fs::write(copy.join("group"), "x".repeat(before.len() as usize)).unwrap();
    fs::File::open(copy.join("group")).unwrap().set_modified(before.modified().unwrap()).unwrap();
    ask(&world, &["call"], script).is(0, TRUE);

    fs::remove_file(copy.join("hosts")).unwrap();
    fs::remove_file(pool.join("original/etc/hosts")).unwrap();
    ask(&world, &["call"], script).is(0, TRUE);

    // Running an enclave is no damage.
    let seals =
        || ["original.seal", "metered-0.seal"].map(|name| fs::read(pool.join(name)).unwrap());
    let before = seals();
    ask(&world, &["call"], script).is(0, TRUE);
    assert_eq!(seals(), before);
}

#[test]
fn a_killed_first_use_leaves_no_worker_and_spoils_no_later_start() {
    let world = world("");
    // This Python lacks some of its bytecode, so its whole library has to be compiled.
    world.run(&["stage"]).succeeds();
    fs::rename(pool(&world).unwrap().join("original/usr"), world.path("python")).unwrap();
    fs::remove_dir_all(world.path("state/rootfs")).unwrap();
    let library = walkdir::WalkDir::new(world.path("python")).into_iter().flatten();
    let mut folders = library.map(walkdir::DirEntry::into_path);
    fs::remove_dir_all(folders.find(|path| path.ends_with("json/__pycache__")).unwrap()).unwrap();
    fs::create_dir(world.path("bin")).unwrap();
    std::os::unix::fs::symlink(world.path("python/bin/python3"), world.path("bin/python3"))
        .unwrap();
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());

    let mut first = start(world.pinhole(&["stage"]).env("PATH", path), "");
    let workers = || host::processes_with("cmdline", world.path("state/rootfs").to_str().unwrap());
    eventually("the standard library is being compiled", || (workers().len() > 1).then_some(()));
    host::signal(first.id(), Signal::SIGKILL);
    first.wait().unwrap();
    eventually("the workers end", || workers().is_empty().then_some(()));

    // Workers that had lived on would have reached the end of the alphabet.
    let unfinished = walkdir::WalkDir::new(pool(&world).unwrap().join(".unfinished"));
    let names = unfinished.into_iter().map(|entry| entry.unwrap().file_name().to_owned());
    let last: Vec<_> = names.filter(|name| name.to_string_lossy().starts_with("zipapp.")).collect();
    assert_eq!(last, ["zipapp.py"]);
    let script = "import json, os\nprint(json.dumps(os.path.exists(json.__spec__.cached)))";
    ask(&world, &["call"], script).is(0, TRUE);
}

#[test]
fn a_shim_by_itself_gives_no_reply_from_a_damaged_root() {
    let world = world("");
    world.run(&["stage"]).succeeds();
    let copy = pool(&world).unwrap().join("metered-0");
    let launch = serde_json::json!({
        "version": 1, "kind": "script", "snapshot": copy.with_file_name("original/etc"),
        "schema": boolean(), "script": "print(str('nobody' in open('/etc/passwd').read()).lower())",
    });
    // With the first the script would give a wrong answer, and with the second it would not start.
    for file in ["etc/passwd", "usr/bin/python3"] {
        fs::write(copy.join(file), "").unwrap();
        finish(start(&mut world.pinhole(&["shim", "run"]), &launch.to_string())).is(0, TRUE);
        assert_ne!(copy.join(file).metadata().unwrap().len(), 0);
    }
}

/// A folder in the place of a copy's seal makes writing that copy fail, as a full disk does.
#[test]
fn a_copy_that_cannot_be_made_is_a_fault_and_costs_nothing() {
    let world = world("");
    world.run(&["stage"]).succeeds();
    let seal = pool(&world).unwrap().join("metered-0.seal");
    fs::remove_file(&seal).unwrap();
    fs::create_dir(&seal).unwrap();
    ask(&world, &["call"], "print('true')").is(2, "").says("cannot copy the root file system");
    assert_eq!(world.spent(), 0.0);
    fs::remove_dir(&seal).unwrap();
    ask(&world, &["call"], "print('true')").is(0, TRUE);
}
