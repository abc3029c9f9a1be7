//! The pool, over a root of a few files.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::pool::Class::{Metered, Unmetered};
use super::*;
use crate::store::State;
use crate::values::Tools;

struct Scene {
    state: State,
    folder: tempfile::TempDir,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("base")).unwrap();
        fs::write(folder.path().join("base/file"), "whole").unwrap();
        fs::hard_link(folder.path().join("base/file"), folder.path().join("base/twin")).unwrap();
        Self { state: State::open(Some(&folder.path().join("state"))).unwrap(), folder }
    }

    fn open_with(&self, with: &[&str], tools: Tools) -> anyhow::Result<Pool> {
        let with = with.iter().map(PathBuf::from).collect();
        let recipe = Recipe { with, rootfs: Some(self.folder.path().join("base")) };
        Pool::open(&self.state, &recipe, None, &tools)
    }

    fn open(&self) -> Pool {
        self.open_with(&[], Tools::default()).unwrap()
    }
}

fn roots(pool: &Path) -> String {
    let paths = fs::read_dir(pool).unwrap().map(|entry| entry.unwrap().path());
    let folders = paths.filter(|path| path.is_dir());
    let mut names: Vec<_> = folders.map(|p| p.file_name().unwrap().display().to_string()).collect();
    names.sort();
    names.join(" ")
}

fn make_old(lock: PathBuf) {
    let month_ago = SystemTime::now() - Duration::from_secs(30 * 24 * 60 * 60);
    File::open(lock).unwrap().set_modified(month_ago).unwrap();
}

/// A process that another test has just forked holds this one's locks until it starts its program.
fn eventually(mut is_done: impl FnMut() -> bool) {
    let pause = |_: &i32| std::thread::sleep(Duration::from_millis(10));
    assert!((0..6000).inspect(pause).any(|_| is_done()));
}

#[test]
fn leases_share_no_file_and_names_of_one_file_stay_one_file() {
    let scene = Scene::new();
    let pool = scene.open();
    let leases = [Metered, Metered, Unmetered].map(|class| pool.lease(class).unwrap());
    let inode = |root: &Path, name| root.join(name).metadata().unwrap().ino();
    let mut inodes = std::collections::HashSet::from([inode(&pool.original(), "file")]);
    for lease in &leases {
        assert!(inodes.insert(inode(&lease.root, "file")));
        assert_eq!(inode(&lease.root, "file"), inode(&lease.root, "twin"));
        assert_eq!(lease.digest, pool.digest().unwrap());
    }
}

#[test]
fn a_damaged_copy_is_made_again_even_if_its_original_is_damaged_too() {
    let damages: [fn(&Path); 5] = [
        |root| fs::write(root.join("file"), "who").unwrap(),
        |root| fs::remove_file(root.join("twin")).unwrap(),
        |root| fs::write(root.join("extra"), "").unwrap(),
        |root| fs::remove_dir_all(root).unwrap(),
        |root| fs::write(root.with_extension("seal"), "").unwrap(),
    ];
    for damage in damages {
        let scene = Scene::new();
        let pool = scene.open();
        let digest = pool.digest().unwrap();
        pool.stock(Metered, 0).unwrap();
        damage(&pool.path().join("metered-0"));
        damage(&pool.original());
        let lease = pool.lease(Metered).unwrap();
        for root in [&lease.root, &pool.original()] {
            assert_eq!(crate::store::tree::Digest::of(root).unwrap(), digest);
        }
        assert_eq!(roots(pool.path()), "metered-0 original");
    }
}

#[test]
fn copies_that_have_long_been_idle_go_at_the_next_call() {
    let scene = Scene::new();
    let pool = scene.open();
    pool.stock(Metered, 4).unwrap();
    let _enclave = occupy(&pool.path().join("metered-3")).unwrap();
    (0..=3).for_each(|index| make_old(pool.path().join(format!("metered-{index}.lease"))));
    eventually(|| {
        pool.stock(Metered, 1).unwrap();
        roots(pool.path()) == "metered-0 metered-1 metered-3 metered-4 original"
    });
}

#[test]
fn only_what_no_process_uses_is_removed() {
    let scene = Scene::new();
    let pool = scene.open();
    let path = pool.path().to_owned();
    let mut leases: Vec<_> = (0..4).map(|_| pool.lease(Unmetered).unwrap()).collect();
    let last = leases.pop();
    drop(leases);
    for leftover in [".unfinished", ".damaged-original-1f"] {
        fs::create_dir(path.join(leftover)).unwrap();
    }
    let remove = || remove_unused(&scene.state).unwrap();
    eventually(|| {
        remove();
        roots(&path) == "original unmetered-0 unmetered-1 unmetered-3"
    });
    drop(pool);
    remove();
    assert!(path.join("unmetered-3/file").exists());
    drop(last);
    eventually(|| {
        remove();
        !path.exists()
    });
    assert!(scene.open().lease(Unmetered).unwrap().root.join("file").exists());
}

#[test]
fn a_changed_base_gets_a_new_pool_and_a_forgotten_one_goes() {
    let scene = Scene::new();
    let old = scene.open().path().to_owned();
    make_old(old.with_extension("lock"));
    let mut content = String::from("changed");
    eventually(|| {
        content.push('!');
        fs::write(scene.folder.path().join("base/file"), &content).unwrap();
        assert_eq!(fs::read_to_string(scene.open().original().join("file")).unwrap(), content);
        !old.exists()
    });
}

#[test]
fn what_cannot_be_served_is_refused_with_its_cause() {
    let scene = Scene::new();
    let refusal = |with, tools| format!("{:#}", scene.open_with(with, tools).err().unwrap());
    let program = |name: &str| Tools { programs: vec![name.into()], ..Tools::default() };
    assert!(refusal(&[], program("no-such-program")).contains("not on PATH"));
    assert!(refusal(&[], program("/bin/sh")).contains("takes names"));
    for requirement in ["--index-url=x", "./folder", "a @ file:///a", "git+ssh://a.example/a", ""] {
        let tools = Tools { packages: vec![requirement.into()], ..Tools::default() };
        assert!(refusal(&[], tools).contains("takes requirements"), "{requirement}");
    }
    assert!(refusal(&["/dev/null"], Tools::default()).contains("has a /dev of its own"));
    assert!(refusal(&["/etc/../dev/null"], Tools::default()).contains("has a /dev of its own"));
    std::os::unix::fs::symlink("/tmp", scene.folder.path().join("base/etc")).unwrap();
    assert!(refusal(&["/etc/passwd"], Tools::default()).contains("has a /tmp of its own"));
}
