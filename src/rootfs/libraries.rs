//! Adds the shared libraries that the host's files need.
//!
//! Each file's own loader is asked, as `ldd` would ask it, so that glibc and musl both work. Only
//! files that the operator chose are shown to a loader, never those of a package or an image.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::builder::{Builder, Root};
use crate::parallel;

const GLIBC: &str = "libc.so.6";
/// The type of the ELF program header that names the loader.
const PT_INTERP: u64 = 3;
/// The names of a file's symbol versions are within this many bytes of its start.
const SYMBOLS_BYTES: u64 = 4 << 20;

/// Each library's name, as files ask for it, and its path on the host.
type Libraries = BTreeMap<PathBuf, PathBuf>;

/// Adds what the files copied so far need, and those of `by_name` that the host has. Every
/// library goes beside libc, where the loader looks without a cache.
pub fn add(builder: &mut Builder, by_name: &[String]) -> Result<()> {
    let files: Vec<_> = builder.copied.iter().filter(|file| is_elf(file)).cloned().collect();
    // A library names no loader, so it is shown to that of the first program, usually Python.
    let usual = files.iter().find_map(|file| loader(file)).or_else(|| loader(Path::new("/bin/sh")));
    let mut by_loader = BTreeMap::<PathBuf, Libraries>::new();
    let ask = |file: &PathBuf| {
        let loader = loader(file).or_else(|| usual.clone())?;
        Some((list(&loader, file), loader))
    };
    let threads = std::thread::available_parallelism()?.get();
    for (needed, loader) in
        parallel::map(files.iter().collect(), threads, ask).into_iter().flatten()
    {
        let all = by_loader.entry(loader).or_default();
        for (name, path) in needed? {
            all.entry(name).or_insert(path);
        }
    }
    let own_glibc = glibc_folder(builder.root);
    for (loader, libraries) in &by_loader {
        let libc = libraries.iter().find(|(name, _)| name.to_string_lossy().starts_with("libc."));
        let Some(on_host) = libc.and_then(|(_, path)| path.parent()) else { continue };
        // An image's own loader looks beside the image's libc, which may be in another folder.
        let has_own_loader = !is_musl(loader) && builder.root.resolve(loader)?.exists();
        let home = own_glibc.as_deref().filter(|_| has_own_loader).unwrap_or(on_host);
        for (name, path) in libraries {
            // The loader's own name is absolute, so joining leaves it where programs expect it.
            builder.add(path, &home.join(name), &[])?;
        }
        for name in by_name.iter().filter(|name| on_host.join(name).exists()) {
            builder.add(&on_host.join(name), &home.join(name), &[])?;
        }
    }
    Ok(())
}

/// Fails if one of the host's `files` needs a newer glibc than 2.`has`, which an image came with.
pub fn check_glibc(files: &[PathBuf], has: u32) -> Result<()> {
    for file in files.iter().filter(|file| is_elf(file)) {
        let needs = newest_glibc_symbol(file).unwrap_or_default();
        ensure!(
            needs <= has,
            "{} needs glibc 2.{needs}, and the image has 2.{has}; use a newer image",
            file.display()
        );
    }
    Ok(())
}

/// The minor version of the root's glibc, such as 36, if it has one.
pub fn glibc(root: &Root) -> Option<u32> {
    newest_glibc_symbol(&root.resolve(glibc_folder(root)?.join(GLIBC)).ok()?)
}

fn glibc_folder(root: &Root) -> Option<PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let mut folders = ["/", "/usr"]
        .into_iter()
        .flat_map(|prefix| [&multiarch, "lib64", "lib"].map(|name| Path::new(prefix).join(name)));
    folders.find(|folder| root.resolve(folder.join(GLIBC)).is_ok_and(|libc| libc.is_file()))
}

/// The largest N in any `GLIBC_2.N` that the file needs or, if it is libc, offers.
fn newest_glibc_symbol(file: &Path) -> Option<u32> {
    let mut start = Vec::new();
    File::open(file).ok()?.take(SYMBOLS_BYTES).read_to_end(&mut start).ok()?;
    let names = start.split(|&byte| byte == 0).filter_map(|name| name.strip_prefix(b"GLIBC_2."));
    names.filter_map(|minor| str::from_utf8(minor).ok()?.split('.').next()?.parse().ok()).max()
}

pub fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

/// The loader that a 64-bit program names, if it is the host's glibc or musl.
fn loader(program: &Path) -> Option<PathBuf> {
    let file = File::open(program).ok().filter(|_| is_elf(program))?;
    let number = |at: u64, size: usize| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes[..size], at).ok().map(|()| u64::from_le_bytes(bytes))
    };
    let (table, header_size, count) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    let mut headers = (0..count).filter_map(|index| table.checked_add(index * header_size));
    let header = headers.find(|&header| number(header, 4) == Some(PT_INTERP))?;
    // The size counts a final NUL.
    let mut name = vec![0; number(header + 32, 8)?.min(4096).checked_sub(1)? as usize];
    file.read_exact_at(&mut name, number(header + 8, 8)?).ok()?;
    let path = PathBuf::from(OsStr::from_bytes(&name));
    let is_known = is_musl(&path) || path.file_name()?.as_bytes().starts_with(b"ld-linux");
    (is_known && path.is_absolute() && path.exists()).then_some(path)
}

fn is_musl(loader: &Path) -> bool {
    loader.file_name().is_some_and(|name| name.as_bytes().starts_with(b"ld-musl"))
}

fn list(loader: &Path, file: &Path) -> Result<Libraries> {
    let mut command = Command::new(loader);
    if is_musl(loader) {
        command.arg("--list");
    } else {
        // Unlike glibc's `--list`, this goes on after a library that is missing.
        command.env("LD_TRACE_LOADED_OBJECTS", "1");
    }
    // The status is of no use: musl fails for a Python module, whose symbols are in the interpreter.
    let listing = command.arg(file).stdin(Stdio::null()).output();
    let listing = listing.with_context(|| format!("cannot run {}", loader.display()))?;
    let library = |line: &str| {
        let (found, _address) = line.trim().rsplit_once(" (0x")?;
        let (name, path) = found.split_once(" => ").unwrap_or((found, found));
        path.starts_with('/').then(|| (name.into(), path.into()))
    };
    Ok(String::from_utf8_lossy(&listing.stdout).lines().filter_map(library).collect())
}
