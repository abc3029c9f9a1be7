use std::io::{BufRead, BufReader};

use nix::sys::signal::Signal;

use crate::support::{ERROR, TRUE, eventually, finish, host, start};
use crate::{Shim, WAIT_FOR_GO};

#[test]
fn processes_left_by_a_script_die_with_it() {
    let shim = Shim::new(&format!(
        "{WAIT_FOR_GO}os.fork() or (os.setsid(), time.sleep(600))\nprint('true')"
    ));
    let running = shim.start_held();
    shim.go();
    finish(running.child).is(0, TRUE);
    shim.assert_nothing_is_left(&running.cgroups);
}

#[test]
fn a_shim_that_is_asked_to_stop_cleans_up() {
    let shim = Shim::new(WAIT_FOR_GO);
    let running = shim.start_held();
    host::signal(running.child.id(), Signal::SIGTERM);
    finish(running.child).is(1, ERROR);
    shim.assert_nothing_is_left(&running.cgroups);
}

/// Calling exec from a thread sheds a process's parent-death signal.
#[test]
fn an_enclave_dies_with_its_shim_whatever_it_does_and_the_next_launch_sweeps_up() {
    let script = "import threading\nwords = ['sh', '-c', 'echo escaped >&2; exec sleep 600']\n\
        threading.Thread(target=os.execvp, args=['sh', words]).start()\ntime.sleep(600)";
    let shim = Shim::new(&format!("{WAIT_FOR_GO}{script}"));
    let mut running = shim.start_held_with(&["--show-stderr"]);
    shim.go();
    let mut said = BufReader::new(running.child.stderr.as_mut().unwrap()).lines();
    assert!(said.any(|line| line.unwrap() == "escaped"));
    let processes = host::descendants(running.child.id());
    assert!(processes.len() >= 2);
    host::signal(running.child.id(), Signal::SIGKILL);
    finish(running.child);
    // A process that has died has no memory, even before it is collected.
    let is_dead = |pid: &u32| host::status(*pid, "VmSize").is_empty();
    eventually("the enclave dies", || processes.iter().all(is_dead).then_some(()));
    assert_eq!(shim.world.enclave_processes(), [0; 0]);
    eventually("the sweep", || {
        Shim::new("print('true')").passes();
        running.cgroups.iter().all(|cgroup| !cgroup.exists()).then_some(())
    });
}

#[test]
fn a_shim_whose_caller_dies_cleans_up() {
    let shim = Shim::new(WAIT_FOR_GO);
    let caller = start(&mut shim.world.shell(r#""$0" shim run; exit"#), &shim.launch.to_string());
    let pid = eventually("the enclave starts", || shim.world.enclave_processes().get(1).copied());
    let cgroups = host::cgroups(pid);
    host::signal(caller.id(), Signal::SIGKILL);
    // The shim has the same pipes, so this returns when it has exited too.
    assert_eq!(finish(caller).stdout, ERROR);
    shim.assert_nothing_is_left(&cgroups);
}

#[test]
fn live_enclaves_share_no_root_file_system_and_classes_never_mix() {
    let shims = ["confidential", "internal", "public"]
        .map(|class| Shim::new(WAIT_FOR_GO).with("sensitivity", class.into()));
    let running = shims.each_ref().map(Shim::start_held);
    let roots = shims.each_ref().map(|shim| {
        let mounts = std::fs::read_to_string(format!(
            "/proc/{}/mountinfo",
            shim.world.enclave_processes()[0]
        ))
        .unwrap();
        let mut sources =
            mounts.lines().filter_map(|line| line.split(' ').nth(3)?.rsplit('/').next());
        sources.find(|name| name.contains("metered-")).unwrap().to_owned()
    });
    shims.iter().for_each(Shim::go);
    running.into_iter().for_each(|running| drop(finish(running.child)));
    assert!(roots[0].starts_with("metered-") && roots[1].starts_with("metered-"), "{roots:?}");
    assert!(roots[0] != roots[1] && roots[2].starts_with("unmetered-"), "{roots:?}");
}
