//! Each top-level module may import only from the layers below its own.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// From the bottom up, as in `docs/architecture.md`.
const LAYERS: &[&[&str]] = &[
    &["values", "disclosure", "http", "input", "janitor", "jwt", "socket", "stop", "terminal"],
    &["toolsets"],
    &["bundle", "cause", "clock", "progress", "workflow"],
    &["event", "parallel", "shim"],
    &["containerd", "diagnostics", "engine", "gateway", "git"],
    &["github"],
    &["store"],
    &["catalog", "rootfs", "outputs"],
    &["doctor", "launch"],
    &["broker"],
    &["enclave_tools"],
    &["primary", "service"],
    &["cli", "fuzz"],
    &["lib", "main", "bin"],
];

/// Each source file's top-level module and its code, without tests.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let source = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        (name.ends_with(".rs") && !name.contains("tests")).then(|| {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
            (name.split(['/', '.']).next().unwrap().to_owned(), name, code.join("\n"))
        })
    };
    files.filter_map(source).collect()
}

/// The first name of each path that follows `crate::`, in a group or alone.
fn imports(code: &str) -> BTreeSet<String> {
    let first = |path: &str| {
        path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().to_owned()
    };
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        let mut depth = 0;
        for (at, c) in path.char_indices().take_while(|_| path.starts_with('{')) {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => drop(names.insert(first(&path[at + 1..]))),
                _ => {}
            }
        }
        names.insert(first(path));
    }
    names.remove("");
    names
}

fn layer(module: &str) -> usize {
    let found = LAYERS.iter().position(|layer| layer.contains(&module));
    found.unwrap_or_else(|| panic!("give `{module}` a place in LAYERS"))
}

#[test]
fn imports_are_found_in_every_spelling() {
    let found =
        imports("use crate::a::B;\nuse crate::{b, c::{x, y},\n d::Z,\n};\ncrate::e::f(g, h);");
    assert_eq!(Vec::from_iter(found), ["a", "b", "c", "d", "e"]);
}

#[test]
fn no_import_goes_against_the_layers() {
    for (module, file, code) in sources() {
        for other in imports(&code).iter().filter(|other| **other != module) {
            assert!(layer(other) < layer(&module), "{file} imports {other}");
        }
        let way_out =
            "super::".repeat(file.split('/').count() - usize::from(file.ends_with("mod.rs")));
        assert!(!code.contains(&way_out), "{file} leaves its module through `super`");
    }
}

#[test]
fn only_the_command_line_uses_clap_or_runs_a_trial() {
    for (module, file, code) in sources().into_iter().filter(|(module, ..)| module != "cli") {
        assert!(!code.contains("clap"), "{file}");
        assert!(module == "launch" || !code.contains("Trial"), "{file}");
    }
}

#[test]
fn git_is_started_in_one_place() {
    let starts = sources().into_iter().filter(|(.., code)| code.contains(r#"Command::new("git")"#));
    assert_eq!(Vec::from_iter(starts.map(|(_, file, _)| file)), ["git/mod.rs"]);
}
