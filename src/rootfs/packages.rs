//! Installs a workflow's Python packages into a root.
//!
//! Guarantees that no code of a package runs on the host: only wheels are taken, they are unpacked
//! where no Python of the host looks, and compiling them runs nothing. Relies on the host's pip,
//! and on the operator's settings for it.

use std::env::consts::ARCH;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Result, ensure};

use super::builder::{Root, is_real_folder, remove};
use super::libraries;
use super::python::{HostPython, RootPython};
use crate::store::tree;

const PIP_INSTALL: [&str; 9] = [
    "install",
    "--quiet",
    "--no-input",
    "--disable-pip-version-check",
    "--no-warn-conflicts",
    "--no-user",
    "--no-compile",
    "--only-binary=:all:",
    "--target",
];

/// Refuses what pip would take for an option, a path or a URL.
pub fn check(requirement: &str) -> Result<()> {
    ensure!(
        requirement.starts_with(|first: char| first.is_ascii_alphanumeric())
            && !requirement.contains(['@', '/', ':']),
        "`packages` takes requirements such as PyYAML==6.0.2, and {requirement:?} is not one; \
         name a folder of wheels in PIP_FIND_LINKS"
    );
    Ok(())
}

/// `is_foreign` says that the root's Python is not a copy of the host's.
pub fn install(root: &Root, wanted: &[String], is_foreign: bool, build_lock: &File) -> Result<()> {
    let inside = RootPython::find(root)?;
    let python = HostPython::matching(&inside)?;
    let unpacked = tempfile::tempdir_in(root.folder())?;

    let mut args = Vec::from(PIP_INSTALL.map(OsString::from));
    args.push(unpacked.path().into());
    if is_foreign {
        args.extend(platforms(root, &inside)?.iter().map(|tag| format!("--platform={tag}").into()));
    }
    args.extend(wanted.iter().map(OsString::from));
    python.pip(&args, build_lock)?;

    let site = &inside.site_folders[0];
    python.compile(unpacked.path(), site, build_lock)?;
    let site = root.resolve(site)?;
    tree::make_folders(&site)?;
    move_into(unpacked.path(), &site)
}

/// The tags of the wheels that the root's C library can load, the most demanding first.
fn platforms(root: &Root, python: &RootPython) -> Result<Vec<String>> {
    let has_musl = root.resolve(format!("/lib/ld-musl-{ARCH}.so.1"))?.exists();
    let systems: Vec<String> = match libraries::glibc(root) {
        Some(newest) => {
            let each = (5..=newest).rev().map(|minor| format!("manylinux_2_{minor}"));
            // pip adds the tags that came before this one.
            each.chain(["manylinux2014".into()]).collect()
        }
        None if has_musl => vec!["musllinux_1_2".into(), "musllinux_1_1".into()],
        None => anyhow::bail!("cannot tell which C library {} uses", python.executable.display()),
    };
    Ok(systems.iter().map(|system| format!("{system}_{ARCH}")).collect())
}

/// Moves packages into `site`, each in place of any version that is there.
fn move_into(unpacked: &Path, site: &Path) -> Result<()> {
    for entry in fs::read_dir(unpacked)?.collect::<Result<Vec<_>, _>>()? {
        let (from, to) = (entry.path(), site.join(entry.file_name()));
        // Several packages may share a folder that has no `__init__.py`, such as `google`.
        let is_shared = is_real_folder(&from) && !from.join("__init__.py").exists();
        if let Some(name) = distribution(&from) {
            let others = fs::read_dir(site)?.flatten().map(|other| other.path());
            let mut old = others.filter(|other| distribution(other).as_ref() == Some(&name));
            old.try_for_each(|record| remove(&record))?;
        }
        if is_shared && is_real_folder(&to) {
            move_into(&from, &to)?;
        } else {
            remove(&to)?;
            fs::rename(from, to)?;
        }
    }
    Ok(())
}

/// The package that a folder such as `PyYAML-6.0.2.dist-info` describes, in lower case.
fn distribution(folder: &Path) -> Option<String> {
    let stem = folder.file_name()?.to_str()?.strip_suffix(".dist-info")?;
    Some(stem.split('-').next()?.to_lowercase())
}
