//! What a rehearsal's enclave printed. No enclave that sees a metered repository has a transcript.

use std::io::Read;

use serde::{Deserialize, Serialize};

/// How much of standard error is kept. It is the end, where Python puts a traceback.
const MAX_STDERR_BYTES: usize = 8192;

#[derive(Default, Serialize, Deserialize)]
pub struct Transcript {
    pub stdout: String,
    pub stderr: String,
}

/// Reads until every writer is gone, in bounded memory.
pub(super) fn last_bytes(mut stderr: impl Read) -> Vec<u8> {
    let mut kept = Vec::new();
    while stderr.by_ref().take(MAX_STDERR_BYTES as u64).read_to_end(&mut kept).unwrap_or(0) > 0 {
        kept.drain(..kept.len().saturating_sub(MAX_STDERR_BYTES));
    }
    kept
}
