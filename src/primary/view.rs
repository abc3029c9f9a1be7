//! Chooses the *view*: the host's files that the primary agent sees.
//!
//! Guarantees that it makes only the workspace writable, and mounts nothing else but the system
//! directories, programs' installations and what the operator exposes. Relies on `inspect` to refuse
//! a view that holds something private.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use nix::unistd::geteuid;
use walkdir::WalkDir;

use super::search_path;
use crate::bundle::HostView;

pub const SYSTEM: [&str; 9] =
    ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];

/// A script names its interpreter, which may be a script too.
pub const MAX_INTERPRETERS: usize = 3;
/// The kernel's own limit.
const MAX_LINKS: usize = 40;

impl HostView {
    /// The current directory, and the system directories.
    pub fn new() -> Result<Self> {
        let workspace = std::env::current_dir().context("cannot find the current directory")?;
        if geteuid().is_root() && workspace.metadata()?.uid() != 0 {
            tracing::warn!(
                "root has no privileges inside, and cannot write here; run as the folder's owner"
            );
        }
        let mut view =
            Self { mounts: [(workspace.clone(), true)].into(), workspace, ..Self::default() };
        for path in SYSTEM.map(Path::new).into_iter().filter(|path| path.exists()) {
            view.expose(path)?;
        }
        view.mask_private_settings();
        Ok(view)
    }

    /// Makes `path` readable. If it is a link, what it leads to is exposed, and the link is copied.
    pub fn expose(&mut self, path: &Path) -> Result<()> {
        let real =
            path.canonicalize().with_context(|| format!("cannot expose {}", path.display()))?;
        if !self.shows(&real) {
            self.mounts.insert(real.clone(), false);
        }
        let written = std::path::absolute(path)?;
        let direct = !written.components().any(|part| part == Component::ParentDir);
        if direct
            && !self.shows(&written)
            && !self.links.keys().any(|link| written.starts_with(link))
        {
            self.links.insert(written, real);
        }
        Ok(())
    }

    /// Exposes the installation of `program`, and that of its interpreter.
    pub fn expose_program(&mut self, program: &str) -> Result<()> {
        let found = find(program).with_context(|| {
            let hint = if Path::new(program).is_file() {
                "; name its interpreter first, or make it executable and start its path with ./"
            } else if program.contains(' ') {
                "; leave out the quotes around it and its arguments"
            } else {
                ""
            };
            format!("cannot find the command {program}{hint}")
        })?;
        for program in std::iter::successors(Some(found), |script| find(&interpreter(script)?))
            .take(MAX_INTERPRETERS)
        {
            self.expose_installed(&program)?;
        }
        Ok(())
    }

    /// Exposes one program, and returns the installations that it belongs to.
    pub fn expose_installed(&mut self, program: &Path) -> Result<[PathBuf; 2]> {
        // A virtual environment's python is a link out of it, and needs both ends.
        let written = program.parent().unwrap_or(program);
        let folder = written.canonicalize()?;
        let ends = [folder.join(program.file_name().unwrap_or_default()), program.canonicalize()?];
        let installations = ends.map(|end| installation(&end).to_owned());
        installations.iter().try_for_each(|path| self.expose(path))?;
        // The folder on `PATH` may be a link to the current version.
        if self.shows(&folder) && written.is_absolute() {
            self.expose(written)?;
        }
        self.expose(program)?;
        Ok(installations)
    }

    /// Keeps a file of the workspace from being changed, moved or replaced.
    pub fn protect(&mut self, file: &Path) {
        let Ok(file) = file.canonicalize() else { return };
        // A mount point cannot be renamed, so each folder on the way becomes one.
        for path in file.ancestors().take_while(|path| path.starts_with(&self.workspace)) {
            self.mounts.insert(path.to_owned(), path != file);
        }
    }

    /// Has a file of the system read as `content`. It may be a link, often into `/run`, which is
    /// empty inside. Then the content goes where the link leads.
    pub fn stand_in(&mut self, path: PathBuf, content: String) {
        self.made_up.extend(self.follow(path).map(|path| (path, content)));
    }

