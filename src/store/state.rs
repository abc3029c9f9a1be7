//! The directory itself: where it is, who may enter it, and who is using it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

/// Marks the directory as Pinhole's, and names the version of its layout.
const MARKER: &str = "pinhole-state-1";
/// What can be made again.
const DERIVED: [&str; 5] = ["snapshots", "rootfs", "checkouts", "rehearsals", "fetched"];
/// The name that one of those has while it is being removed.
const TRASH: &str = "pinhole-trash";

pub struct State {
    root: PathBuf,
    /// Shared while in use, so that `clean` takes nothing from under an enclave.
    marker: File,
}

impl State {
    pub fn default_path() -> Result<PathBuf> {
        let xdg =
            std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let base = xdg.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        Ok(base
            .context("there is no home directory; name a state directory with --state")?
            .join("pinhole"))
    }

    pub fn is_marker(file_name: &str) -> bool {
        file_name == MARKER
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(MARKER).exists()
    }

    pub fn open(path: Option<&Path>) -> Result<Self> {
        let path = path.map_or_else(Self::default_path, |path| Ok(path.to_owned()))?;
        Self::claim(&path)
            .with_context(|| format!("cannot use {} as the state directory", path.display()))
    }

    fn claim(path: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let root = path.canonicalize()?;
        let status = root.metadata()?;
        ensure!(status.uid() == nix::unistd::geteuid().as_raw(), "it belongs to another user");
        let private = status.mode() & 0o7077 == 0;
        if !Self::is_at(&root) {
            // Pinhole restricts this directory and `clean` deletes in it, so it must not be somebody's /tmp.
            let sticky = status.mode() & 0o1000 != 0;
            let unused = !sticky && fs::read_dir(&root)?.next().is_none();
            let harmless = private && !DERIVED.iter().any(|name| root.join(name).exists());
            ensure!(
                unused || harmless || Self::is_at(&root),
                "it holds other files; name a new directory"
            );
        }
        if !private {
            fs::set_permissions(&root, Permissions::from_mode(0o700))?;
        }
        let marker = open_lock(&root.join(MARKER))?;
        marker.lock_shared()?;
        Ok(Self { root, marker })
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// A folder of the state directory, made if it is missing.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(path)
    }

    /// Removes snapshots and root file systems. The ledger and the private log stay.
    pub fn clean(&self) -> Result<()> {
        // The shim of a call that has just ended may still be tidying up.
        let mut tries = 0..100;
        while self.marker.try_lock().is_err() {
            if tries.next().is_none() {
                let root = self.root.display();
                bail!("another pinhole is using {root}; stop it first, or run `clean --unused`");
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        for name in DERIVED {
            // Renamed first, so that an interruption leaves no half of a snapshot in its place.
            self.empty_trash()?;
            if self.root.join(name).exists() {
                fs::rename(self.root.join(name), self.root.join(TRASH))?;
            }
        }
        self.empty_trash()
    }

    /// Finishes a removal that [`Self::clean`] began, even in a process that was killed since.
    pub fn empty_trash(&self) -> Result<()> {
        remove_all(&self.root.join(TRASH))
    }
}

pub fn open_lock(path: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

pub fn remove_all(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", path.display())),
    }
}
