//! The host's Python, which helps to build a root, and the Python inside a root, which is only read.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::builder::Root;

const DESCRIBE: &str = include_str!("../../bundles/python/describe.py");
pub const WORKER: &str = include_str!("../../bundles/python/worker.py");
/// Where a root that was built from the host records its Python's full version.
pub const VERSION_FILE: &str = "/etc/python-version";

/// What `describe.py` prints.
#[derive(Deserialize)]
pub struct HostPython {
    /// As it was found on `PATH`. It may be a wrapper script or a virtual environment.
    #[serde(skip)]
    command: PathBuf,
    pub executable: PathBuf,
    pub version: String,
    /// Each folder of the library, and its place below the installation's prefix.
    pub library: Vec<(PathBuf, PathBuf)>,
}

/// Paths are as an enclave sees them.
pub struct RootPython {
    pub executable: PathBuf,
    /// Such as `3.12`.
    pub release: String,
    /// The folders that `site` searches for packages. New ones go into the first.
    pub site_folders: Vec<PathBuf>,
}

impl HostPython {
    pub fn on_path() -> Result<PathBuf> {
        let found = which::which("python3").ok();
        found.context("python3 is not on PATH; install it, or pass --rootfs DIR")
    }

    pub fn describe(command: PathBuf) -> Result<Self> {
        let mut describe = Command::new(&command);
        let output = describe.args(["-I", "-S", "-c", DESCRIBE]).stdin(Stdio::null()).output();
        let printed = succeeded("python3", output.context("cannot run python3")?)?;
        let python = serde_json::from_slice(&printed).context("python3 did not describe itself")?;
        Ok(Self { command, ..python })
    }

    /// One of the same release as `other`, so that they agree on wheels and bytecode.
    pub fn matching(other: &RootPython) -> Result<Self> {
        let release = &other.release;
        let found = ["python3".into(), format!("python{release}")].map(which::which);
        let mut all = found.into_iter().filter_map(|command| Self::describe(command.ok()?).ok());
        all.find(|python| python.version.starts_with(&format!("{release}."))).with_context(|| {
            format!("the root has Python {release}, so its packages need python{release} on PATH")
        })
    }

    /// Compiles the sources below `folder`, which an enclave will see as `inside`.
    pub fn compile(&self, folder: &Path, inside: &Path, build_lock: &File) -> Result<()> {
        let mut command = Command::new(&self.executable);
        // `-I` would ignore the seed. Without it Python imports from its working directory.
        command.env_clear().env("PYTHONHASHSEED", "0").current_dir("/");
        command.args(["-S", "-B", "-c", WORKER, "compile"]).args([folder, inside]);
        work("python3", &mut command, build_lock)
    }

    pub fn pip(&self, args: &[impl AsRef<OsStr>], build_lock: &File) -> Result<()> {
        let mut command = Command::new(&self.command);
        command.args(["-I", "-c", WORKER, "pip"]).args(args);
        // That setting protects the host's own packages, and nothing is installed among them.
        work("pip", command.env("PIP_REQUIRE_VIRTUALENV", "0"), build_lock)
    }
}

/// Runs `worker.py`. It dies when this process does, since its standard input then closes, and it
/// holds `build_lock` until it is dead, so that the next build does not start beside it.
fn work(name: &str, command: &mut Command, build_lock: &File) -> Result<()> {
    command.stdin(Stdio::piped()).stdout(build_lock.try_clone()?).stderr(Stdio::piped());
    let mut worker = command.spawn().context("cannot run python3")?;
    let _kept_open = worker.stdin.take();
    succeeded(name, worker.wait_with_output()?).map(drop)
}

fn succeeded(name: &str, output: Output) -> Result<Vec<u8>> {
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed: {}", said.trim());
    Ok(output.stdout)
}

impl RootPython {
    pub fn find(root: &Root) -> Result<Self> {
        let found = root.which("python3");
        let found = found.context("it has no python3 in /usr/local/bin, /usr/bin or /bin")?;
        let executable = root.canonical(found)?;
        let (prefix, library) = standard_library(root, &executable)
            .with_context(|| format!("{} has no standard library", executable.display()))?;
        let name = library.file_name().unwrap_or_default().to_string_lossy().into_owned();

        // Debian's `site` looks in `dist-packages`, and in no `site-packages`.
        let site = fs::read(root.resolve(library.join("site.py"))?).unwrap_or_default();
        let is_debian = String::from_utf8_lossy(&site).contains("dist-packages");
        let leaf = if is_debian { "dist-packages" } else { "site-packages" };
        let others = [format!("lib/{name}"), format!("local/lib/{name}"), "lib/python3".into()];
        let folders = [library].into_iter().chain(others.map(|folder| prefix.join(folder)));
        let mut site_folders: Vec<_> = folders.map(|folder| folder.join(leaf)).collect();
        site_folders.dedup();
        let release = name.trim_matches(char::is_alphabetic).to_owned();
        Ok(Self { executable, release, site_folders })
    }
}

/// The prefix and the library's folder, found as Python finds them: by looking for `os.py` below
/// each folder above the executable.
fn standard_library(root: &Root, executable: &Path) -> Option<(PathBuf, PathBuf)> {
    let own_name = executable.file_name()?.to_str()?;
    let has_landmark = |library: &PathBuf| {
        let mut landmarks = ["os.py", "os.pyc"].iter().map(|name| root.resolve(library.join(name)));
        landmarks.any(|landmark| landmark.is_ok_and(|file| file.is_file()))
    };
    executable.ancestors().skip(1).find_map(|prefix| {
        let mut libraries = Vec::new();
        for folder in ["lib", "lib64"].map(|name| prefix.join(name)) {
            let entries = root.resolve(&folder).ok()?.read_dir().into_iter().flatten().flatten();
            let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            libraries.extend(names.filter(|n| n.starts_with("python3.")).map(|n| folder.join(n)));
        }
        libraries.retain(has_landmark);
        // Of several, the one that is named like the executable.
        libraries.sort_by_key(|library| (!library.ends_with(own_name), library.clone()));
        Some((prefix.to_owned(), libraries.into_iter().next()?))
    })
}
