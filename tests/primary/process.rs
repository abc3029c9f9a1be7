use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::pty::{Winsize, openpty};
use nix::sys::signal::Signal;
use nix::sys::termios::tcgetattr;

use crate::support::{eventually, finish, host, start};
use crate::{agent, launch, world};

#[test]
fn standard_io_the_status_and_files_pass_through() {
    let world = world("");
    let script =
        "cat > file; echo out > /dev/stdout; echo err >&2; git init -q . && git add file && exit 7";
    let ran = finish(start(&mut world.pinhole(&["run", "--", "sh", "-c", script]), "in"));
    ran.is(7, "out").says("err").says("pinhole: run 2");
    assert_eq!(fs::read_to_string(world.path("work/file")).unwrap(), "in");
    assert_eq!(world.path("work/file").metadata().unwrap().uid(), nix::unistd::geteuid().as_raw());
    world.run(&["run", "--", "no-such-program"]).is(2, "").says("cannot find the command");
    world.run(&["run", "--", "sh -c true"]).is(2, "").says("leave out the quotes");
    world.write("work/agent.py", "");
    world.run(&["run", "--", "agent.py"]).is(2, "").says("name its interpreter first");
}

#[test]
fn a_compiler_works() {
    let world = world("");
    world.write("work/a.c", "#include <stdio.h>\nint main() { puts(\"compiled\"); }");
    world.run(&["run", "--", "sh", "-c", "cc a.c && ./a.out"]).is(0, "compiled");
}

#[test]
fn a_command_comes_with_its_installation_and_no_more() {
    let world = world("");
    let tool = world.write(
        "home/.local/lib/node_modules/tool/cli",
        "#!/bin/sh\ncd $(dirname $(readlink $0)); cat data; ls ../../..",
    );
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    world.write("home/.local/lib/node_modules/tool/data", "data\n");
    world.write("home/.local/bin/private", "");
    symlink(tool, world.path("home/.local/bin/tool")).unwrap();
    let script = world.path("home/.local/bin/tool");
    world.run(&["run", "--", script.to_str().unwrap()]).is(0, "data\nbin\nlib");
    world
        .run(&["run", "--", "test", "-e", world.path("home/.local/bin/private").to_str().unwrap()])
        .is(1, "");
}

#[test]
fn signals_reach_the_command_and_it_dies_with_pinhole() {
    let world = world("");
    let script = "import signal, sys, time\nsignal.signal(signal.SIGINT, lambda *_: sys.exit(42))\nprint(flush=True)\ntime.sleep(600)";
    for (signal, status) in [(Signal::SIGINT, 42), (Signal::SIGTERM, 143), (Signal::SIGKILL, -1)] {
        let mut agent = launch(&world, &[], script);
        agent.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        host::signal(agent.id(), signal);
        // The container holds these pipes, so they close only when it has gone.
        assert_eq!(finish(agent).code, status);
    }
}

#[test]
fn the_agent_gets_a_terminal_of_its_own() {
    let world = world("");
    let pair =
        openpty(&Winsize { ws_row: 24, ws_col: 99, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let settings = tcgetattr(&pair.slave).unwrap();
    let script = "
import fcntl, termios, time
assert os.ttyname(0) == os.ttyname(1) == '/dev/pts/0' and os.get_terminal_size().columns == 99
assert fails(lambda: fcntl.ioctl(0, termios.TIOCSTI, b'x'))
print('ready')
line = open('/dev/tty').readline()
try:
    print('read', line.strip())
    time.sleep(600)
except KeyboardInterrupt:
    exit(5)";
    let mut command = agent(&world, &[], script);
    command
        .stdin(pair.slave.try_clone().unwrap())
        .stdout(pair.slave.try_clone().unwrap())
        .process_group(0);
    let mut agent = command.spawn().unwrap();
    let mut keys = File::from(pair.master);
    let mut screen = BufReader::new(keys.try_clone().unwrap()).lines().map(Result::unwrap);
    assert_eq!(screen.next().unwrap(), "ready");
    keys.write_all(b"typed\r").unwrap();
    assert_eq!([screen.next().unwrap(), screen.next().unwrap()], ["typed", "read typed"]);
    keys.write_all(b"\x03").unwrap();
    assert_eq!(eventually("Ctrl-C ends it", || agent.try_wait().unwrap()).code(), Some(5));
    assert_eq!(tcgetattr(&pair.slave).unwrap(), settings);
}

#[test]
fn with_its_output_redirected_the_agent_still_does_not_hold_the_operators_terminal() {
    let (world, pair) = (world(""), openpty(None, None).unwrap());
    let outer = nix::sys::stat::fstat(&pair.slave).unwrap().st_dev;
    let script = format!(
        "import sys\nassert os.isatty(0) and os.fstat(0).st_dev != {outer}\nprint(sys.stdin.read().strip())"
    );
    let mut command = agent(&world, &[], &script);
    let agent = command.stdin(pair.slave).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut keys = File::from(pair.master);
    keys.write_all(b"typed\r\x04").unwrap();
    finish(agent.unwrap()).is(0, "typed");
}

#[test]
fn an_interrupt_reaches_the_commands_children() {
    let world = world("");
    let command = ["run", "--", "bash", "-c", "sh -c 'echo; exec sleep 600'; echo after"];
    let mut agent = start(&mut world.pinhole(&command), "");
    agent.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    host::signal(agent.id(), Signal::SIGINT);
    finish(agent).is(130, "");
}

#[test]
fn the_run_ends_when_the_private_log_cannot_be_written() {
    let world = world("");
    let mut agent = launch(
        &world,
        &[],
        "import time\nprint(flush=True)\nwhile True:\n  proxied('CONNECT', 'denied.test:443')\n  time.sleep(0.05)",
    );
    agent.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let log = rusqlite::Connection::open(world.path("state/private-log.db")).unwrap();
    log.execute_batch("DROP TABLE events").unwrap();
    finish(agent).is(2, "").says("cannot write the private log");
}
