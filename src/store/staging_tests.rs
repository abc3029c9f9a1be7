use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::{Snapshot, Snapshots, Sources, Staging, State};
use crate::values::{Contents, RepoName};

/// A state directory, and a plain folder that is the source of one repository.
struct Disk(tempfile::TempDir);

const PLAIN: &Contents = &Contents { history: false, lfs: false, submodules: Vec::new() };

fn repo() -> RepoName {
    "a/b".parse().unwrap()
}

impl Disk {
    fn new() -> Self {
        let disk = Self(tempfile::tempdir().unwrap());
        fs::create_dir(disk.path("source")).unwrap();
        disk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Two of these share nothing but the disk, like two processes.
    fn process(&self) -> Staging {
        let state = State::open(Some(&self.path("state"))).unwrap();
        let sources = Sources::new([(repo(), self.path("source").display().to_string())], None);
        Staging::new(sources, Snapshots::new(&state, None).unwrap())
    }

    /// Adds a file to the source, and stages that.
    fn stage(&self, file: &str) -> Snapshot {
        fs::write(self.path("source").join(file), "text").unwrap();
        let staging = self.process();
        staging.at(&repo(), PLAIN, &staging.refresh(&repo(), PLAIN).unwrap()).unwrap()
    }
}

#[test]
fn a_damaged_snapshot_is_staged_again_or_refused() {
    let disk = Disk::new();
    let snapshot = disk.stage("file");
    let file = snapshot.tree.join("file");
    fs::write(&file, "").unwrap();
    assert_eq!(disk.process().verified(&snapshot).unwrap().digest, snapshot.digest);
    assert_eq!(fs::read_to_string(&file).unwrap(), "text");

    fs::remove_dir_all(disk.path("source")).unwrap();
    assert!(disk.process().verified(&snapshot).is_ok());
    fs::remove_file(&file).unwrap();
    assert!(disk.process().verified(&snapshot).is_err());
}

#[test]
fn the_last_intact_snapshot_is_found_without_its_source() {
    let disk = Disk::new();
    assert_eq!(disk.process().last_staged(&repo(), PLAIN), None);
    disk.stage("first");
    let second = disk.stage("second");
    fs::remove_dir_all(disk.path("source")).unwrap();
    let staging = disk.process();
    assert!(staging.refresh(&repo(), PLAIN).is_err());
    assert_eq!(staging.last_staged(&repo(), &Contents { lfs: true, ..PLAIN.clone() }), None);
    assert_eq!(staging.last_staged(&repo(), PLAIN).unwrap(), second.commit);
    assert_eq!(staging.newest(&repo()).unwrap(), second.commit);
    fs::write(second.tree.join("first"), "").unwrap();
    assert_eq!(disk.process().last_staged(&repo(), PLAIN), None);
}

#[test]
fn a_snapshot_of_release_0_1_0_is_kept_if_it_matches_its_digest() {
    for (content, is_kept) in [("text", true), ("cut", false)] {
        let disk = Disk::new();
        let snapshot = disk.stage("file");
        fs::remove_file(snapshot.tree.with_file_name("seal")).unwrap();
        fs::write(snapshot.tree.with_file_name("digest"), &snapshot.digest).unwrap();
        fs::write(snapshot.tree.join("file"), content).unwrap();
        fs::remove_dir_all(disk.path("source")).unwrap();
        assert_eq!(disk.process().at(&repo(), PLAIN, &snapshot.commit).is_ok(), is_kept);
    }
}

#[test]
fn pruning_leaves_the_newest_the_kept_and_the_held() {
    let disk = Disk::new();
    let [unused, kept, held, newest] = ["1", "2", "3", "4"].map(|file| disk.stage(file));
    let trees = [&unused, &kept, &held, &newest].map(|snapshot| snapshot.tree.clone());
    let keep = HashSet::from([(repo(), kept.commit.clone())]);
    drop((unused, kept, newest));
    let staging = disk.process();
    // One process holds it twice, and lets go of it once.
    let twice = [(); 2].map(|()| staging.at(&repo(), PLAIN, &held.commit).unwrap());
    let [once, still_held] = twice;
    drop((held, once));
    assert_eq!(staging.prune(&keep).unwrap(), 1);
    assert_eq!(trees.each_ref().map(|tree| tree.exists()), [false, true, true, true]);
    drop(still_held);
    assert_eq!(staging.prune(&HashSet::new()).unwrap(), 2);
    assert_eq!(trees.map(|tree| tree.exists()), [false, false, false, true]);
}

#[test]
fn the_newest_snapshot_of_a_repository_that_is_no_longer_served_goes_after_a_day() {
    let disk = Disk::new();
    let tree = disk.stage("file").tree;
    let (staging, link) = (disk.process(), disk.path("state/snapshots/a/b/.newest"));
    let age = || {
        let (long_ago, flags) = (TimeSpec::new(1, 0), UtimensatFlags::NoFollowSymlink);
        utimensat(AT_FDCWD, &link, &long_ago, &long_ago, flags).unwrap();
    };
    age();
    staging.refresh(&repo(), PLAIN).unwrap();
    staging.retain(|_| false);
    assert_eq!(staging.prune(&HashSet::new()).unwrap(), 0, "the refresh is recent");
    staging.refresh(&repo(), PLAIN).unwrap();
    age();
    assert_eq!(staging.prune(&HashSet::new()).unwrap(), 0, "it is held");
    staging.retain(|_| false);
    assert_eq!(staging.prune(&HashSet::new()).unwrap(), 1);
    assert!(!tree.exists());
}

#[test]
fn pruning_removes_what_damage_and_kills_left_and_nothing_of_others() {
    let disk = Disk::new();
    let (snapshot, folder) = (disk.stage("file"), disk.path("state/snapshots/a/b"));
    fs::write(snapshot.tree.join("file"), "").unwrap();
    disk.process().verified(&snapshot).unwrap();
    for name in [".unfinished/tree", ".trash-1/tree", "photos"] {
        fs::create_dir_all(folder.join(name)).unwrap();
    }
    let pruned = || {
        disk.process().prune(&HashSet::new()).unwrap();
        let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> =
            names.map(|name| format!("{:.7}", name.to_str().unwrap())).collect();
        names.sort();
        names
    };
    assert_eq!(pruned(), [".damage", ".lock", ".newest", "folder-", "photos"]);
    drop(snapshot);
    assert_eq!(pruned(), [".lock", ".newest", "folder-", "photos"]);
}
