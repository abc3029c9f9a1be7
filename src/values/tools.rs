//! What a workflow adds to its enclaves' root file system.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tools {
    /// Names of programs on the host's `PATH`.
    pub programs: Vec<String>,
    /// Python requirements.
    pub packages: Vec<String>,
    /// An OCI image to start from: a registry reference, or `oci:PATH[:TAG]`.
    pub image: Option<String>,
}
