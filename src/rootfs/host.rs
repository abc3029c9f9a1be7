//! What a root takes from the host: Python, and the programs that `bundles/rootfs.toml` lists.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::builder::{Builder, Root};
use super::libraries;
use super::python::{HostPython, VERSION_FILE};

pub const CONTENTS_TOML: &str = include_str!("../../bundles/rootfs.toml");
pub static CONTENTS: LazyLock<Contents> = LazyLock::new(|| {
    toml::from_str(CONTENTS_TOML).expect("every test that builds a root reads it")
});

/// `bundles/rootfs.toml`, which explains each member.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Contents {
    required: Vec<String>,
    optional: Vec<String>,
    pub tools: Vec<String>,
    pub libraries: Vec<String>,
    pub wheel_libraries: Vec<String>,
    git_config: String,
    data: Vec<PathBuf>,
    python_excludes: Vec<String>,
    links: BTreeMap<PathBuf, PathBuf>,
    files: BTreeMap<PathBuf, String>,
}

/// Adds Python with its standard library, the shell and coreutils.
pub fn add_base(builder: &mut Builder, build_lock: &File) -> Result<()> {
    let root = builder.root;
    let python = HostPython::describe(HostPython::on_path()?)?;
    builder.add(&python.executable, &place("python3"), &[])?;
    for (folder, below_prefix) in &python.library {
        builder.add(folder, &Path::new("/usr").join(below_prefix), &CONTENTS.python_excludes)?;
    }
    python.compile(root.folder(), Path::new("/"), build_lock)?;
    root.append(VERSION_FILE, &format!("{}\n", python.version))?;
    CONTENTS.links.iter().try_for_each(|(path, target)| root.link(path, target))?;
    CONTENTS.files.iter().try_for_each(|(path, text)| root.append(path, text))?;

    for name in CONTENTS.required.iter().chain(&CONTENTS.optional) {
        let Some(program) = system_program(name) else {
            ensure!(!CONTENTS.required.contains(name), "{name} is not on PATH; install it");
            continue;
        };
        builder.add(&program, &place(name), &[])?;
        // On some hosts each of coreutils is a one-line script for the program that holds them all.
        if let Some(interpreter) = interpreter(&program).filter(|path| path.is_absolute()) {
            builder.add(&interpreter, &interpreter, &[])?;
        }
    }
    let mut data = CONTENTS.data.iter().filter(|path| path.exists());
    data.try_for_each(|path| builder.add(path, path, &[]))
}

/// Those of git, rg and the other usual tools that the host has, by name. A script of such a name
/// is a version manager's wrapper, which would not work in an enclave.
pub fn usual_tools() -> impl Iterator<Item = (String, PathBuf)> {
    let found =
        CONTENTS.tools.iter().filter_map(|name| Some((name.clone(), system_program(name)?)));
    found.filter(|(_, path)| libraries::is_elf(path))
}

/// The system's own folders come before `PATH`, which often leads to wrappers.
fn system_program(name: &str) -> Option<PathBuf> {
    which::which_in(name, Some("/usr/bin:/bin"), "/").or_else(|_| which::which(name)).ok()
}

/// Where a program of the host goes in a root.
pub fn place(name: &str) -> PathBuf {
    Path::new("/usr/bin").join(name)
}

/// If `program` is a script, sees to it that its first line leads to a program of the root.
pub fn connect_interpreter(root: &Root, program: &Path) -> Result<()> {
    let Some(wanted) = interpreter(program) else { return Ok(()) };
    if wanted.is_absolute() && root.resolve(&wanted)?.is_file() {
        return Ok(());
    }
    let name = wanted.file_name().unwrap_or_default().to_string_lossy();
    let found = root.which(&name).with_context(|| {
        format!("{} is a script for {name}; add that to `programs` too", program.display())
    })?;
    if wanted.is_absolute() { root.link(&wanted, &found) } else { Ok(()) }
}

/// What a script's `#!` line starts: a path, or the name that it gives to `env`.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut line = String::new();
    BufReader::new(File::open(script).ok()?.take(256)).read_line(&mut line).ok()?;
    let mut words = line.strip_prefix("#!")?.split_whitespace();
    let first = words.next()?;
    let is_name = |word: &&str| !word.starts_with('-') && !word.contains('=');
    if first.ends_with("/env") { words.find(is_name) } else { Some(first) }.map(PathBuf::from)
}

/// Lets the git that was installed as `installed` read a snapshot.
pub fn configure_git(root: &Root, installed: &Path) -> Result<()> {
    root.append("/etc/gitconfig", &CONTENTS.git_config)?;
    // A git that is not a distribution's reads the file below its own prefix.
    let prefix = installed
        .ancestors()
        .nth(2)
        .filter(|prefix| !["/", "/usr"].map(Path::new).contains(prefix));
    prefix.map_or(Ok(()), |prefix| root.append(prefix.join("etc/gitconfig"), &CONTENTS.git_config))
}
