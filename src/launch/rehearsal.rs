//! A rehearsal: the asker's script in a real enclave, over files that the asker made up.
//!
//! All that a rehearsal prints goes back to the asker. So this guarantees that it sees only those
//! files, and never runs in a root file system that has served a metered repository. Relies on the
//! broker to run no metered enclave beside it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{Job, Slot};
use crate::cause::Verdict;
use crate::disclosure::Schema;
use crate::disclosure::json::excerpt;
use crate::shim::Transcript;
use crate::stop::Stop;
use crate::store::{TempFolder, tree};
use crate::workflow::Entry;

const MAX_FILES: usize = 256;
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_PATH_BYTES: usize = 1024;
/// What Linux allows for one part of a path.
const MAX_NAME_BYTES: usize = 255;

/// A request to rehearse that is within every limit.
pub struct Rehearsal {
    schema: Schema,
    pub script: String,
    pub files: BTreeMap<String, String>,
}

pub struct Rehearsed {
    pub verdict: Verdict,
    pub transcript: Transcript,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wire {
    schema: Value,
    script: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
}

impl Rehearsal {
    /// The error says what to change.
    pub fn parse(request: Value, entry: &Entry) -> Result<Self, String> {
        let Wire { schema, script, files } = serde_json::from_value(request).map_err(|error| {
            format!(
                "expected `schema`, `script`, and `files` as path → text: {:.200}",
                error.to_string()
            )
        })?;
        if script.len() > entry.max_task_bytes {
            return Err(format!("the script may be at most {} bytes", entry.max_task_bytes));
        }
        let bytes: usize = files.values().map(String::len).sum();
        if files.len() > MAX_FILES || bytes > MAX_TEXT_BYTES {
            return Err(format!("a rehearsal takes at most {MAX_FILES} files, of 1 MiB together"));
        }
        files.keys().try_for_each(|path| check_path(path, &files))?;
        let schema = Schema::parse(schema).map_err(|error| error.to_string())?;
        Ok(Self { schema, script, files })
    }
}

fn check_path(path: &str, files: &BTreeMap<String, String>) -> Result<(), String> {
    let is_name = |part: &str| !["", ".", ".."].contains(&part) && part.len() <= MAX_NAME_BYTES;
    if path.len() > MAX_PATH_BYTES || path.contains('\0') || !path.split('/').all(is_name) {
        return Err(format!("{} is not a relative path such as src/main.py", excerpt(path)));
    }
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    match folders.find(|folder| files.contains_key(*folder)) {
        Some(folder) => Err(format!("{} is both a file and a folder", excerpt(folder))),
        None => Ok(()),
    }
}

impl Slot {
    pub fn rehearse(&mut self, entry: &Entry, asked: Rehearsal, stop: &Stop) -> Result<Rehearsed> {
        ensure!(!self.metered, "a rehearsal needs an unmetered slot");
        let scratch = TempFolder::for_rehearsal(self.runner.storage())?;
        let folder = scratch.path().join("files");
        write_files(&folder, &asked.files)?;
        let job =
            Job::without_repository(folder, &asked.script, asked.schema, entry.limits.clone());
        self.runner.rehearse(&job, stop)
    }
}

/// With the modes and the time that a snapshot's files have.
fn write_files(folder: &Path, files: &BTreeMap<String, String>) -> Result<()> {
    tree::make_folder(folder)?;
    for (path, text) in files {
        let path = folder.join(path);
        tree::make_folders(path.parent().unwrap_or(folder))?;
        tree::make_file(&path, false)?.write_all(text.as_bytes())?;
    }
    tree::set_fixed_time(folder)
}
