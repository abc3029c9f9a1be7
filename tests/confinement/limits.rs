use std::fs::{File, read_to_string, write};

use libc::{EAGAIN, ENOMEM, ENOSPC};

use crate::support::{ERROR, TRUE, finish, is_gvisor};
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
fn the_process_limit_counts_the_script_and_its_threads() {
    let script = "import threading, time\ntry:\n  while threading.active_count() < 99:\n    \
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()\nexcept RuntimeError: pass\n\
        assert threading.active_count() == 8, threading.active_count()\nprint('true')";
    // Without a cgroup, the shim's own threads count too, and `--show-stderr` would start one.
    Shim::new(script).limit("pids-limit", 8).run().is(0, TRUE);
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
    let hog = |limit: &str| {
        attempting("hog = b'x' * (128 << 20); time.sleep(1)").limit("memory-limit", limit)
    };
    let shim = hog("64m");
    let running = shim.start_held();
    shim.go();
    finish(running.child).is(1, ERROR);
    shim.assert_nothing_is_left(&running.cgroups);
    // Without a cgroup, a resource limit makes the allocation fail instead. gVisor has no such limit,
    // so there the guest ends the enclave.
    let is_refused = running.cgroups.is_empty() && !is_gvisor();
    let killed = "the enclave ran out of memory\n".to_owned();
    assert_eq!(shim.cause(), if is_refused { exited_with(ENOMEM) } else { killed });
    succeeds(hog("256m"));
}

#[test]
fn a_mapped_file_may_be_larger_than_the_memory_limit() {
    let script = "import mmap, time\nfile = open('repo/large')\n\
        mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)\n\
        assert not any(mapped[::1 << 16])\ntime.sleep(0.2)\nprint('true')";
    let shim = Shim::new(script).limit("memory-limit", "96m");
    File::create(shim.world.path("snapshot/large")).unwrap().set_len(128 << 20).unwrap();
    shim.passes();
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
        // At the lowest weight, the enclave would wait for every other test to end.
        for at in &running.cgroups {
            let _ = (write(at.join("cpu.shares"), "1024"), write(at.join("cpu.weight"), "100"));
        }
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
    ] {
        let filling = |limit: &str| attempting(fill).limit("tmpfs-limit", limit);
        assert_eq!(ends_in_the_error(filling("1m")), exited_with(ENOSPC), "{fill}");
        succeeds(filling("64m"));
    }
}

#[test]
fn endless_empty_files() {
    let making =
        |count: &str| attempting(&format!("for name in range({count}): os.mkdir(str(name))"));
    if is_gvisor() {
        // gVisor does not count files, but they take its memory. A cgroup sees that run out, and
        // without one gVisor ends at its resource limit.
        let endless = attempting("for name in range(10**6): os.mkdir(f'{name:0250}')");
        let cause = ends_in_the_error(endless.limit("memory-limit", "64m"));
        let is_root = nix::unistd::geteuid().is_root();
        assert!(
            cause.contains("out of memory") || !is_root && cause.contains("gVisor ended"),
            "{cause}"
        );
    } else {
        assert_eq!(
            ends_in_the_error(making("5000").limit("tmpfs-limit", "1m")),
            exited_with(ENOSPC)
        );
    }
    succeeds(making("5000"));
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
