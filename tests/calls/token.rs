//! `pinhole token`.

use sha2::{Digest, Sha256};

use crate::support::World;

#[test]
fn the_printed_lines_make_a_caller_for_the_printed_token() {
    let world = crate::world("public");
    let printed = world.run(&["token", "1e3"]).succeeds().stdout.clone();
    let token = printed.split_once("PINHOLE_TOKEN=").unwrap().1.lines().next().unwrap();
    let lines = &printed[printed.find("    - name").unwrap()..];
    assert!(lines.contains(&hex::encode(Sha256::digest(token))) && !lines.contains(token));
    let enclaves = crate::support::entry("script: {}", &[(crate::REPO, "public")], "");
    world.workflow(&format!("enclaves:\n{enclaves}service:\n  callers:\n{lines}"));
    world.run(&["check"]).succeeds();
}

#[test]
fn each_token_is_new_and_a_bad_name_gets_none() {
    let world = World::empty();
    let [first, second] = [(); 2].map(|()| world.run(&["token", "--json"]).lines().remove(0));
    assert_ne!(first["token"], second["token"]);
    assert_eq!(first["tokenSha256"], hex::encode(Sha256::digest(first["token"].as_str().unwrap())));
    world.run(&["token", "a\"\nb"]).is(2, "").says("a name is up to 64");
}
