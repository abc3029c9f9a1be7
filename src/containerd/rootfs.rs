//! Mounts an image's root file system where containerd expects it.
//!
//! It guarantees that the image is mounted with all of its layers or not at all. It relies on
//! containerd to unmount what a crash leaves.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use containerd_shim_protos::api::Mount;
use libcontainer::rootfs::utils::parse_mount;
use nix::mount::{MntFlags, MsFlags, mount, umount2};

/// The kernel cuts longer options short, which would drop layers silently.
const MAX_OPTION_BYTES: usize = 4095;

/// Unmounts when dropped.
pub struct Mounted(PathBuf);

impl Mounted {
    /// Makes no mount for a container whose root is a plain folder.
    pub fn new(bundle: &Path, mounts: &[Mount]) -> Result<Option<Self>> {
        ensure!(mounts.len() <= 1, "the image needs several mounts; use the overlayfs snapshotter");
        let Some(root) = mounts.first() else { return Ok(None) };
        let mut described = oci_spec::runtime::Mount::default();
        described.set_options(Some(root.options.clone()));
        let options = parse_mount(&described)?;
        let data = options.data.join(",");
        ensure!(data.len() <= MAX_OPTION_BYTES, "the image has too many layers; squash them");

        let target = bundle.join("rootfs");
        let flags = MsFlags::from_bits_retain(options.flags.bits());
        mount(Some(&*root.source), &target, Some(&*root.type_), flags, Some(&*data))
            .with_context(|| format!("cannot mount the image as {}", root.type_))?;
        Ok(Some(Self(target)))
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        if let Err(error) = umount2(&self.0, MntFlags::MNT_DETACH) {
            eprintln!("pinhole: cannot unmount {}: {error}", self.0.display());
        }
    }
}
