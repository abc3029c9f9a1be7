//! The primary agent's line in `/etc/passwd`.
//!
//! Java and OpenSSH take the home directory from there, and not from `HOME`. And a user who comes
//! from a directory service, which the container cannot reach, would have no name at all.

use nix::unistd::{User, getegid, geteuid};

use crate::bundle::{HOME, HostView};

pub fn describe(view: &mut HostView) {
    let (uid, gid) = (geteuid(), getegid());
    let name = User::from_uid(uid).ok().flatten().map_or("agent".into(), |user| user.name);
    let mut lines = format!("{name}:x:{uid}:{gid}::{HOME}:/bin/sh\n");
    let real = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let uid = uid.to_string();
    lines.extend(real.split_inclusive('\n').filter(|line| line.split(':').nth(2) != Some(&uid)));
    view.stand_in("/etc/passwd".into(), lines);
}
