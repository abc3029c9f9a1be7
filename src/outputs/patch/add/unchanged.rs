//! Decides whether a file has changed, as git would in the workspace itself.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Adding, Seen};
use crate::outputs::patch::entry::{EMPTY_BLOB, Entry, FOLDER};
use crate::outputs::patch::folder::{Status, shown};
use crate::outputs::patch::workspace::Workspace;

impl<'a> Adding<'a> {
    pub(super) fn keep_if_unchanged(&mut self, path: &Path, status: &Status) -> Result<bool> {
        let (Workspace { root, start, began, .. }, base) = (self.workspace, self.base);
        let before = start.as_ref().and_then(|start| start.added.files.get(path));
        // Some file systems keep times to two seconds, so a recent file can change and keep its status.
        let raw = match before.filter(|it| it.status == *status && status.changed.0 + 2 < *began) {
            Some(before) => before.raw.clone(),
            None => Entry::of_file(root, path, status)?,
        };
        let (committed, staged) = (base.tree.get(path), self.index.get(path));
        let is_stored_as_is = committed == Some(&raw);
        // git reads a file again only if its time or size is not the one in the index.
        let is_fresh = staged.is_some_and(|it| it.seen == (status.modified, status.size));
        let is_untouched =
            is_fresh || before.is_some_and(|it| it.status.modified == status.modified);
        let is_overlooked = match start {
            None => staged.is_some_and(|it| it.is_skipped) && !is_fresh,
            Some(_) => before.is_some_and(|it| it.is_overlooked),
        } && !is_stored_as_is;
        ensure!(
            !is_overlooked || before.is_none_or(|it| it.raw == raw),
            "{} had local changes that git is told to overlook, which would be published with \
             yours; undo your change",
            shown(path)
        );
        let staged = staged.map(|it| it.entry.clone());
        let seen = Seen { status: *status, raw, staged, is_overlooked };
        let committed_if =
            |holds: bool| committed.filter(|_| holds && committed == seen.staged.as_ref());
        let kept = match (start, self.as_at_start(path, &seen)) {
            _ if is_overlooked && committed.is_some() => committed,
            (None, _) => {
                let has_mode = committed.is_some_and(|it| it.mode == seen.raw.mode);
                committed_if(is_stored_as_is || (is_fresh && has_mode))
            }
            (Some(_), Some(entry)) => is_untouched.then_some(entry),
            (Some(_), None) => committed_if(is_stored_as_is && is_fresh),
        };
        match (kept, &seen.staged) {
            (Some(entry), _) => self.keep(path, entry),
            // git looks at the old content to decide whether `text=auto` converts line endings.
            (None, Some(staged)) if staged.mode != FOLDER => {
                let is_current = is_fresh || before.is_some_and(|it| it.raw == seen.raw);
                let is_renormalized = is_current && staged.id != seen.raw.id;
                let old = committed.filter(|it| it.is_blob() && !is_renormalized);
                let old =
                    Some(staged).filter(|it| it.is_blob() && base.ids.contains(&it.id)).or(old);
                let id = old.map_or(EMPTY_BLOB, |old| &old.id).to_owned();
                self.entries.extend(Entry { mode: staged.mode, id }.record(path));
            }
            (None, _) => {}
        }
        if is_overlooked && seen.raw.id != EMPTY_BLOB {
            self.added.overlooked.insert(seen.raw.id.clone());
        }
        ensure!(
            kept.is_some()
                || start.as_ref().is_none_or(|it| !it.added.overlooked.contains(&seen.raw.id)),
            "{} is a copy of local changes that git is told to overlook; undo that",
            shown(path)
        );
        self.added.files.insert(path.to_owned(), seen);
        Ok(kept.is_some())
    }

    /// The entry that a file got before the agent started, if its content is still the same.
    pub(super) fn as_at_start(&self, path: &Path, now: &Seen) -> Option<&'a Entry> {
        let start = self.workspace.start.as_ref()?;
        let before = start.added.files.get(path)?;
        start.tree.get(path).filter(|_| before.raw == now.raw && before.staged == now.staged)
    }
}
