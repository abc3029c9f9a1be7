//! The questions' own tests pass, on the source and on what the owner gets.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::init;
use crate::support::{World, finish, start};

/// Runs the Python tests in `folder`, and gives their number.
fn passing_tests(folder: &Path) -> u32 {
    let mut python = Command::new("python3");
    python.args(["-B", "-m", "unittest", "discover", "-s", "questions/tests"]).current_dir(folder);
    let report = finish(start(&mut python, "")).succeeds().stderr.clone();
    let count = report.lines().find_map(|line| line.strip_prefix("Ran ")?.split(' ').next());
    count.unwrap().parse().unwrap()
}

#[test]
fn the_owner_gets_every_test_and_all_pass() {
    let world = World::empty();
    init(&world, &["--questions", "acme/billing"]);
    let in_source = passing_tests(Path::new(env!("CARGO_MANIFEST_DIR")));
    assert!(in_source > 0);
    assert_eq!(passing_tests(&world.path("")), in_source);
}

#[test]
fn each_script_fits_an_enclave_and_defines_no_name_twice() {
    let world = World::empty();
    let workflow = init(&world, &["--questions", "acme/billing"]);
    let paths = workflow.lines().filter_map(|line| line.strip_prefix("    script: "));
    let scripts: Vec<_> = paths.map(|path| fs::read_to_string(world.path(path)).unwrap()).collect();
    assert_eq!(scripts.len(), 9);
    for script in scripts {
        assert!(script.len() <= 65536, "{} bytes", script.len());
        let mut names = HashSet::new();
        for line in script.lines() {
            let words: Vec<_> = line.split([' ', '(', ':']).collect();
            if let ["def" | "class", name, ..] | [name, "=", ..] = words[..] {
                assert!(names.insert(name), "two parts define {name}");
            }
        }
    }
}

#[test]
fn the_toml_reader_for_older_pythons_reads_what_the_toml_crate_does() {
    let tricky = r##"
        a."b.c" = ['x\y', "\u00e9\"#", { d.e = true }, ] # comment
        [[f]]
        g = """
        one \
          two"""""
        [f.h]
        [[f]]
        i = '''it's'''
    "##;
    let program = "import json, sys; from parts.toml import SmallToml\n\
                   print(json.dumps(SmallToml(sys.stdin.buffer.read().decode()).document()))";
    let lock = include_str!("../../Cargo.lock").replace("\nversion = 4\n", "\n");
    for text in [tricky, &lock, include_str!("../../deny.toml")] {
        let mut python = Command::new("python3");
        python.args(["-B", "-c", program]);
        python.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/questions"));
        let expected: serde_json::Value = toml::from_str(text).unwrap();
        assert_eq!(finish(start(&mut python, text)).succeeds().lines(), [expected]);
    }
}
