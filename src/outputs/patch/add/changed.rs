//! Copies a changed file into the mirror, with regard for git's filters and Git LFS.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ring::digest::SHA256;

use super::Adding;
use crate::outputs::patch::entry;
use crate::outputs::patch::folder::{Kind, Status, shown};
use crate::outputs::patch::workspace::Workspace;

/// GitHub rejects a push with a larger file.
const MAX_FILE_BYTES: u64 = 100 << 20;
/// By the specification of Git LFS, a pointer is shorter than this.
const MAX_POINTER_BYTES: u64 = 1024;
const LFS_VERSION: &str = "version https://git-lfs.github.com/spec/v1\n";

impl Adding<'_> {
    /// No filter runs, so a file that needs one is carried only if the result is known.
    pub(super) fn copy(&mut self, path: &Path, status: &Status, filter: &str) -> Result<()> {
        let (Workspace { root, settings, start, .. }, base) = (self.workspace, self.base);
        let is_filtered =
            status.kind != Kind::Link && (filter == "lfs" || settings.filters.contains(filter));
        if is_filtered && let Some(entry) = self.as_at_start(path, &self.added.files[path]) {
            self.keep(path, entry);
            return Ok(());
        }
        if is_filtered && filter == "lfs" && !self.is_pointer(path, status)? {
            let hash = entry::hash(&SHA256, root.file(path, status.size)?)?;
            let pointer = format!("{LFS_VERSION}oid sha256:{hash}\nsize {}\n", status.size);
            ensure!(
                base.ids.contains(&entry::blob_id(pointer.as_bytes())?),
                "{} has new content for Git LFS, which Pinhole cannot upload; undo that",
                shown(path)
            );
            return self.mirror.write(path, status.kind, pointer.as_bytes());
        }
        if is_filtered && filter != "lfs" {
            // Before the agent starts, the difference is taken to be the filter's own work.
            let committed = base.tree.get(path).filter(|_| start.is_none());
            let refusal =
                format!("{} needs the git filter {filter:?}, and Pinhole runs none", shown(path));
            self.keep(path, committed.context(refusal + "; undo that change")?);
            return Ok(());
        }
        ensure!(
            status.size <= MAX_FILE_BYTES,
            "{} is too large for GitHub, which takes 100 MiB; add it to .gitignore",
            shown(path)
        );
        self.mirror.copy(root, path, status)
    }

    /// Git LFS leaves a pointer as it is, and an empty file too.
    fn is_pointer(&self, path: &Path, status: &Status) -> Result<bool> {
        if status.size >= MAX_POINTER_BYTES {
            return Ok(false);
        }
        let content = self.workspace.root.read(path, status.size)?;
        Ok(content.is_empty() || content.starts_with(LFS_VERSION.as_bytes()))
    }
}
