//! A *seal* is a small file that records a finished tree, so that damage can be noticed later.
//!
//! Guarantees that [`is_intact`] is false once any file, link or folder of the tree has been cut,
//! written to, added, removed or given other permissions, or the seal itself has been damaged.
//! It reads no contents. It relies on the kernel, which sets a file's change time at every write
//! and lets no program choose it. So it cannot see a disk that returns wrong bytes, and it takes
//! a tree that was copied elsewhere for a damaged one.

use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// A seal is one line: this version, the tree's digest, the hash of its metadata, and a checksum.
const VERSION: &str = "pinhole-seal-1";

/// Records `tree` as it is now in the file `seal`, which lies outside it. `digest` is the digest
/// of its contents, one word. The tree's top folder may be renamed afterwards.
pub fn write(tree: &Path, seal: &Path, digest: &str) -> Result<()> {
    let written = metadata_hash(tree).and_then(|hash| fs::write(seal, line(digest, &hash)));
    written.with_context(|| format!("cannot seal {}", tree.display()))
}

/// The digest that `seal` records, unless it is missing or damaged. The tree is not looked at.
pub fn digest(seal: &Path) -> Option<String> {
    read(seal).map(|(digest, _)| digest)
}

/// Whether `tree` is still as it was when `seal` was written. Costs one `stat` for each entry.
pub fn is_intact(tree: &Path, seal: &Path) -> bool {
    read(seal).is_some_and(|(_, sealed)| metadata_hash(tree).is_ok_and(|now| now == sealed))
}

fn line(digest: &str, metadata: &str) -> String {
    let fields = format!("{VERSION} {digest} {metadata}");
    format!("{fields} {}\n", super::tree::name_for(fields.as_bytes()))
}

/// The digest and the hash of the metadata.
fn read(seal: &Path) -> Option<(String, String)> {
    let text = fs::read_to_string(seal).ok()?;
    let mut fields = text.split(' ').skip(1);
    let (digest, metadata) = (fields.next()?, fields.next()?);
    (text == line(digest, metadata)).then(|| (digest.to_owned(), metadata.to_owned()))
}

fn metadata_hash(tree: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    hasher.update(tree.symlink_metadata()?.mode().to_le_bytes());
    let mut folders = vec![tree.to_owned()];
    while let Some(folder) = folders.pop() {
        let mut entries: Vec<DirEntry> = fs::read_dir(folder)?.collect::<io::Result<_>>()?;
        entries.sort_by_cached_key(DirEntry::file_name);
        hasher.update((entries.len() as u64).to_le_bytes());
        for entry in entries {
            // Unlike a walk by paths, this asks relative to the open folder, which is faster.
            let status = entry.metadata()?;
            hasher.update(entry.file_name().as_bytes());
            hasher.update([0]);
            hasher.update(status.mode().to_le_bytes());
            if status.is_dir() {
                folders.push(entry.path());
            } else {
                hasher.update(status.size().to_le_bytes());
                hasher.update(status.ctime().to_le_bytes());
                hasher.update(status.ctime_nsec().to_le_bytes());
            }
        }
    }
    Ok(hex::encode(hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Whether a sealed tree is intact after the shell has run `change` in it.
    fn survives(change: &str) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let (tree, seal) = (folder.path().join("tree"), folder.path().join("seal"));
        let shell = |script: &str| {
            let status = Command::new("sh").args(["-ec", script]).current_dir(&tree).status();
            assert!(status.unwrap().success(), "{script}");
        };
        fs::create_dir(&tree).unwrap();
        // The pause outlasts one tick of the clock that stamps files.
        shell("mkdir d empty; echo one >d/a; touch -d @1 d/a; ln -s d/a link; sleep 0.02");
        write(&tree, &seal, "sha256:00").unwrap();
        assert_eq!(digest(&seal).unwrap(), "sha256:00");
        shell(change);
        is_intact(&tree, &seal)
    }

    #[test]
    fn reading_and_renaming_the_top_are_no_damage() {
        assert!(survives("cat link >/dev/null; mv ../tree ../moved; mv ../moved ../tree"));
    }

    #[test]
    fn every_kind_of_damage_is_noticed() {
        for change in [
            ": >d/a",
            "echo two >d/a; touch -d @1 d/a",
            "rm d/a",
            "mv d/a empty/a",
            "touch d/b",
            "rmdir empty",
            "chmod 600 d/a",
            "chmod 700 d",
            "chmod 500 .; chmod 711 .",
            "ln -sf d/b link",
            "rm ../seal",
            ": >../seal",
            "sed -i s/sha256:00/sha256:01/ ../seal",
        ] {
            assert!(!survives(change), "{change}");
        }
    }
}
