//! Shows the primary agent the toolchains that the operator's `PATH` selects.
//!
//! A *toolchain* is the installation of a language, or of a manager of its versions. Guarantees that
//! one is found only through a program in `PROGRAMS`, never through the workspace, which an earlier
//! agent may have prepared. It is read-only. Relies on `credentials` to hide the logins in it.

use std::collections::BTreeSet;
use std::env::{join_paths, split_paths};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::credentials::mask_credentials;
use super::environment::{Variables, variable};
use super::git_config::check_unseen;
use super::inspect::{self, Hidden};
use super::search_path;
use super::view::{MAX_INTERPRETERS, interpreter, is_personal, is_within};
use crate::bundle::{HOME, HostView};

const PROGRAMS: &str = "bun cargo cc clang cmake deno dotnet elixir erl gcc ghc go gradle java \
    julia kotlinc mvn node npm perl php pip pnpm poetry python python3 ruby rustc sbt swift uv \
    yarn zig";

/// rustup starts no program unless it finds all of these in its home.
const RUSTUP_PARTS: [&str; 3] = ["settings.toml", "toolchains", "update-hashes"];

/// Variables that lead to a program, which need not be on `PATH`.
const HOMES: [(&str, &str); 2] = [("JAVA_HOME", "bin/java"), ("GOROOT", "bin/go")];
/// Variables that name a folder, and are passed on if the agent can see it. Some have a default in
/// the operator's home directory, which is not the agent's.
const FOLDERS: [(&str, Option<&str>); 12] = [
    ("ASDF_DATA_DIR", Some(".asdf")),
    ("CONDA_PREFIX", None),
    ("DOTNET_ROOT", None),
    ("GOROOT", None),
    ("JAVA_HOME", None),
    ("MISE_DATA_DIR", Some(".local/share/mise")),
    ("PYENV_ROOT", Some(".pyenv")),
    ("RBENV_ROOT", Some(".rbenv")),
    ("RUSTUP_HOME", Some(".rustup")),
    ("UV_PYTHON_INSTALL_DIR", Some(".local/share/uv/python")),
    ("VIRTUAL_ENV", None),
    ("VOLTA_HOME", Some(".volta")),
];
const VERSIONS: [&str; 5] =
    ["GOTOOLCHAIN", "NODENV_VERSION", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN"];

/// Adds each toolchain that holds nothing private, and warns of the others. What `chosen` shows is
/// the operator's own choice, and is left as it is. Returns the toolchains' folders.
pub fn expose(view: &mut HostView, chosen: &HostView, hidden: &Hidden) -> BTreeSet<PathBuf> {
    // This process's own `PATH` has no part of the workspace.
    let on_path = PROGRAMS.split(' ').filter_map(|name| which::which(name).ok());
    let in_homes = HOMES.iter().filter_map(|(name, program)| Some(folder(name)?.join(program)));
    let (mut known, mut refusals) = (BTreeSet::new(), BTreeSet::new());
    for program in on_path.chain(in_homes.filter(|program| program.is_file())) {
        let mut wider = view.clone();
        let added = add(&mut wider, &program).and_then(|mut folders| {
            folders.retain(|folder| !chosen.shows(folder) && !known.contains(folder));
            // The installation of the agent's own command is shown whatever is decided here.
            let (shown, new): (Vec<_>, Vec<_>) = folders.iter().partition(|it| view.shows(it));
            shown.iter().for_each(|folder| mask_credentials(view, folder));
            new.iter().try_for_each(|folder| check_checkouts(folder, &wider, hidden))?;
            folders.iter().for_each(|folder| mask_credentials(&mut wider, folder));
            inspect::inspect_addition(&wider, view, inspect::PACKAGES, hidden).map(|()| folders)
        });
        match added {
            Ok(folders) => {
                known.extend(folders);
                *view = wider;
            }
            Err(error) => drop(refusals.insert(format!("{error:#}"))),
        }
    }
    refusals.iter().for_each(|refusal| tracing::warn!("a toolchain stays hidden: {refusal}"));
    known
}

/// Exposes what `program` needs, and returns the installations among that.
fn add(view: &mut HostView, program: &Path) -> Result<BTreeSet<PathBuf>> {
    let (workspace, mut folders) = (view.workspace.clone(), BTreeSet::new());
    let is_trusted = |path: &PathBuf| !is_within(path, &workspace);
    for extra in parts_elsewhere(program).iter().filter(|path| path.exists() && is_trusted(path)) {
        view.expose(extra)?;
        folders.insert(extra.canonicalize()?);
    }
    let next = |script: &PathBuf| which::which(interpreter(script)?).ok();
    let programs = std::iter::successors(Some(program.to_owned()), next);
    for program in programs.take(MAX_INTERPRETERS).take_while(is_trusted) {
        folders.extend(view.expose_installed(&program)?);
    }
    Ok(folders)
}

/// Fails if `folder` is a project of its own, or part of a clone that the agent may not see.
fn check_checkouts(folder: &Path, view: &HostView, hidden: &Hidden) -> Result<()> {
    // A version manager is often a checkout of itself.
    ensure!(
        !folder.join(".git").exists() || folder.join("shims").is_dir(),
        "{0} is a git checkout; to show it, pass --expose {0}",
        folder.display()
    );
    let configs = folder.ancestors().map(|above| above.join(".git/config"));
    configs.filter(|path| path.is_file()).try_for_each(|path| check_unseen(&path, view, hidden))
}

/// What a launcher needs that does not lie beside it.
fn parts_elsewhere(program: &Path) -> Vec<PathBuf> {
    let bin = program.parent().unwrap_or(program);
    let is_from = |manager: &str| {
        let launcher = bin.join(manager);
        program.canonicalize().is_ok_and(|real| real.ends_with(manager)) || launcher.is_file()
    };
    let mut parts = Vec::new();
    if ["cargo", "rustc"].iter().any(|name| program.ends_with(name)) && is_from("rustup") {
        // cargo's home holds its logins, so only the programs are shown.
        parts.extend(bin.parent().filter(|home| !is_personal(home)).map(|_| bin.to_owned()));
        let home = folder("RUSTUP_HOME");
        parts.extend(home.iter().flat_map(|home| RUSTUP_PARTS.map(|part| home.join(part))));
    }
    parts.extend(folder("UV_PYTHON_INSTALL_DIR").filter(|_| program.ends_with("uv")));
    parts.extend(folder("VOLTA_HOME").filter(|home| bin.starts_with(home)));
    parts
}

/// The folder that a variable of `FOLDERS` stands for.
fn folder(name: &str) -> Option<PathBuf> {
    let default = || Some(std::env::home_dir()?.join(FOLDERS.iter().find(|row| row.0 == name)?.1?));
    variable(name).map(PathBuf::from).or_else(default).filter(|folder| folder.is_absolute())
}

/// Passes on the settings that select a toolchain or its version.
pub fn select(view: &mut HostView, variables: &mut Variables) {
    for (name, _) in FOLDERS {
        let has_shown_part = |folder: &Path| view.reaches(&folder.join("toolchains"));
        if let Some(folder) = folder(name).filter(|path| view.reaches(path) || has_shown_part(path))
        {
            variables.insert(name.into(), folder.to_string_lossy().into());
        }
    }
    variables.extend(VERSIONS.iter().filter_map(|&name| Some((name.into(), variable(name)?))));
    let libraries = variable("LD_LIBRARY_PATH").unwrap_or_default();
    let libraries = join_paths(split_paths(&libraries).filter(|folder| view.reaches(folder)));
    if let Some(libraries) = libraries.ok().filter(|libraries| !libraries.is_empty()) {
        variables.insert("LD_LIBRARY_PATH".into(), libraries.to_string_lossy().into());
    }
    // asdf and mise keep the default versions here.
    let file = std::env::home_dir().map(|home| home.join(".tool-versions"));
    let is_used =
        ["ASDF_DATA_DIR", "MISE_DATA_DIR"].iter().any(|name| variables.contains_key(*name));
    let file = file.filter(|file| is_used && !is_within(file, &view.workspace));
    if let Some(Ok(versions)) = file.map(std::fs::read_to_string) {
        view.files.insert(Path::new(HOME).join(".tool-versions"), versions);
    }
}

/// Tells the operator which `installations` the agent can read, and which programs it will miss.
pub fn announce(view: &HostView, installations: &BTreeSet<PathBuf>) {
    let is_inner = |path: &Path| path.ancestors().skip(1).any(|it| installations.contains(it));
    let shown = list(installations.iter().filter(|path| !is_inner(path)));
    let shown = shown.map(|folders| format!("can read the programs in {folders}"));
    let missed = list(missed(view).iter());
    let missed = missed
        .map(|folders| format!("cannot see PATH's programs in {folders}; --expose shows a folder"));
    let parts = Vec::from_iter(shown.into_iter().chain(missed));
    if !parts.is_empty() {
        tracing::info!("the agent {}", parts.join(". It "));
    }
}

/// The folders with programs of `PATH` that the agent cannot see.
fn missed(view: &HostView) -> IndexSet<PathBuf> {
    let mut missed = IndexSet::new();
    for folder in split_paths(&search_path::for_agent()).filter(|folder| folder.is_absolute()) {
        if view.reaches(&folder) {
            // A virtual environment's python is a link out of it.
            let python = folder.join("python3").canonicalize();
            let python = python.ok().filter(|python| !view.shows(python));
            missed.extend(python.and_then(|python| Some(python.ancestors().nth(2)?.to_owned())));
        } else if folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .any(|file| !view.reaches(&file.path()))
        {
            missed.insert(folder);
        }
    }
    missed
}

fn list<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Option<String> {
    let paths = Vec::from_iter(paths.map(|path| path.to_string_lossy()));
    (!paths.is_empty()).then(|| paths.join(", "))
}
