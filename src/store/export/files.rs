//! Writes the committed files, links and folders of one commit, byte for byte.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};

use super::Objects;
use crate::store::tree::{self, Digest, Mode};
use crate::values::RepoName;
use crate::{git, progress};

const MAX_LINK_BYTES: u64 = 4096;
/// Room for about two million files. A few kB of nested trees can stand for billions.
const MAX_LISTING_BYTES: usize = 256 << 20;

pub struct Written {
    pub digest: String,
    /// The path of each submodule, where there is now an empty folder, and its commit.
    pub submodules: Vec<(PathBuf, String)>,
}

/// git's list of every file, link, folder and submodule of the commit.
pub fn list(objects: &Objects) -> Result<Vec<u8>> {
    let mut git = objects.scratch.command();
    git.args(["ls-tree", "-r", "-t", "-z", "--full-tree", &objects.commit]);
    let listing = git::stream(&mut git, MAX_LISTING_BYTES, |_| Ok(()))?;
    ensure!(
        listing.len() <= MAX_LISTING_BYTES,
        "the commit has too many files: their list takes over {} MiB",
        MAX_LISTING_BYTES >> 20
    );
    Ok(listing)
}

/// Writes what [`list`] found into the empty folder `root`.
pub fn write(objects: &Objects, listing: &[u8], root: &Path, repo: &RepoName) -> Result<Written> {
    let (mut blobs, mut submodules) = (Vec::new(), Vec::new());
    let mut folders = HashSet::from([Path::new("")]);
    // Every folder is made first and every name only once, so nothing is written through a link.
    for record in git::records(listing) {
        let (mode, id, path) = parse(record).context("git listed the tree in an unknown form")?;
        let is_plain =
            path.components().all(|part| matches!(part, Component::Normal(name) if name != ".git"));
        let has_parent = path.parent().is_some_and(|parent| folders.contains(parent));
        ensure!(
            is_plain && has_parent,
            "the commit holds a path that git itself would not check out"
        );
        match mode {
            "100644" => blobs.push((Mode::File, id, path)),
            "100755" => blobs.push((Mode::Executable, id, path)),
            "120000" => blobs.push((Mode::Link, id, path)),
            "040000" if folders.insert(path) => tree::make_folder(&root.join(path))?,
            "160000" => {
                submodules.push((path.to_owned(), id.to_owned()));
                tree::make_folder(&root.join(path))?;
            }
            _ => bail!("the commit holds a repeated folder or an unknown mode"),
        }
    }

    let mut reader = objects.scratch.command();
    reader.args(["cat-file", "--batch", "--buffer"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut reader = reader.stderr(Stdio::null()).spawn()?;
    let (mut requests, replies) =
        reader.stdin.take().zip(reader.stdout.take()).context("no pipes to git")?;
    let ids: String = blobs.iter().flat_map(|(_, id, _)| [id, "\n"]).collect();
    let digest = std::thread::scope(|scope| {
        scope.spawn(move || requests.write_all(ids.as_bytes()));
        write_blobs(BufReader::with_capacity(1 << 16, replies), &blobs, root, repo)
    });
    reader.wait()?;
    Ok(Written { digest: digest?, submodules })
}

/// Splits `MODE TYPE ID\tPATH`.
fn parse(record: &[u8]) -> Option<(&str, &str, &Path)> {
    let (head, path) = record.split_at(record.iter().position(|&byte| byte == b'\t')?);
    let mut words = std::str::from_utf8(head).ok()?.split(' ');
    Some((words.next()?, words.nth(1)?, Path::new(OsStr::from_bytes(&path[1..]))))
}

/// Each of git's `replies` is a line `ID blob SIZE`, the content, and a newline.
fn write_blobs(
    mut replies: impl BufRead,
    blobs: &[(Mode, &str, &Path)],
    root: &Path,
    repo: &RepoName,
) -> Result<String> {
    let mut digest = Digest::default();
    let bar = progress::bar(format!("Staging {repo}"), blobs.len());
    for &(mode, id, path) in blobs {
        let mut header = String::new();
        replies.read_line(&mut header)?;
        let size = header.trim_end().rsplit_once(" blob ").and_then(|(_, size)| size.parse().ok());
        let mut content =
            replies.by_ref().take(size.with_context(|| format!("git cannot read object {id}"))?);
        if mode == Mode::Link {
            let mut target = Vec::new();
            digest.add(path, mode, content.by_ref().take(MAX_LINK_BYTES), &mut target)?;
            std::os::unix::fs::symlink(OsStr::from_bytes(&target), root.join(path))?;
        } else {
            let file = tree::make_file(&root.join(path), mode == Mode::Executable)?;
            digest.add(path, mode, &mut content, file)?;
        }
        let complete =
            content.limit() == 0 && io::copy(&mut replies.by_ref().take(1), &mut io::sink())? == 1;
        ensure!(complete, "git stopped in the middle of object {id}");
        bar.inc(1);
    }
    Ok(digest.finish())
}
