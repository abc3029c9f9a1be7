//! Finds which repository each submodule is.
//!
//! Whoever can commit can write `.gitmodules`, so its URLs are never contacted. A URL only
//! gives an `owner/name`, which must be on the workflow's list and is fetched from its own source.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::Objects;
use crate::values::RepoName;
use crate::{git, github};

/// The repository at each path of `parent`. Empty if `.gitmodules` is missing or unreadable.
pub fn names(objects: &Objects, parent: &RepoName) -> HashMap<PathBuf, RepoName> {
    let blob = format!("{}:.gitmodules", objects.commit);
    let listing =
        objects.scratch.run(&["config", "-z", "--no-includes", "--blob", &blob, "-l"], b"");
    let listing = listing.inspect_err(|error| tracing::debug!("{error:#}")).unwrap_or_default();
    // Each record is `submodule.NAME.KEY`, a newline and the value.
    let settings: HashMap<&[u8], &[u8]> = git::records(&listing)
        .filter_map(|record| {
            let mut parts = record.strip_prefix(b"submodule.")?.splitn(2, |&byte| byte == b'\n');
            parts.next().zip(parts.next())
        })
        .collect();
    let submodule = |(key, path): (&&[u8], &&[u8])| {
        let url = settings.get(&*[key.strip_suffix(b".path")?, b".url"].concat())?;
        Some((OsStr::from_bytes(path).into(), name(std::str::from_utf8(url).ok()?, parent)?))
    };
    settings.iter().filter_map(submodule).collect()
}

/// A URL that starts with `../` is relative to the parent's own.
fn name(url: &str, parent: &RepoName) -> Option<RepoName> {
    let (owner, _) = parent.as_str().split_once('/')?;
    match url.strip_prefix("../") {
        Some(rest) => github::repo_at(&format!("{owner}/{rest}")),
        None => github::repo_at(url),
    }
}

#[test]
fn every_spelling_of_a_url_names_its_repository() {
    let name = |url| name(url, &"acme/app".parse().unwrap()).map(|name| name.to_string());
    for url in [
        "https://git.example/acme/lib",
        "https://git.example/Acme/Lib.git/",
        "git@git.example:acme/lib.git",
        "ssh://git@git.example:22/acme/lib.git",
        "../lib.git",
        "../../acme/lib",
    ] {
        assert_eq!(name(url).as_deref(), Some("acme/lib"), "{url}");
    }
    assert_eq!(["lib", "./lib", "../../lib", ""].map(name), [None, None, None, None]);
}
