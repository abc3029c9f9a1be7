//! The toolchains that the operator's `PATH` selects. Each program is a stand-in that names itself.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::{Ran, World, finish, git, start};
use crate::{REPO, world};

fn install(world: &World, program: &str, script: &str) {
    let path = world.write(program, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

/// A shell as the agent, with `folders` of the world leading `PATH`.
fn shell(world: &World, folders: &[&str], script: &str) -> Command {
    let system = ["/usr/local/bin", "/usr/bin", "/bin"].map(Into::into);
    let path = folders.iter().map(|folder| world.path(folder)).chain(system);
    let mut command = world.pinhole(&["run", "--", "sh", "-c", script]);
    command.env("PATH", std::env::join_paths(path).unwrap()).env_remove("PYENV_ROOT");
    command
}

fn run(world: &World, folders: &[&str], script: &str) -> Ran {
    finish(start(&mut shell(world, folders, script), ""))
}

#[test]
fn the_one_that_leads_path_is_there_read_only_and_without_its_credentials() {
    let (world, prefix) = (world(""), "home/.nvm/versions/node/v22");
    install(&world, &format!("{prefix}/bin/node"), "cat \"${0%/*}/../lib/name\"");
    world.write(&format!("{prefix}/lib/name"), "chosen");
    let npm = ["etc/npmrc", "lib/node_modules/npm/npmrc", "../../../../.npmrc"];
    for file in ["pip.conf", "conf/settings.xml", "etc/gemrc.work"].iter().chain(&npm) {
        world.write(&format!("{prefix}/{file}"), "real-secret");
    }
    symlink("gemrc.work", world.path(&format!("{prefix}/etc/gemrc"))).unwrap();
    world.write(&format!("{prefix}/go.env"), "GOPROXY=https://me:real-secret@go.test\nKEPT=1\n");
    world.write(&format!("{prefix}/conf/net.properties"), "http.proxyPassword=real-secret");
    symlink(world.path(prefix), world.path("home/current")).unwrap();
    let script = "node; grep -rq KEPT=1 ../home && ! grep -r real-secret ../home && ! touch \"$(command -v node)\"";
    for folder in [&format!("{prefix}/bin"), "home/current/bin"] {
        run(&world, &[folder], script).is(0, "chosen").says("can read the programs in");
    }
}

#[test]
fn a_version_manager_finds_its_versions() {
    let world = world("");
    install(&world, "home/.rbenv/shims/ruby", "exec $RBENV_ROOT/versions/$RBENV_VERSION/bin/ruby");
    install(&world, "home/.rbenv/versions/3.3/bin/ruby", "echo ruby 3.3");
    let rustup = "cd $RUSTUP_HOME && mkdir -p update-hashes && toolchains/stable/bin/${0##*/}";
    install(&world, "home/.cargo/bin/rustup", rustup);
    world.write("home/.rustup/update-hashes/stable", "");
    install(&world, "home/.rustup/toolchains/stable/bin/cargo", "echo cargo stable");
    symlink("rustup", world.path("home/.cargo/bin/cargo")).unwrap();
    world.write("home/.cargo/credentials.toml", "real-secret");
    world.write("home/.cargo/git/checkouts/private/README", "real-secret");
    let script = "ruby; cargo; ! grep -r real-secret ../home";
    let mut command = shell(&world, &["home/.rbenv/shims", "home/.cargo/bin"], script);
    finish(start(command.env("RBENV_VERSION", "3.3"), "")).is(0, "ruby 3.3\ncargo stable");
}

#[test]
fn a_personal_folder_gives_only_the_program_and_the_rest_is_said_to_be_hidden() {
    let world = world("");
    install(&world, "home/.local/bin/uv", "echo uv");
    install(&world, "home/.local/bin/deploy", "echo real-secret");
    world.write("home/.local/lib/notes", "real-secret");
    run(&world, &["home/.local/bin"], "uv; ! grep -r real-secret ../home")
        .is(0, "uv")
        .says("home/.local/bin; --expose shows a folder");
}

#[test]
fn one_that_holds_something_private_stays_hidden_and_run_says_why() {
    let world = world("");
    for prefix in ["repos/acme/billing/tools", "checkout", "clone/tools", "with-state", "conda"] {
        install(&world, &format!("{prefix}/bin/zig"), "");
        world.write(&format!("{prefix}/lib/file"), "");
    }
    git(&world.path("checkout"), &["init", "-q"]);
    git(&world.path("clone"), &["init", "-q"]);
    git(&world.path("clone"), &["remote", "add", "origin", &format!("git@example.test:{REPO}")]);
    world.write("conda/envs/work/src/package/.git/HEAD", "");
    world
        .write("conda/envs/work/src/package/.git/config", format!("url = git@example.test:{REPO}"));
    world.write("with-state/old/pinhole-state-1", "");
    for (prefix, reason) in [
        ("repos/acme/billing/tools", "the source"),
        ("checkout", "to show it, pass --expose"),
        ("clone/tools", "a clone of a metered repository"),
        ("conda", "a clone of a metered repository"),
        ("with-state", "the state directory"),
    ] {
        run(&world, &[&format!("{prefix}/bin")], &format!("! test -e ../{prefix}"))
            .succeeds()
            .says("a toolchain stays hidden")
            .says(reason);
    }
}

#[test]
fn a_link_that_an_earlier_agent_left_on_path_exposes_nothing() {
    let world = world("");
    install(&world, "private/bin/zig", "");
    world.write("private/lib/file", "");
    fs::create_dir(world.path("work/bin")).unwrap();
    symlink(world.path("private/bin/zig"), world.path("work/bin/zig")).unwrap();
    symlink(world.path("private"), world.path("work/jdk")).unwrap();
    install(&world, "private/bin/java", "");
    // The operator made this link, but the agent chose where it goes on to.
    fs::create_dir(world.path("linked")).unwrap();
    symlink(world.path("work/bin/zig"), world.path("linked/zig")).unwrap();
    let mut command = shell(&world, &["work/bin", "linked"], "! test -e ../private");
    finish(start(command.env("JAVA_HOME", world.path("work/jdk")), "")).succeeds();
}

#[test]
fn the_commands_own_installation_loses_its_credentials_even_if_it_is_a_checkout() {
    let world = world("");
    install(&world, "checkout/bin/ruby", "cat \"${0%/*}/../etc/gemrc\" \"${0%/*}/../lib/name\"");
    world.write("checkout/lib/name", "chosen");
    world.write("checkout/etc/gemrc", "real-secret");
    git(&world.path("checkout"), &["init", "-q"]);
    let mut command = world.pinhole(&["run", "--", "ruby"]);
    command.env("PATH", format!("{}:/usr/bin:/bin", world.path("checkout/bin").display()));
    assert!(!finish(start(&mut command, "")).is(0, "chosen").stderr.contains("stays hidden"));
}
