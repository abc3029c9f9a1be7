//! Applies an image's layers to a root.
//!
//! Guarantees that no layer writes, links or removes anything outside the root, and that together
//! they unpack to at most [`MAX_BYTES`] in [`MAX_ENTRIES`]. Only folders, files and links are made,
//! with no owner, set-user-ID bit or attribute. Relies on [`Root`] to resolve every path.

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use tar::{Archive, Entry, EntryType};

use crate::rootfs::builder::{Root, is_real_folder, remove};
use crate::store::tree;

pub const MAX_BYTES: u64 = 4 << 30;
pub const MAX_ENTRIES: u64 = 500_000;
/// An entry's long name and attributes are read into memory, so they have a limit of their own.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// An entry named `.wh.NAME`, a *whiteout*, removes what earlier layers put at `NAME`.
const WHITEOUT: &[u8] = b".wh.";
/// This whiteout removes all that earlier layers put in its folder.
const OPAQUE: &[u8] = b".wh..wh..opq";

pub struct Unpacker<'a> {
    root: &'a Root,
    bytes: u64,
    entries: u64,
    /// The host's paths of what the present layer has made, and of the folders above.
    fresh: HashSet<PathBuf>,
}

impl<'a> Unpacker<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self { root, bytes: 0, entries: 0, fresh: HashSet::new() }
    }

    pub fn apply(&mut self, media_type: &str, layer: File) -> Result<()> {
        let layer = BufReader::new(layer);
        let inner: Box<dyn Read> = match media_type.rsplit(['.', '+']).next() {
            Some("tar") => Box::new(layer),
            Some("gzip") => Box::new(MultiGzDecoder::new(layer)),
            Some("zstd") => Box::new(Zstd { source: layer, frame: FrameDecoder::new() }),
            _ => bail!("its type is {media_type:?}, and not tar, gzip or zstd"),
        };
        self.fresh.clear();
        let allowance = Cell::new(MAX_HEADER_BYTES);
        for entry in Archive::new(Limited { inner, allowance: &allowance }).entries()? {
            let mut entry = entry?;
            self.bytes = self.bytes.saturating_add(entry.size());
            self.entries += 1;
            ensure!(self.bytes <= MAX_BYTES, "it unpacks to more than {} GiB", MAX_BYTES >> 30);
            ensure!(self.entries <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} files");
            allowance.set(entry.size() + MAX_HEADER_BYTES);
            let path = entry.path()?.into_owned();
            self.unpack(&path, &mut entry).with_context(|| format!("cannot unpack {path:?}"))?;
        }
        Ok(())
    }

    fn unpack(&mut self, path: &Path, entry: &mut Entry<impl Read>) -> Result<()> {
        let kind = entry.header().entry_type();
        let Some(name) = within_root(path)?.file_name() else { return Ok(()) };
        if kind == EntryType::XGlobalHeader {
            return Ok(());
        }
        if let Some(hidden) = name.as_bytes().strip_prefix(WHITEOUT) {
            ensure!(![&b""[..], b".", b".."].contains(&hidden), "it is a whiteout of nothing");
            let folder = self.root.resolve(path.parent().unwrap_or(path))?;
            return if name.as_bytes() == OPAQUE {
                self.note_fresh(&folder);
                self.remove_earlier(&folder)
            } else {
                self.remove_earlier(&folder.join(OsStr::from_bytes(hidden)))
            };
        }

        let target = self.root.make_way(path)?;
        self.note_fresh(&target);
        // Old archives mark a folder only by a final slash.
        let is_folder = kind.is_dir() || (kind.is_file() && entry.path_bytes().ends_with(b"/"));
        if is_folder && is_real_folder(&target) {
            return Ok(());
        }
        remove(&target)?;
        let linked = || anyhow::Ok(entry.link_name()?.context("it links to nothing")?.into_owned());
        match kind {
            _ if is_folder => tree::make_folder(&target)?,
            EntryType::Symlink => symlink(linked()?, &target)?,
            // This links to a symbolic link itself, and does not follow it.
            EntryType::Link => fs::hard_link(self.root.entry(within_root(&linked()?)?)?, &target)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut file = tree::make_file(&target, entry.header().mode()? & 0o111 != 0)?;
                ensure!(io::copy(entry, &mut file)? == entry.size(), "it is cut short");
                // Python's bytecode may be valid only for a source of this age.
                let age = Duration::from_secs(entry.header().mtime()?.min(u32::MAX.into()));
                file.set_modified(UNIX_EPOCH + age)?;
            }
            // A device or a pipe would lead out of the enclave, even on a read-only mount.
            _ => {}
        }
        Ok(())
    }

    fn note_fresh(&mut self, path: &Path) {
        for path in path.ancestors() {
            if !self.fresh.insert(path.to_owned()) {
                break;
            }
        }
    }

    /// Removes what is at or below `path`, but for what the present layer has put there.
    fn remove_earlier(&self, path: &Path) -> Result<()> {
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop() {
            if !self.fresh.contains(&path) {
                remove(&path)?;
            } else if is_real_folder(&path) {
                for child in fs::read_dir(&path)? {
                    pending.push(child?.path());
                }
            }
        }
        Ok(())
    }
}

fn within_root(path: &Path) -> Result<&Path> {
    ensure!(!path.components().any(|part| part == Component::ParentDir), "{path:?} has `..`");
    Ok(path)
}

/// Fails once it has given as many bytes as `allowance` holds.
struct Limited<'a> {
    inner: Box<dyn Read>,
    allowance: &'a Cell<u64>,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a header is larger than 1 MiB"))?);
        Ok(count)
    }
}

/// The library reads one frame, and a layer may have many, some of them only to be skipped.
struct Zstd {
    source: BufReader<File>,
    frame: FrameDecoder,
}

impl Read for Zstd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.source, one_block).map_err(io::Error::other)?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                match self.frame.reset(&mut self.source) {
                    Err(FrameDecoderError::ReadFrameHeaderError(
                        ReadFrameHeaderError::SkipFrame { length, .. },
                    )) => self.source.seek_relative(length.into())?,
                    other => other.map_err(io::Error::other)?,
                }
            }
        }
        self.frame.read(buffer)
    }
}
