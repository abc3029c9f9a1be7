//! What a snapshot holds beside the committed files.

use serde::{Deserialize, Serialize};

use super::RepoName;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Contents {
    /// A `.git` with only what the commit reaches.
    pub history: bool,
    /// The content of Git LFS files, in place of their pointers.
    pub lfs: bool,
    /// The repositories to fill in where the commit has them as submodules.
    pub submodules: Vec<RepoName>,
}
