//! An image's layers, unpacked into a real folder that has a neighbour to protect.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus};
use tar::{EntryType, Header};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::tree::{Item, Node, Tree};
use crate::rootfs::{Root, Unpacker};

/// No layer touches anything outside the root, or leaves more than plain files, folders and links.
///
/// The first byte says what follows: `T`, `G` or `Z` for one layer as tar, gzip or zstd, or `L` for
/// a listing of several, whose result must also be that of [`Tree`].
pub fn layer(data: &[u8]) {
    match data.split_first() {
        Some((b'T', tar)) => drop(unpack("tar", &[with_checksums(tar)])),
        Some((b'G', gzip)) => drop(unpack("gzip", &[gzip.into()])),
        Some((b'Z', zstd)) => drop(unpack("zstd", &[zstd.into()])),
        Some((b'L', listing)) => compare(&String::from_utf8_lossy(listing)),
        _ => {}
    }
}

/// A line is `KIND PATH TEXT`, and the line `-` starts the next layer.
fn compare(listing: &str) {
    let layers: Vec<Vec<_>> =
        listing.split("\n-\n").map(|layer| layer.lines().filter_map(item).collect()).collect();
    let unpacked = unpack("tar", &Vec::from_iter(layers.iter().map(|items| archive(items))));
    if layers.iter().flatten().any(|item| item.path.split('/').any(|name| name == "..")) {
        assert!(unpacked.is_err());
    }
    match (unpacked, Tree::of(&layers)) {
        // Links can lead deeper than the host's longest path.
        (Err(error), _) if errno_of(&error) == Some(libc::ENAMETOOLONG) => {}
        (unpacked, Some(expected)) => {
            assert_eq!(read(&unpacked.unwrap().path().join("root")), expected)
        }
        (_, None) => {}
    }
}

fn item(line: &str) -> Option<Item<'_>> {
    let mut words = line.splitn(3, ' ');
    let kind = match words.next()? {
        "f" => EntryType::Regular,
        "d" => EntryType::Directory,
        "l" => EntryType::Symlink,
        "h" => EntryType::Link,
        "p" => EntryType::Fifo,
        _ => return None,
    };
    let item = Item { kind, path: words.next()?, text: words.next().unwrap_or_default() };
    (line.len() < 100 && !line.contains('\0')).then_some(item)
}

fn archive(items: &[Item]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &Item { kind, path, text } in items {
        let content = if kind.is_file() { text } else { "" };
        let mut header = Header::new_gnu();
        // The library's own setters refuse `..`.
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_link_name_literal(text).unwrap();
        header.set_entry_type(kind);
        header.set_mode(0o6777);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

/// Mends each block that looks like a header, or no change to one would get past its checksum.
fn with_checksums(tar: &[u8]) -> Vec<u8> {
    let mut tar = tar.to_vec();
    for block in tar.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[148] != 0) {
        let mut header = Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    tar
}

/// Gives the folder that holds `root`.
fn unpack(media_type: &str, layers: &[Vec<u8>]) -> anyhow::Result<TempDir> {
    let scene = tempfile::tempdir().unwrap();
    let [root, outside] = ["root", "outside"].map(|name| scene.path().join(name));
    [&root, &outside].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    fs::write(outside.join("file"), "kept").unwrap();

    let apply = || {
        if cfg!(fuzzing) {
            write_only_in(scene.path());
        }
        let root = Root::at(&root).unwrap();
        let mut unpacker = Unpacker::new(&root);
        layers.iter().try_for_each(|layer| {
            let mut file = tempfile::tempfile_in(&scene).unwrap();
            file.write_all(layer).and_then(|()| file.rewind()).unwrap();
            unpacker.apply(media_type, file)
        })
    };
    let applied = std::thread::scope(|scope| scope.spawn(apply).join().unwrap());

    assert_eq!(scene.path().read_dir().unwrap().count(), 2);
    assert_eq!(read(&outside), [("file".into(), Node::File("kept".into()))].into());
    assert_eq!(outside.join("file").metadata().unwrap().nlink(), 1);
    if let Err(error) = &applied {
        assert!(!matches!(errno_of(error), Some(libc::EACCES | libc::EXDEV)), "{error:#}");
    }
    for entry in WalkDir::new(&root).min_depth(1) {
        let status = entry.unwrap().metadata().unwrap();
        assert!([0o100644, 0o100755, 0o40755, 0o120777].contains(&status.mode()), "{status:?}");
        assert_eq!(status.uid(), nix::unistd::geteuid().as_raw());
    }
    applied.map(|()| scene)
}

/// Keeps this thread from harming the host, should the unpacker ever escape. An attempt then fails
/// with `EACCES` or `EXDEV`. libFuzzer saves a finding from the thread that panicked.
fn write_only_in(scene: &Path) {
    let writes = AccessFs::from_write(ABI::V2);
    let findings = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/artifacts");
    let rules = landlock::path_beneath_rules([scene, &findings], writes);
    let ruleset = Ruleset::default().handle_access(writes).unwrap().create().unwrap();
    let status = ruleset.add_rules(rules).unwrap().restrict_self().unwrap();
    assert_eq!(status.ruleset, RulesetStatus::FullyEnforced, "this target needs Linux 5.19");
}

fn errno_of(error: &anyhow::Error) -> Option<i32> {
    error.downcast_ref::<io::Error>()?.raw_os_error()
}

fn read(folder: &Path) -> BTreeMap<String, Node> {
    let node = |entry: walkdir::Result<walkdir::DirEntry>| {
        let path = entry.unwrap().into_path();
        let node = match fs::read_link(&path) {
            Ok(target) => Node::Link(target.display().to_string()),
            Err(_) if path.is_dir() => Node::Folder,
            Err(_) => Node::File(fs::read_to_string(&path).unwrap()),
        };
        (path.strip_prefix(folder).unwrap().display().to_string(), node)
    };
    WalkDir::new(folder).min_depth(1).into_iter().map(node).collect()
}
