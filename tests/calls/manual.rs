//! Help, completions and man pages, and manners on a terminal.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::CommandExt;

use nix::pty::openpty;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::support::{World, eventually, finish, start};

#[test]
fn each_command_has_its_own_help_page_and_completion() {
    let world = World::empty();
    world.run(&["manpages", "man"]).succeeds();
    let completions = world.run(&["completions", "fish"]).stdout;
    let help = world.run(&["--help"]).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.starts_with("  help"));
    let commands: Vec<_> =
        listed.filter_map(|line| line.strip_prefix("  ")?.split_once(' ')).collect();
    assert!(commands.len() >= 20, "{help}");
    assert!(help.contains("\n For whoever runs an agent\n  run "), "{help}");
    assert_eq!(world.run(&["help"]).stdout, help);
    for (name, about) in commands.into_iter().filter(|(name, _)| !name.is_empty()) {
        let own = world.run(&[name, "--help"]).stdout;
        assert!(own.starts_with(about.trim()), "{own}");
        assert!(world.path(&format!("work/man/pinhole-{name}.1")).exists());
        assert!(completions.contains(&format!("-a \"{name}\"")), "{name}");
    }
    assert!(world.run(&["shim", "run", "--help"]).stdout.starts_with("Run the launch"));
    assert!(completions.contains("-l allow-unlimited"));
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let world = crate::world("internal");
    for no_color in ["", "1"] {
        let pair = openpty(None, None).unwrap();
        let mut check = world.pinhole(&["check"]);
        check.envs([("TERM", "xterm"), ("NO_COLOR", no_color)]).stdout(pair.slave);
        assert!(check.status().unwrap().success());
        drop(check);
        let mut screen = Vec::new();
        // A terminal's end of output is an error.
        File::from(pair.master).read_to_end(&mut screen).unwrap_err();
        assert_eq!(screen.contains(&0x1b), no_color.is_empty());
    }
}

#[test]
fn an_interrupted_demo_leaves_nothing_behind() {
    let world = World::empty();
    let demo = start(world.pinhole(&["demo"]).process_group(0), "");
    let folders = || fs::read_dir(world.path("tmp")).unwrap().flatten().map(|entry| entry.path());
    eventually("it is at work", || folders().find(|folder| folder.join("state/rootfs").exists()));
    killpg(Pid::from_raw(demo.id() as i32), Signal::SIGINT).unwrap();
    assert_ne!(finish(demo).code, 0);
    eventually("the folder goes", || folders().next().is_none().then_some(()));
}

#[test]
fn no_command_at_all_prints_the_help_whatever_variables_are_set() {
    World::empty().run(&[]).is(2, "").says("For a first look");
}
