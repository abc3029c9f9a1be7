//! Lets git work in a linked worktree, whose repository lies outside the workspace.
//!
//! Guarantees that the agent can write objects and references there, but cannot change the
//! configuration or hooks that all worktrees share, nor another worktree. An earlier agent may have
//! rewritten the workspace's `.git`, so a repository is shown only if it names the workspace as its
//! worktree.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git_config;
use super::inspect::{self, Hidden};
use crate::bundle::{HOME, HostView};
use crate::input;

const WRITABLE: [&str; 5] = ["objects", "refs", "logs", "reftable", "lfs"];
const READ_ONLY: [&str; 5] = ["hooks", "info", "packed-refs", "shallow", "worktrees"];
/// The agent gets copies of these, which end with the run.
const COPIED: [&str; 2] = ["HEAD", "config"];
/// In the worktree's own folder, these say which repository and which workspace it belongs to.
const POINTERS: [&str; 2] = ["commondir", "gitdir"];
/// git would write `packed-refs` or `shallow` to the private folder, and lose it with the run: after
/// `git gc`, every branch would be gone. It writes neither while these files exist.
const LOCKS: [&str; 2] = ["packed-refs.new", "shallow.lock"];
/// Tidying up would rewrite `packed-refs`.
const NO_TIDYING: &str = "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";
const MAX_BYTES: usize = 1 << 20;

/// Adds the workspace's repository to the view, or warns that git will not work.
pub fn expose(view: &mut HostView, hidden: &Hidden) {
    let mut wider = view.clone();
    let added = add(&mut wider, hidden);
    match added.and_then(|()| inspect::inspect_addition(&wider, view, &[], hidden)) {
        Ok(()) => {
            for repository in &wider.private_folders {
                let repository = repository.display();
                tracing::info!(
                    "the agent can read and change the objects, branches and stashes in {repository}"
                );
            }
            *view = wider;
        }
        Err(error) => tracing::warn!("git will not work in the agent's worktree: {error:#}"),
    }
}

fn add(view: &mut HostView, hidden: &Hidden) -> Result<()> {
    let pointer = view.workspace.join(".git");
    if !pointer.is_file() {
        let top = view.workspace.ancestors().find(|folder| folder.join(".git").exists());
        let top = top.filter(|top| !view.shows(top));
        return top.map_or(Ok(()), |top| anyhow::bail!("start at its top, {}", top.display()));
    }
    let own = follow(&pointer, "gitdir: ")?;
    if own.starts_with(&view.workspace) {
        return Ok(());
    }
    let names_workspace = follow(&own.join("gitdir"), "").is_ok_and(|named| named == pointer);
    let common = own.parent().filter(|all| all.ends_with("worktrees") && names_workspace);
    let common = common.and_then(Path::parent).with_context(|| {
        format!(
            "{} does not name it as a linked worktree; run `git worktree repair`, or for a \
             submodule, start in the repository above",
            own.display()
        )
    })?;

    if view.shows(common) {
        tracing::info!("the agent cannot commit, since {} is shown read-only", common.display());
        return Ok(());
    }

    // git takes its locks in this folder, so it has to be writable. It is a private one, with the
    // repository's parts mounted in it.
    view.private_folders.push(common.to_owned());
    fs::create_dir_all(common.join("logs"))?;
    let writable = WRITABLE.map(|name| common.join(name)).into_iter().chain([own.clone()]);
    let read_only = READ_ONLY.map(|name| common.join(name)).into_iter();
    let read_only = read_only.chain(POINTERS.map(|name| own.join(name)));
    let parts = writable.map(|path| (path, true)).chain(read_only.map(|path| (path, false)));
    view.mounts.extend(parts.filter(|(path, _)| path.exists() && !path.is_symlink()));
    view.made_up.extend(LOCKS.map(|name| (common.join(name), String::new())));
    for path in COPIED.map(|name| common.join(name)) {
        ensure!(!path.is_symlink(), "{} is a link", path.display());
        git_config::check_unseen(&path, view, hidden)?;
        view.files.insert(path.clone(), input::prose(&path, MAX_BYTES)?);
    }
    view.files.entry(Path::new(HOME).join(".gitconfig")).or_default().push_str(NO_TIDYING);
    Ok(())
}

/// The real path that one of git's pointer files names.
fn follow(file: &Path, prefix: &str) -> Result<PathBuf> {
    ensure!(file.is_file(), "{} is missing", file.display());
    let text = input::prose(file, MAX_BYTES)?;
    let named = text.strip_prefix(prefix).map(|path| path.trim_end_matches(['\r', '\n']));
    let named = named.and_then(|path| file.parent()?.join(path).canonicalize().ok());
    named.with_context(|| format!("{} leads nowhere; run `git worktree repair`", file.display()))
}
