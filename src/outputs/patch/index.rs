//! Reads a clone's index, which says what is tracked and what a sparse checkout leaves out.
//!
//! git trusts an index not to be malformed, and the agent can write this one, so git never gets it.
//! The format is in `gitformat-index(5)`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::entry::{self, Entry};

/// The limit on all paths together, which version 4 stores in a compressed form.
const MAX_PATH_BYTES: usize = 256 << 20;

pub type Index = HashMap<PathBuf, Staged>;

#[derive(Clone)]
pub struct Staged {
    pub entry: Entry,
    /// Whether git does not look at the file: it is marked skip-worktree or assume-unchanged.
    pub is_skipped: bool,
    /// The file's `mtime` and size when git last found it to match.
    pub seen: ((i64, i64), u64),
}

/// `None` if it is malformed, or split over two files.
pub fn parse(mut bytes: &[u8]) -> Option<Index> {
    let bytes = &mut bytes;
    let (signature, version, count) = (bytes.split_off(..4)?, number(bytes, 4)?, number(bytes, 4)?);
    (signature == b"DIRC" && (2..=4).contains(&version)).then_some(())?;
    let (mut index, mut name, mut room) = (Index::new(), Vec::new(), MAX_PATH_BYTES);
    for _ in 0..count {
        let start = bytes.len();
        let mut fields = [0; 10];
        for field in &mut fields {
            *field = number(bytes, 4)?;
        }
        let [_, _, seconds, nanoseconds, _, _, mode, _, _, size] = fields;
        let (id, flags) = (hex::encode(bytes.split_off(..20)?), number(bytes, 2)?);
        let more_flags = if flags & 0x4000 == 0 { 0 } else { number(bytes, 2)? };
        name.truncate(if version == 4 { name.len().checked_sub(varint(bytes)?)? } else { 0 });
        name.extend(bytes.split_off(..bytes.iter().position(|&byte| byte == 0)?)?);
        let padding = if version == 4 { 1 } else { 8 - (start - bytes.len()) % 8 };
        bytes.split_off(..padding)?;
        room = room.checked_sub(name.len())?;
        let staged = Staged {
            entry: Entry { mode, id },
            is_skipped: flags & 0x8000 != 0 || more_flags & 0x4000 != 0,
            seen: ((seconds.into(), nanoseconds.into()), size.into()),
        };
        index.insert(entry::path(name.strip_suffix(b"/").unwrap_or(&name)), staged);
    }
    // Extensions follow, and then a checksum.
    while bytes.len() > 20 {
        let (extension, length) = (bytes.split_off(..4)?, number(bytes, 4)?);
        bytes.split_off(..length as usize).filter(|_| extension != b"link")?;
    }
    Some(index)
}

fn number(bytes: &mut &[u8], length: usize) -> Option<u32> {
    Some(bytes.split_off(..length)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value: usize = 0;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte < 0x80 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
