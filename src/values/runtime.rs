//! What stands between an enclave's workload and the host's kernel.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// Pinhole's own container, whose system calls go to the host's kernel.
    #[default]
    Native,
    /// gVisor's `runsc`, which answers system calls with a kernel of its own.
    Gvisor,
}

impl Runtime {
    /// Stored and printed JSON leaves the native runtime out, as it did before there was a choice.
    pub fn is_native(&self) -> bool {
        *self == Self::Native
    }
}
