//! The five classes of repository, and the budget of each. A class with a budget is *metered*.
//!
//! It guarantees that the classes are ordered from the loosest to the strictest, and that only
//! `trusted` allows free-form strings. It relies on the workflow to give each repository its class.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// How much may be learnt about a repository in one run. Later variants are stricter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sensitivity {
    /// Unmetered, and free-form strings are allowed
    Trusted,
    /// Unmetered
    Public,
    /// 64 bits a run
    Internal,
    /// 8 bits a run
    #[default]
    Confidential,
    /// Never fetched, and no call is admitted
    Sealed,
}

impl Sensitivity {
    pub const ALL: [Self; 5] =
        [Self::Trusted, Self::Public, Self::Internal, Self::Confidential, Self::Sealed];

    /// Bits per repository and run; `None` is unmetered.
    pub fn budget(self) -> Option<u32> {
        match self {
            Self::Trusted | Self::Public => None,
            Self::Internal => Some(64),
            Self::Confidential => Some(8),
            Self::Sealed => Some(0),
        }
    }

    pub fn is_metered(self) -> bool {
        self.budget().is_some()
    }

    pub fn allows_strings(self) -> bool {
        self == Self::Trusted
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Trusted => "trusted",
            Self::Public => "public",
            Self::Internal => "internal",
            Self::Confidential => "confidential",
            Self::Sealed => "sealed",
        }
    }
}

impl FromStr for Sensitivity {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|class| class.name() == name);
        found.ok_or_else(|| format!("unknown sensitivity {name:?}"))
    }
}

impl fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
