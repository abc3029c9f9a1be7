//! What an enclave holds and does while it waits, and how the wait can end.

use std::fs;
use std::time::Duration;

use super::*;
use crate::support::mcp::tool_call;

/// In clock ticks.
fn processor_time(shim: u32) -> u64 {
    let of = |pid: u32| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        fields.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>()
    };
    host::descendants(shim).into_iter().chain([shim]).map(of).sum()
}

#[test]
fn it_is_confined_and_stopped_in_a_root_of_its_own_and_has_no_snapshot() {
    let world = World::new(&[(REPO, "confidential")], TIMEOUT);
    world.run(&["stage"]).succeeds();
    let client = serve(&world);
    let shims = waiting(client.server.id(), 2);
    let root = |shim: u32| fs::read(format!("/proc/{shim}/cmdline")).unwrap();
    assert_ne!(root(shims[0]), root(shims[1]));
    assert_eq!(seeing_a_snapshot(&world), [0; 0]);

    let process = stopped(shims[0]).unwrap();
    assert_eq!(host::status(process, "Seccomp"), "2");
    assert!(!host::cgroups(process).is_empty() || !nix::unistd::geteuid().is_root());
    if !is_gvisor() {
        assert_eq!(host::status(process, "Name"), "python3");
        assert_eq!(host::status(process, "CapEff"), "0".repeat(16));
    }
    std::thread::sleep(Duration::from_millis(500));
    let before = processor_time(shims[0]);
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(processor_time(shims[0]), before);
}

#[test]
fn if_it_has_died_the_call_starts_cold_and_the_next_does_not() {
    let world = World::new(&[(REPO, "public")], TIMEOUT);
    let mut client = serve(&world);
    for kills_shim in [true, false] {
        for shim in waiting(client.server.id(), 2) {
            let workload = stopped(shim).unwrap();
            host::signal(if kills_shim { shim } else { workload }, Signal::SIGKILL);
            eventually("it dies", || host::status(workload, "VmRSS").is_empty().then_some(()));
        }
        assert_eq!(client.tool(SCRIPT, &asking(WAS_AHEAD)), ok(false));
    }
    assert_eq!(client.tool(SCRIPT, &asking(WAS_AHEAD)), ok(true));
}

#[test]
fn one_whose_root_was_damaged_meanwhile_is_not_used() {
    let world = World::new(&[(REPO, "internal")], TIMEOUT);
    let mut client = serve(&world);
    let root = waiting(client.server.id(), 2).into_iter().find_map(|shim| {
        let words = fs::read_to_string(format!("/proc/{shim}/cmdline")).unwrap();
        words.split('\0').find(|word| word.contains("/metered-")).map(String::from)
    });
    fs::write(format!("{}/etc/passwd", root.unwrap()), "").unwrap();
    let script = format!("assert 'nobody' in open('/etc/passwd').read()\n{WAS_AHEAD}");
    assert_eq!(client.tool(SCRIPT, &asking(&script)), ok(false));
}

#[test]
fn it_dies_with_its_broker_and_leaves_no_cgroup() {
    let world = World::new(&[(REPO, "confidential")], TIMEOUT);
    let mut client = serve(&world);
    let mut processes = waiting(client.server.id(), 2);
    processes.extend(processes.clone().into_iter().flat_map(host::descendants));
    let cgroups = Vec::from_iter(processes.iter().flat_map(|&pid| host::cgroups(pid)));
    client.server.kill().unwrap();
    client.server.wait().unwrap();
    eventually("all is gone", || {
        let lives = processes.iter().any(|&pid| !host::status(pid, "VmRSS").is_empty());
        (!lives && !cgroups.iter().any(|cgroup| cgroup.exists())).then_some(())
    });
}

#[test]
fn none_is_started_until_the_release_even_if_the_metered_one_has_long_ended() {
    let world = World::new(&[(REPO, "internal")], TIMEOUT);
    let mut client = Piped::start(world.pinhole(&["serve", "--accounting", "exact"]));
    let broker = client.server.id();
    let before = waiting(broker, 2);
    let mut slow = asking(WAS_AHEAD);
    slow["deadlineMs"] = 5000.into();
    client.send(tool_call(1, SCRIPT, &slow));
    let mut has_seen_none = false;
    eventually("the call is released", || {
        let now = shims(broker);
        let is_released = world.report().first().is_some_and(|row| !row["bucketMs"].is_null());
        assert!(is_released || now.iter().all(|shim| before.contains(shim)));
        has_seen_none |= now.is_empty() && !is_released;
        is_released.then_some(())
    });
    assert!(has_seen_none);
    assert_eq!(client.response(1)["result"]["structuredContent"], ok(true));
    waiting(broker, 2);
}

#[test]
fn none_is_started_beside_a_call_that_another_process_makes_in_the_run() {
    let world = World::new(&[(REPO, "internal")], TIMEOUT);
    let call = world.start_call(&[], &asking(HELD));
    let snapshot = wait_for_call(&world);
    let mut client = Piped::start(world.pinhole(&["serve"]));
    client.request("tools/list", json!({}));
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(shims(client.server.id()), [0; 0]);
    fs::write(snapshot.join("go"), "").unwrap();
    support::finish(call).is(0, support::TRUE);
}