    fn follow(&self, mut path: PathBuf) -> Option<PathBuf> {
        for _ in 0..MAX_LINKS {
            if !self.shows(&path) {
                return Some(path);
            }
            let Ok(target) = path.read_link() else { return path.is_file().then_some(path) };
            path = path.parent()?.canonicalize().ok()?;
            for part in target.components() {
                match part {
                    Component::ParentDir => drop(path.pop()),
                    part => path.push(part),
                }
            }
        }
        None
    }

    pub fn shows(&self, path: &Path) -> bool {
        self.mounts.keys().any(|mount| path.starts_with(mount))
    }

    /// Whether `path`, which may pass through links, leads to the same file inside.
    pub fn reaches(&self, path: &Path) -> bool {
        (self.shows(path) || self.links.keys().any(|link| path.starts_with(link)))
            && path.canonicalize().is_ok_and(|real| self.shows(&real))
    }

    /// Hides whatever in /etc is not readable by everyone. An agent that root started has no
    /// capabilities, but still owns files such as /etc/shadow.
    fn mask_private_settings(&mut self) {
        let mut entries = WalkDir::new("/etc").into_iter();
        while let Some(entry) = entries.next() {
            let Some(entry) = entry.ok().filter(|entry| !entry.file_type().is_symlink()) else {
                continue;
            };
            if entry.metadata().is_ok_and(|status| status.mode() & 0o004 == 0) {
                self.masked.push(entry.path().to_string_lossy().into_owned());
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            }
        }
    }
}

/// The folder that a program was installed in, or else the program alone. It is never a personal one.
fn installation(program: &Path) -> &Path {
    let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let prefix = program.parent().and_then(|folder| {
        let prefix = folder.parent()?;
        let is_prefix = folder.ends_with("bin") && prefix.join("lib").is_dir();
        let is_version_manager = folder.ends_with("shims");
        (!is_personal(prefix) && (is_prefix || is_version_manager)).then_some(prefix)
    });
    packages.or(prefix).unwrap_or(program)
}

/// Whether a folder with a `bin` in it holds much else: the home directory, or `~/.local`.
pub fn is_personal(prefix: &Path) -> bool {
    prefix.ends_with(".local")
        || holds_home(prefix)
        || std::env::home_dir().is_some_and(|home| home.starts_with(prefix))
}

/// Whether `path` is or passes through the canonical `folder`, whether or not it exists yet.
/// Links are followed one at a time, since one in `folder` can lead out of it again.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let target = |link: &Path| {
        let written = link.read_link().ok()?;
        Some(link.parent()?.canonicalize().ok()?.join(written))
    };
    let mut hops = vec![path.to_owned()];
    for _ in 0..=MAX_LINKS {
        let Some(hop) = hops.pop() else { return false };
        for part in hop.ancestors() {
            if part.canonicalize().is_ok_and(|real| real.starts_with(folder)) {
                return true;
            }
            hops.extend(target(part));
        }
    }
    true
}

/// Whether the canonical `folder` is the home directory, or contains it.
pub fn holds_home(folder: &Path) -> bool {
    std::env::home_dir()
        .and_then(|home| home.canonicalize().ok())
        .is_some_and(|home| home.starts_with(folder))
}

/// Finds a program on the agent's `PATH`.
fn find(program: &str) -> Option<PathBuf> {
    which::which_in(program, Some(search_path::for_agent()), std::env::current_dir().ok()?).ok()
}

/// The program that a script's `#!` line names.
pub fn interpreter(script: &Path) -> Option<String> {
    let mut line = String::new();
    BufReader::new(File::open(script).ok()?.take(256)).read_line(&mut line).ok()?;
    let mut words = line.strip_prefix("#!")?.split_whitespace();
    words.find(|word| !word.ends_with("/env") && !word.starts_with('-')).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_followed_until_it_leaves_the_view() {
        let folder = tempfile::tempdir().unwrap();
        let etc = folder.path().canonicalize().unwrap().join("etc");
        std::fs::create_dir(&etc).unwrap();
        std::fs::write(etc.join("plain"), "").unwrap();
        std::os::unix::fs::symlink("../run/stub", etc.join("link")).unwrap();
        let view = HostView { mounts: [(etc.clone(), false)].into(), ..HostView::default() };
        let found = ["plain", "link", "absent"].map(|name| view.follow(etc.join(name)));
        assert_eq!(found, [Some(etc.join("plain")), Some(etc.with_file_name("run/stub")), None]);
    }
}
