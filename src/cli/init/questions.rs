//! The starter set of named questions, compiled in from `questions/`.
//!
//! An enclave gets one file, but the scripts share code. So each is assembled by one rule: a
//! `from parts.NAME import …` statement becomes the text of that part the first time, and is
//! dropped after that.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Pairs each path under `questions/` with that file's text.
macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../../questions/", $path)))),*]
    };
}

/// The `questions:` block of a workflow.
pub const DEFINITIONS: &str = include_str!("../../../questions/questions.yaml");
const SCRIPTS: &[(&str, &str)] = files![
    "changed_within.py",
    "depends_on.py",
    "has_file.py",
    "has_line.py",
    "imports.py",
    "language_version.py",
    "licence.py",
    "licensed_under.py",
    "uses_symbol.py"
];
const PARTS: &[(&str, &str)] = files![
    "parts/cargo.py",
    "parts/files.py",
    "parts/findings.py",
    "parts/folders.py",
    "parts/globs.py",
    "parts/gomod.py",
    "parts/lexer.py",
    "parts/licence_texts.py",
    "parts/licences.py",
    "parts/maven.py",
    "parts/maven_version.py",
    "parts/npm.py",
    "parts/pep440.py",
    "parts/pom.py",
    "parts/pypi.py",
    "parts/python_code.py",
    "parts/query.py",
    "parts/semver.py",
    "parts/sources.py",
    "parts/spans.py",
    "parts/toml.py"
];
const TESTS: &[(&str, &str)] = files![
    "tests/samples.py",
    "tests/test_changed_within.py",
    "tests/test_depends_on.py",
    "tests/test_depends_on_cargo_go.py",
    "tests/test_depends_on_maven.py",
    "tests/test_depends_on_npm.py",
    "tests/test_depends_on_python.py",
    "tests/test_has_file.py",
    "tests/test_has_line.py",
    "tests/test_imports.py",
    "tests/test_language_version.py",
    "tests/test_licence.py",
    "tests/test_uses_symbol.py"
];

/// Writes the scripts and their tests into `folder`. A file that is already there stays as it is.
pub fn write(folder: &Path) -> Result<()> {
    let scripts = SCRIPTS.iter().map(|(name, text)| (name, assemble(text)));
    let tests = TESTS.iter().map(|(name, text)| (name, text.to_string()));
    for (name, text) in scripts.chain(tests) {
        let path = folder.join(name);
        if path.symlink_metadata().is_err() {
            create(&path, &text).with_context(|| format!("cannot write {}", path.display()))?;
        } else if !fs::read(&path).is_ok_and(|present| present == text.as_bytes()) {
            let path = path.display();
            tracing::warn!(
                "kept {path}, which differs from the starter set; remove it to get that"
            );
        }
    }
    tracing::info!("the questions' scripts and tests are in the folder {}", folder.display());
    Ok(())
}

/// The file appears whole or not at all, since a later `init` would keep half of one.
fn create(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let as_umask_allows = Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(as_umask_allows).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist_noclobber(path)?;
    Ok(())
}

fn assemble(script: &'static str) -> String {
    let mut assembled = String::new();
    append(&mut assembled, script, "the question", &mut HashSet::new());
    assembled
}

/// Appends `text` with its parts. A heading marks where the code of `title` follows theirs.
fn append(out: &mut String, text: &'static str, title: &str, seen: &mut HashSet<&'static str>) {
    let is_part = !seen.is_empty();
    let mut after_part = false;
    for line in text.lines() {
        if let Some(import) = line.strip_prefix("from parts.") {
            let name = import.split(' ').next().unwrap_or_default();
            if seen.insert(name) {
                let path = format!("parts/{name}.py");
                let (_, part) = PARTS.iter().find(|part| part.0 == path).expect("a listed part");
                heading(out, name);
                append(out, part, &format!("{name}, continued"), seen);
                after_part = true;
            }
        } else if !(is_part && line.starts_with("from __future__ ")) {
            // Python takes `from __future__` only at the top, where the script has its own.
            if after_part && !line.is_empty() {
                heading(out, title);
                after_part = false;
            }
            if !(line.is_empty() && out.ends_with("\n\n\n")) {
                out.extend([line, "\n"]);
            }
        }
    }
}

fn heading(out: &mut String, title: &str) {
    out.truncate(out.trim_end().len());
    out.push_str(&format!("\n\n\n# ---- {title} ----\n\n"));
}
