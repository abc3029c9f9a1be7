//! Builds an enclave's root file system from the host's own programs, after `bundles/rootfs.toml`.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::engine;
use crate::store::tree;
use crate::values::Engine;

const CONTENTS: &str = include_str!("../../bundles/rootfs.toml");
const DESCRIBE_PYTHON: &str = include_str!("../../bundles/python/describe.py");
const COMPILE_PYTHON: &str = include_str!("../../bundles/python/compile.py");
const MOUNT_POINTS: [&str; 6] = ["proc", "dev", "tmp", "query", "awf/seed", "home/agent"];

/// The operator's say in what the root file system holds.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// Programs, files and folders of the host to add, each at the same path.
    pub with: Vec<PathBuf>,
    /// A root file system to copy, instead of building one from the host's python3.
    pub rootfs: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Contents {
    required: Vec<String>,
    optional: Vec<String>,
    libraries: Vec<String>,
    data: Vec<PathBuf>,
    python_excludes: Vec<String>,
    links: BTreeMap<PathBuf, PathBuf>,
    files: BTreeMap<PathBuf, String>,
}

/// What `describe.py` prints.
#[derive(Deserialize)]
struct Python {
    executable: PathBuf,
    /// Each folder of the library, and its place below the installation's prefix.
    library: Vec<(PathBuf, PathBuf)>,
}

impl Recipe {
    /// Changes when the result of [`Recipe::build`] would.
    pub(super) fn key(&self, engine: Option<Engine>) -> Result<String> {
        let base = self.rootfs.clone().map_or_else(python, Ok)?;
        let mut inputs = format!("{CONTENTS}{COMPILE_PYTHON}{engine:?}");
        for path in [base].into_iter().chain(self.extras(engine)?.into_iter().map(|(from, _)| from))
        {
            inputs += &tree::fingerprint(&path, |_| true)
                .with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(tree::name_for(inputs.as_bytes()))
    }

    pub(super) fn build(&self, engine: Option<Engine>, root: &Path) -> Result<()> {
        let contents: Contents = toml::from_str(CONTENTS)?;
        let mut builder = Builder { root, linked: Vec::new(), placed: HashMap::new() };
        match &self.rootfs {
            Some(base) => tree::copy(base, root, |_| true)?,
            None => builder.add_base(&contents)?,
        }
        for (from, to) in self.extras(engine)? {
            builder.add(&from, &to, &[])?;
            if from.is_file() && tree::is_executable(&from.metadata()?) {
                builder
                    .link(&Path::new("usr/bin").join(to.file_name().unwrap_or_default()), &to)?;
            }
        }
        let engines = engine.map(engine::libraries).unwrap_or_default();
        builder.add_libraries(&[contents.libraries, engines].concat())?;
        for point in MOUNT_POINTS {
            tree::make_folders(&builder.inside(Path::new(point))?)?;
        }
        engine.map_or(Ok(()), |engine| engine::finish(engine, root))
    }

    /// Each path on the host, and its path inside.
    fn extras(&self, engine: Option<Engine>) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut extras = Vec::new();
        for path in &self.with {
            let path = std::path::absolute(path)?;
            extras.push((path.clone(), path));
        }
        if let Some(engine) = engine {
            extras.push((std::env::current_exe()?, "/usr/bin/pinhole".into()));
            extras.extend(engine::parts(engine)?);
        }
        Ok(extras)
    }
}

fn python() -> Result<PathBuf> {
    which::which("python3").ok().context("python3 is not on PATH; install it, or pass --rootfs DIR")
}

struct Builder<'a> {
    root: &'a Path,
    /// Host files whose shared libraries are needed.
    linked: Vec<PathBuf>,
    /// Where each program went, by inode: some hosts have all of coreutils in one file.
    placed: HashMap<(u64, u64), PathBuf>,
}

