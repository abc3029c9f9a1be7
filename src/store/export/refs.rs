//! Finds the commit that a branch, a tag or an ID names. No object is fetched.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::git;
use crate::store::Sources;

pub fn local(git_dir: &Path, reference: &str) -> Result<String> {
    let mut git = git::as_operator(git_dir);
    git.args(["rev-parse", "--verify", &format!("{reference}^{{commit}}")]);
    let printed =
        git::run(&mut git, b"").with_context(|| format!("{reference} names no commit"))?;
    let id = String::from_utf8(printed)?.trim().to_owned();
    ensure!(is_object_id(&id), "{reference} names no single commit");
    Ok(id)
}

pub fn remote(sources: &Sources, url: &str, reference: &str) -> Result<String> {
    if is_object_id(reference) {
        return Ok(reference.to_ascii_lowercase());
    }
    let mut git = sources.git_for(url, git::NO_REPOSITORY)?;
    git.args(["ls-remote", "--", url, reference, &format!("{reference}^{{}}")]);
    let listing = git::run(&mut git, b"").context(
        "no access; check the name, GH_TOKEN and GITHUB_SERVER_URL, or name a copy with --source",
    )?;
    let listing = String::from_utf8_lossy(&listing);
    let refs: Vec<_> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
    // git's own order of preference, with each tag's commit before the tag.
    let mut wanted = ["", "refs/", "refs/tags/", "refs/heads/"]
        .into_iter()
        .flat_map(|prefix| [format!("{prefix}{reference}^{{}}"), format!("{prefix}{reference}")]);
    let found = wanted.find_map(|name| refs.iter().find(|(id, r)| *r == name && is_object_id(id)));
    let missing = || format!("{reference} is no branch, tag or full commit ID of {url}");
    Ok(found.with_context(missing)?.0.to_owned())
}

fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
