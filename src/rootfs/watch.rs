//! Has the kernel report changes to a root, while an enclave waits in it for a call.
//!
//! Comparing a root with its seal takes half as long as Python's start. With a watch, that is done
//! beforehand, and the call only has to see that nothing has been reported since.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use anyhow::Result;
use libc::{IN_ATTRIB, IN_CLOSE_WRITE, IN_CREATE, IN_DELETE, IN_MODIFY, IN_MOVE, IN_MOVE_SELF};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use walkdir::WalkDir;

use crate::shim::{add_watch, inotify};

/// Reading is left out, so an enclave causes no report.
const CHANGES: u32 =
    IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF;

pub struct Watch(OwnedFd);

impl Watch {
    pub fn start(root: &Path) -> Result<Self> {
        let reports = inotify()?;
        for folder in WalkDir::new(root).into_iter().filter_entry(|it| it.file_type().is_dir()) {
            add_watch(reports.as_fd(), File::open(folder?.path())?.as_fd(), CHANGES)?;
        }
        Ok(Self(reports))
    }

    pub fn is_quiet(&self) -> bool {
        poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(0)
    }
}

#[test]
fn every_change_is_reported_and_no_read() {
    let is_quiet_after = |action: &str| {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("root");
        std::fs::create_dir_all(root.join("d")).unwrap();
        std::fs::write(root.join("d/a"), "one").unwrap();
        let watch = Watch::start(&root).unwrap();
        let ran = std::process::Command::new("sh").args(["-ec", action]).current_dir(root).status();
        assert!(ran.unwrap().success());
        watch.is_quiet()
    };
    assert!(is_quiet_after("grep -r one . >/dev/null"));
    for change in [": >d/a", "rm d/a", "mv d/a ..", "mkdir d/b", "chmod 600 d/a", "mv ../root ../x"]
    {
        assert!(!is_quiet_after(change), "{change}");
    }
}
