use std::fs::read_to_string;

use libc::{EAGAIN, ENOMEM, ENOSPC};

use crate::support::{ERROR, TRUE, finish};
use crate::{Shim, WAIT_FOR_GO};

fn held(script: &str) -> Shim {
    Shim::new(&format!("{WAIT_FOR_GO}{script}"))
}

/// Returns the cause.
#[track_caller]
fn ends_in_the_error(shim: Shim) -> String {
    let running = shim.start_held();
    shim.go();
    finish(running.child).is(1, ERROR);
    shim.assert_nothing_is_left(&running.cgroups);
    shim.cause()
}

/// Runs `action`, and exits with the number of the error that stops it. A mistake in the script
/// gives status 1, which is none of the errors that the limits give.
fn attempting(action: &str) -> Shim {
    held(&format!(
        "try:\n  {action}\nexcept OSError as error: os._exit(error.errno)\n\
         except MemoryError: os._exit({ENOMEM})\nprint('true')"
    ))
}

fn exited_with(errno: i32) -> String {
    format!("the enclave exited with status {errno}\n")
}

/// The control of each test below: the same action succeeds under a higher limit.
#[track_caller]
fn succeeds(shim: Shim) {
    shim.go();
    shim.passes();
}

#[test]
fn a_fork_bomb() {
    let forks = |limit: u32| {
        attempting("for _ in range(40): os.fork() or time.sleep(600)").limit("pids-limit", limit)
    };
    assert_eq!(ends_in_the_error(forks(16)), exited_with(EAGAIN));
    succeeds(forks(64));
}

#[test]
fn a_fork_bomb_that_keeps_trying_is_ended_whole() {
    // It grows slowly after the first 256, so that it cannot ruin the host if the limit fails.
    let script = "for _ in range(8):\n  try: os.fork()\n  except OSError: pass\nwhile True:\n  \
                  try: os.fork() or os._exit(0)\n  except OSError: pass\n  time.sleep(0.5)";
    let cause = ends_in_the_error(held(script).limit("pids-limit", 16).limit("timeout", 5));
    assert!(cause.contains("timeout"), "{cause}");
}

#[test]
fn a_memory_hog() {
    let hog = |limit: &str| attempting("hog = b'x' * (128 << 20)").limit("memory-limit", limit);
    let shim = hog("64m");
    let running = shim.start_held();
    shim.go();
    finish(running.child).is(1, ERROR);
    shim.assert_nothing_is_left(&running.cgroups);
    // Without a cgroup, a resource limit makes the allocation fail instead.
    let killed = "the enclave ran out of memory\n".to_owned();
    assert_eq!(shim.cause(), if running.cgroups.is_empty() { exited_with(ENOMEM) } else { killed });
    succeeds(hog("256m"));
}

#[test]
fn only_a_low_priority_enclave_has_the_lowest_cpu_weight() {
    for (options, v1, v2) in [(&[][..], "1024", "100"), (&["--low-priority"], "2", "1")] {
        let shim = held("print('true')");
        let running = shim.start_held_with(options);
        let read = |file| {
            let found = running.cgroups.iter().find_map(|at| read_to_string(at.join(file)).ok());
            found.map(|weight| weight.trim().to_owned())
        };
        let weights = [read("cpu.shares"), read("cpu.weight")];
        shim.go();
        let ran = finish(running.child);
        ran.is(0, TRUE);
        match weights {
            [Some(shares), _] => assert_eq!(shares, v1),
            [_, Some(weight)] => assert_eq!(weight, v2),
            _ => _ = ran.says("there is no cgroup"),
        }
    }
}

#[test]
fn a_full_disk() {
    for fill in [
        "open('/tmp/x', 'wb').write(bytes(2 << 20))",
        "open('/query/x', 'wb').write(bytes(2 << 20))",
        "open('/dev/shm/x', 'wb').write(bytes(2 << 20))",
        "for name in range(5000): os.mkdir(str(name))",
    ] {
        let filling = |limit: &str| attempting(fill).limit("tmpfs-limit", limit);
        assert_eq!(ends_in_the_error(filling("1m")), exited_with(ENOSPC), "{fill}");
        succeeds(filling("64m"));
    }
}

#[test]
fn endless_output() {
    ends_in_the_error(held("while True: print('true' * 1000)").limit("timeout", 5));
}

#[test]
fn a_hang_that_ignores_signals() {
    let script = "import signal\nsignal.signal(15, signal.SIG_IGN)\nprint('true', flush=True)\nos.close(1)\ntime.sleep(600)";
    assert!(ends_in_the_error(held(script).limit("timeout", 5)).contains("timeout"));
}

#[test]
fn an_answer_that_is_no_regular_file() {
    for make in [
        "os.mkfifo('out')",
        "os.mkdir('out')",
        "open('a', 'w').write('true'); os.symlink('a', 'out')",
    ] {
        assert!(
            ends_in_the_error(held(&format!("{make}\nprint('true')")))
                .contains("not a regular file")
        );
    }
}

#[test]
fn an_answer_past_the_limit() {
    for write in
        ["print('true ')", "open('out', 'w').write('true  ')", "open('out', 'w').truncate(1 << 40)"]
    {
        assert!(ends_in_the_error(held(write).limit("max-output-bytes", 5)).contains("longer"));
    }
}

#[test]
fn a_failure_after_a_valid_answer() {
    assert!(ends_in_the_error(held("print('true')\nexit(3)")).contains("status 3"));
    assert!(
        ends_in_the_error(held("print('true', flush=True)\nos.kill(os.getpid(), 9)"))
            .contains("status 137")
    );
}
