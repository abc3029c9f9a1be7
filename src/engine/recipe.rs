//! A recipe, in `bundles/engines`, says which files an agent CLI needs in a root file system and
//! how to start it.
//!
//! The files are gathered on the host, from the operator's `PATH`, with no snapshot in sight. This
//! relies on the CLI installed there, since one that unpacks itself is run outside any enclave to
//! do so.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use walkdir::WalkDir;

use super::Wire;
use crate::values::Engine;

const PROGRAMS: &str = "/usr/bin";

/// How to find and start an agent CLI. It gets its prompt on standard input.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    program: String,
    /// The npm package, for the message that says how to install it.
    package: String,
    /// Where npm's launcher finds the real program, below a `node_modules`.
    native: String,
    /// Programs that ship with it, relative to its folder. Those that are missing are skipped.
    #[serde(default)]
    companions: Vec<PathBuf>,
    /// Programs from the host's `PATH`.
    needs: Vec<String>,
    /// Shared libraries that the files it unpacks need, which cannot be told from the program
    /// itself.
    #[serde(default)]
    libraries: Vec<String>,
    unpack: Option<Unpack>,
    /// For every call. In any [`Options`], `{gateway}` and `{model}` are filled in.
    pub always: Options,
    /// For a CLI that has several wire formats, what chooses each.
    #[serde(default)]
    pub wires: BTreeMap<Wire, Options>,
    /// For a call with GitHub tools.
    pub mcp: Options,
    /// How to read its output. Without this, all of standard output is the answer.
    pub events: Option<Events>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// How to read a CLI that prints one JSON event a line. Each map leads from an event's `type` to a
/// JSON pointer into that event.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Events {
    /// Where the answer is. The last such event counts.
    pub answer: BTreeMap<String, String>,
    /// What to show the operator as a step.
    pub steps: BTreeMap<String, String>,
}

/// For a program that unpacks itself when first run, into more than an enclave may write.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unpack {
    args: Vec<String>,
    /// The variable of `always.env` that names the folder.
    into: String,
    /// Written into the folder as well, by name.
    files: BTreeMap<String, String>,
}

/// What an engine adds to a root file system: files of the host, each with its path inside.
pub fn parts(engine: Engine) -> Result<Vec<(PathBuf, PathBuf)>> {
    let search = std::env::var_os("PATH").unwrap_or_default();
    Recipe::of(engine).map_or(Ok(Vec::new()), |recipe| recipe.parts(&search))
}

/// The shared libraries that an engine needs and none of its [`parts`] lists.
pub fn libraries(engine: Engine) -> Vec<String> {
    Recipe::of(engine).map(|recipe| recipe.libraries).unwrap_or_default()
}

/// Completes a root file system that has the engine's [`parts`].
pub fn finish(engine: Engine, root: &Path) -> Result<()> {
    Recipe::of(engine).map_or(Ok(()), |recipe| recipe.unpack(root))
}

impl Recipe {
    pub fn of(engine: Engine) -> Option<Self> {
        let text = match engine {
            Engine::Builtin => return None,
            Engine::Copilot => include_str!("../../bundles/engines/copilot.toml"),
            Engine::Claude => include_str!("../../bundles/engines/claude.toml"),
            Engine::Codex => include_str!("../../bundles/engines/codex.toml"),
        };
        Some(toml::from_str(text).expect("the tests read every recipe"))
    }

    /// The program's path in an enclave.
    pub fn inside(&self) -> PathBuf {
        Path::new(PROGRAMS).join(&self.program)
    }

    pub(super) fn parts(&self, search: &std::ffi::OsStr) -> Result<Vec<(PathBuf, PathBuf)>> {
        let Self { program, package, .. } = self;
        let find = |name: &str| which::which_in(name, Some(search), "/").ok()?.canonicalize().ok();
        let found = find(program).with_context(|| {
            format!("the {program} engine is not on PATH; install it: npm install -g {package}")
        })?;
        let native = self.native_behind(&found).with_context(|| {
            format!(
                "{} is a launcher, and the program behind it was not found; put that on PATH, \
                 or install it again: npm install -g {package}",
                found.display()
            )
        })?;
        let mut parts = vec![(native.clone(), self.inside())];
        for companion in &self.companions {
            let host = native.with_file_name(companion).canonicalize().ok();
            parts
                .extend(host.zip(companion.file_name().map(|name| Path::new(PROGRAMS).join(name))));
        }
        for name in &self.needs {
            let host = find(name).with_context(|| {
                format!("the {program} engine needs {name} on PATH; install it")
            })?;
            parts.push((host, Path::new(PROGRAMS).join(name)));
        }
        Ok(parts)
    }

    /// The native program that npm's launcher script would start. Running it directly saves an
    /// enclave a copy of Node, and its memory.
    fn native_behind(&self, found: &Path) -> Option<PathBuf> {
        let npm_arch = if ARCH == "x86_64" { "x64" } else { "arm64" };
        let native = self.native.replace("{npm-arch}", npm_arch).replace("{arch}", ARCH);
        let packaged = found.ancestors().map(|folder| folder.join("node_modules").join(&native));
        [found.to_owned()]
            .into_iter()
            .chain(packaged)
            .find(|path| is_elf(path))?
            .canonicalize()
            .ok()
    }

    pub(super) fn unpack(&self, root: &Path) -> Result<()> {
        let Some(Unpack { args, into, files }) = &self.unpack else { return Ok(()) };
        let root = std::path::absolute(root)?;
        // An absolute link in `--rootfs` must not lead to the host.
        let folder = safe_path::scoped_join(&root, &self.always.env[into])?;
        let home = tempfile::tempdir()?;
        let output = Command::new(safe_path::scoped_join(&root, self.inside())?)
            .args(args)
            .env_clear()
            .envs(&self.always.env)
            .env(into, &folder)
            .env("HOME", home.path())
            .current_dir(&home)
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {} to unpack it", self.program))?;
        ensure!(
            output.status.success() && folder.is_dir(),
            "{} did not unpack itself ({}): {}",
            self.program,
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        );
        files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        // The enclave's user does not own these files, so all must be able to read them.
        for entry in WalkDir::new(&folder) {
            let entry = entry?;
            if !entry.path_is_symlink() {
                let runs = entry.metadata()?.permissions().mode() & 0o100 != 0;
                let mode = if runs { 0o755 } else { 0o644 };
                fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode))?;
            }
        }
        Ok(())
    }
}

fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}
