use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::support::{TRUE, World, boolean, finish, request};
use crate::{REPO, ask, world};

/// Defines `sh`, which returns what a command prints and fails if the command does.
const SH: &str = "import subprocess\n\
    def sh(command): return subprocess.check_output(command, shell=True, text=True).strip()\n";

fn install(world: &World, name: &str, content: impl AsRef<[u8]>) {
    let path = world.write(&format!("bin/{name}"), content);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Only git is sure to be on the host. `e2e/roots` runs all five.
#[test]
fn the_default_root_has_the_usual_tools_of_the_host() {
    let world = World::new(&[(REPO, "public")], "timeout: 600");
    let mut on_host = vec!["awk", "bash", "git", "jq", "rg"];
    on_host.retain(|name| which::which_in(name, Some("/usr/bin:/bin"), "/").is_ok());
    let script = format!(
        r#"{SH}import shutil
assert all(map(shutil.which, {on_host:?}))
sh('cp -r repo copy && cd copy && git init -q && git add . '
   '&& git -c user.name=a -c user.email=a@example.com commit -qm first && git tag -f v1')
assert sh('git -C copy log --format=%s') == 'first'
assert sh('git -C copy grep -c Private') == 'README.md:1'
assert sh('git -C copy describe --tags') == 'v1'
assert '# Private' in sh('git -C copy blame README.md')
assert sh('git config safe.directory') == '*'
print('true')"#
    );
    ask(&world, &["try"], &script).is(0, TRUE);
}

#[test]
fn programs_adds_binaries_and_scripts_from_the_path() {
    let world = world("programs: [in-shell, in-python, head]");
    install(&world, "in-shell", "#!/opt/elsewhere/sh\necho shell\n");
    install(&world, "in-python", "#!/usr/bin/env python3\nprint('python')\n");
    install(&world, "not-asked-for", "#!/bin/sh\n");
    let script = format!(
        "{SH}assert sh('in-shell; in-python | head -n1') == 'shell\\npython'\n\
         assert sh('not-asked-for 2>/dev/null; echo $?') == '127'\nprint('true')"
    );
    ask(&world, &["try"], &script).is(0, TRUE);
    ask(&world, &["call"], &script).is(0, TRUE);

    install(&world, "in-shell", "#!/usr/bin/env no-such-language\n");
    ask(&world, &["call"], &script).is(2, "").says("add that to `programs` too");
    assert_eq!(world.report().len(), 1);
}

#[test]
fn a_missing_program_is_a_fault_at_start() {
    let world = world("programs: [no-such-program]");
    let cause = "`programs` names no-such-program, which is not on PATH";
    world.call(&[], &request(REPO, boolean(), "print('true')")).is(2, "").says(cause);
    // A server whose input has closed may end before it has looked at the host.
    let mut server = world.pinhole(&["serve"]);
    let mut server = server.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _input = server.stdin.take();
    finish(server).is(2, "").says(cause);
    world.run(&["stage"]).is(2, "").says(cause);
    assert_eq!(world.spent(), 0.0);
}

#[test]
fn a_path_that_scratch_space_would_cover_is_refused() {
    let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let with = ["try", "--with", file.path().to_str().unwrap()];
    ask(&world(""), &with, "print('true')").is(2, "").says("has a /tmp of its own");
}
