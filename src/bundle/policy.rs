//! The contents of `policies/` and `bundles/`, as they were when the program was built.
//!
//! They are compiled in, so nothing on the host can change a policy at run time. This relies on
//! `build/` to compile the seccomp filters.

use anyhow::Result;
use seccompiler::{BpfProgram, sock_filter};
use serde::{Deserialize, Serialize};

use crate::disclosure::Kind;

/// A kind of container.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Script,
    Agent,
    Primary,
}

/// A seccomp filter for this architecture.
#[derive(Clone, Copy)]
pub struct Filter {
    pub bytes: &'static [u8],
    pub listing: &'static str,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Landlock {
    pub network: Network,
    #[serde(rename(deserialize = "rule"))]
    pub rules: Vec<PathRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    None,
    /// TCP to the gateway's port.
    Gateway,
    /// Whatever the network namespace offers.
    Namespace,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PathRule {
    pub paths: Vec<String>,
    pub access: Access,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Read, list and execute.
    Read,
    /// Everything but making or driving a device.
    Write,
    /// Write to and drive a device.
    Device,
}

#[cfg(target_arch = "x86_64")]
macro_rules! compiled {
    ($role:literal, $extension:literal) => {
        concat!(env!("OUT_DIR"), "/", $role, "-x86_64.", $extension)
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! compiled {
    ($role:literal, $extension:literal) => {
        concat!(env!("OUT_DIR"), "/", $role, "-aarch64.", $extension)
    };
}

struct Sources {
    config: &'static str,
    landlock: &'static str,
    filter: Filter,
}

macro_rules! sources {
    ($role:literal) => {
        Sources {
            config: include_str!(concat!("../../bundles/", $role, ".json")),
            landlock: include_str!(concat!("../../policies/landlock/", $role, ".toml")),
            filter: Filter {
                bytes: include_bytes!(compiled!($role, "bpf")),
                listing: include_str!(compiled!($role, "txt")),
            },
        }
    };
}

impl From<Kind> for Role {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Script => Self::Script,
            Kind::Agent => Self::Agent,
        }
    }
}

impl Role {
    fn sources(self) -> Sources {
        match self {
            Self::Script => sources!("script"),
            Self::Agent => sources!("agent"),
            Self::Primary => sources!("primary"),
        }
    }

    pub(super) fn base_config(self) -> &'static str {
        self.sources().config
    }

    pub fn filter(self) -> Filter {
        self.sources().filter
    }

    pub(super) fn landlock(self) -> Result<Landlock> {
        Ok(toml::from_str(self.sources().landlock)?)
    }
}

impl Filter {
    pub fn program(&self) -> BpfProgram {
        let decode = |&[c0, c1, jt, jf, k @ ..]: &[u8; 8]| sock_filter {
            code: u16::from_le_bytes([c0, c1]),
            jt,
            jf,
            k: u32::from_le_bytes(k),
        };
        self.bytes.as_chunks().0.iter().map(decode).collect()
    }
}