impl Builder<'_> {
    fn add_base(&mut self, contents: &Contents) -> Result<()> {
        // `python3` may be a wrapper script or a virtual environment, so it is asked where it is.
        let described = output(Command::new(python()?).args(["-I", "-S", "-c", DESCRIBE_PYTHON]))?;
        let python: Python =
            serde_json::from_str(&described).context("python3 did not describe itself")?;
        self.add(&python.executable, Path::new("usr/bin/python3"), &[])?;
        for (folder, place) in &python.library {
            self.add(folder, &Path::new("usr").join(place), &contents.python_excludes)?;
        }
        let mut compile = Command::new(&python.executable);
        output(
            compile
                .env_clear()
                .env("PYTHONHASHSEED", "0")
                .args(["-S", "-B", "-c", COMPILE_PYTHON])
                .arg(self.root),
        )?;

        for name in contents.required.iter().chain(&contents.optional) {
            match which::which_in(name, Some("/usr/bin:/bin"), "/").or_else(|_| which::which(name))
            {
                Ok(program) => self.add_program(&program, &Path::new("usr/bin").join(name))?,
                Err(_) => {
                    ensure!(!contents.required.contains(name), "{name} is not on PATH; install it")
                }
            }
        }
        for path in contents.data.iter().filter(|path| path.exists()) {
            self.add(path, path, &[])?;
        }
        for (path, text) in &contents.files {
            tree::make_file(&self.prepare(path)?, false)?.write_all(text.as_bytes())?;
        }
        contents.links.iter().try_for_each(|(path, target)| self.link(path, target))
    }

    fn add_program(&mut self, from: &Path, to: &Path) -> Result<()> {
        let status = from.metadata()?;
        match self.placed.get(&(status.dev(), status.ino())) {
            Some(first) => self.link(to, &Path::new("/").join(first)),
            None => {
                self.placed.insert((status.dev(), status.ino()), to.to_owned());
                self.add(from, to, &[])
            }
        }
    }

    /// Copies a file or folder, less the names in it that start with one of `excludes`.
    fn add(&mut self, from: &Path, to: &Path, excludes: &[String]) -> Result<()> {
        let target = self.prepare(to)?;
        if from.is_dir() {
            return tree::copy(from, &target, |entry| {
                let name = entry.file_name().to_string_lossy();
                let kept = !excludes.iter().any(|start| name.starts_with(start));
                if kept && entry.file_type().is_file() && is_elf(entry.path()) {
                    self.linked.push(entry.path().to_owned());
                }
                kept
            });
        }
        if is_elf(from) {
            self.linked.push(from.canonicalize()?);
        }
        if target.symlink_metadata().is_ok() { Ok(()) } else { tree::copy_file(from, &target) }
    }

    /// Puts every library beside libc, where the loader looks without a cache.
    fn add_libraries(&mut self, opened_by_name: &[String]) -> Result<()> {
        if self.linked.is_empty() {
            return Ok(());
        }
        // The status is of no use: it is 1 if any file is linked statically.
        let listing = Command::new("ldd").args(&self.linked).output().context("cannot run ldd")?;
        let mut libraries = BTreeMap::new();
        for line in String::from_utf8_lossy(&listing.stdout).lines() {
            let Some((found, _address)) = line.trim().rsplit_once(" (0x") else { continue };
            let (name, path) = found.split_once(" => ").unwrap_or((found, found));
            if path.starts_with('/') {
                libraries.entry(PathBuf::from(name)).or_insert_with(|| PathBuf::from(path));
            }
        }
        let is_libc = |name: &&PathBuf| name.to_string_lossy().starts_with("libc.");
        let Some(home) = libraries.keys().find(is_libc).and_then(|libc| libraries[libc].parent())
        else {
            return Ok(());
        };
        let optional =
            opened_by_name.iter().map(|name| home.join(name)).filter(|path| path.exists());
        // The loader's own name is absolute, so joining leaves it where programs expect it.
        let needed = libraries.iter().map(|(name, path)| (path.clone(), home.join(name)));
        needed
            .chain(optional.map(|path| (path.clone(), path)))
            .try_for_each(|(from, to)| self.add(&from, &to, &[]))
    }

    fn link(&self, path: &Path, target: &Path) -> Result<()> {
        let path = self.prepare(path)?;
        if path.symlink_metadata().is_ok() { Ok(()) } else { Ok(symlink(target, path)?) }
    }

    /// Where `path` goes, with the folders above it made.
    fn prepare(&self, path: &Path) -> Result<PathBuf> {
        let folder = self.inside(path.parent().unwrap_or(path))?;
        tree::make_folders(&folder)?;
        Ok(folder.join(path.file_name().unwrap_or(OsStr::new(""))))
    }

    /// Resolves links as the enclave will, so that an absolute one in `--rootfs` cannot lead to the host.
    fn inside(&self, path: &Path) -> Result<PathBuf> {
        Ok(safe_path::scoped_join(self.root, path)?)
    }
}

fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().context("cannot run python3")?;
    ensure!(
        output.status.success(),
        "python3 failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8(output.stdout)?)
}
