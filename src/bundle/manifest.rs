//! Writes a bundle as files, with a manifest that lists the digest of each.
//!
//! It guarantees that the manifest's own digest changes if any file, the root file system or the
//! snapshot does. It relies on its caller for the digests of those last two.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Bundle, Role};
use crate::values::{Runtime, Tools};

/// Names every input of a container by its digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub kind: Role,
    #[serde(default, skip_serializing_if = "Runtime::is_native")]
    pub runtime: Runtime,
    pub architecture: String,
    pub files: BTreeMap<String, String>,
    pub rootfs: String,
    /// The OCI image that the root file system started from, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    pub snapshot: String,
}

impl Bundle {
    /// Each file of the bundle but the manifest, by name.
    pub fn files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut files = vec![
            ("config.json".into(), pretty(&self.spec)?),
            match self.runtime {
                Runtime::Native => ("landlock.json".into(), pretty(&self.landlock)?),
                Runtime::Gvisor => ("runsc.json".into(), pretty(&self.runsc_file()?)?),
            },
            ("seccomp.bpf".into(), self.filter.bytes.into()),
            ("seccomp.txt".into(), self.filter.listing.into()),
        ];
        files
            .extend(self.task.clone().map(|(path, text)| (path.replace("/tmp/", ""), text.into())));
        files.extend(self.arguments.clone().map(|json| ("arguments.json".into(), json.into())));
        Ok(files)
    }

    /// `tools` must name its image by digest.
    pub fn manifest(&self, rootfs: &str, tools: &Tools, snapshot: &str) -> Result<Manifest> {
        Ok(Manifest {
            version: 1,
            kind: self.role,
            runtime: self.runtime,
            architecture: std::env::consts::ARCH.into(),
            files: self.files()?.into_iter().map(|(name, bytes)| (name, sha256(&bytes))).collect(),
            rootfs: rootfs.into(),
            image: tools.image.as_deref().map(image_digest).transpose()?,
            snapshot: snapshot.into(),
        })
    }
}

impl Manifest {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        pretty(self)
    }

    /// Each input that is not as it was in `earlier`.
    pub fn differences(&self, earlier: &Self) -> Vec<String> {
        let inputs = |manifest: &Self| {
            let Self { architecture, rootfs, snapshot, files, .. } = manifest.clone();
            let named =
                [("architecture", architecture), ("rootfs", rootfs), ("snapshot", snapshot)];
            BTreeMap::from_iter(
                named.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(files),
            )
        };
        let (now, then) = (inputs(self), inputs(earlier));
        let changed = then.iter().filter(|(name, value)| now.get(*name) != Some(value));
        changed.map(|(name, value)| format!("{name} was {value}")).collect()
    }

    /// The bundle's digest: that of `manifest.json`.
    pub fn digest(&self) -> Result<String> {
        Ok(sha256(&self.bytes()?))
    }
}

fn image_digest(reference: &str) -> Result<String> {
    let (_, digest) = reference.rsplit_once('@').context("the image has no digest yet")?;
    Ok(digest.into())
}

fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok([serde_json::to_vec_pretty(value)?, vec![b'\n']].concat())
}
