//! OCI images, from a registry or from a folder in the OCI layout.
//!
//! Guarantees that every byte that is unpacked is covered by the image's digest, which is checked
//! here whatever the source. Nothing of an image runs on the host.

pub mod layer;
mod layout;
mod registry;
#[cfg(test)]
mod tests;

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use oci_client::Reference;
use oci_client::client::current_platform_resolver;
use oci_client::manifest::{OciDescriptor, OciImageManifest, OciManifest};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::builder::Root;
use layer::{MAX_BYTES, Unpacker};
use layout::Layout;
use registry::Registry;

/// The most that a manifest, an index or a configuration may take.
const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
/// How many indexes may lead to one another before a manifest.
const MAX_INDEXES: usize = 4;

/// An image whose digest is known.
pub struct Image {
    place: Place,
    digest: String,
}

enum Place {
    Layout(PathBuf),
    Registry(Reference),
}

/// Gives bytes by their digest. Nothing that it gives is trusted.
trait Source {
    fn manifest(&self, digest: &str) -> Result<Vec<u8>>;
    /// Writes the blob to `file`, and stops soon after `size` bytes.
    fn blob(&self, digest: &str, size: u64, file: &mut File) -> Result<()>;
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

/// Turns a reference to an image into one that ends in `@` and its digest, and that means the same
/// in any working directory. For one that has a digest, no registry is asked.
pub fn pin_image(reference: &str) -> Result<String> {
    Image::pin(reference).map(|image| image.to_string())
}

impl Image {
    pub fn pin(reference: &str) -> Result<Self> {
        let pin = || {
            let (place, digest) = match reference.strip_prefix("oci:") {
                Some(rest) => layout::pin(rest).map(|(at, digest)| (Place::Layout(at), digest))?,
                None => {
                    registry::pin(reference).map(|(at, digest)| (Place::Registry(at), digest))?
                }
            };
            hex_of(&digest)?;
            anyhow::Ok(Self { place, digest })
        };
        pin().with_context(|| format!("cannot find the image {reference}"))
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Applies the layers for this machine to the empty `root`.
    pub fn unpack(&self, root: &Root) -> Result<()> {
        let source: Box<dyn Source> = match &self.place {
            Place::Layout(folder) => Box::new(Layout(folder.clone())),
            Place::Registry(reference) => Box::new(Registry::connect(reference)?),
        };
        let manifest = manifest(&*source, &self.digest)?;
        let config = download(&*source, &manifest.config, MAX_DOCUMENT_BYTES, root)?;
        let Platform { os, architecture } = serde_json::from_reader(io::BufReader::new(config))
            .context("it is not a container image")?;
        let ours = if std::env::consts::ARCH == "x86_64" { "amd64" } else { "arm64" };
        ensure!(
            os == "linux" && architecture == ours,
            "it is for {os}/{architecture}, and this host is linux/{ours}"
        );
        let mut unpacker = Unpacker::new(root);
        for layer in &manifest.layers {
            download(&*source, layer, MAX_BYTES, root)
                .and_then(|file| unpacker.apply(&layer.media_type, file))
                .with_context(|| format!("layer {}", layer.digest))?;
        }
        Ok(())
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Place::Layout(folder) => write!(f, "oci:{}", folder.display())?,
            Place::Registry(at) => write!(f, "{}/{}", at.registry(), at.repository())?,
        }
        write!(f, "@{}", self.digest)
    }
}

/// The manifest that `digest` names or, if that is an index, the one in it for this machine.
fn manifest(source: &dyn Source, digest: &str) -> Result<OciImageManifest> {
    let mut digest = digest.to_owned();
    for _ in 0..=MAX_INDEXES {
        hex_of(&digest)?;
        let bytes = source.manifest(&digest)?;
        verify(&digest, bytes.as_slice())?;
        match serde_json::from_slice(&bytes).context("it has no OCI or Docker manifest")? {
            OciManifest::Image(manifest) => return Ok(manifest),
            OciManifest::ImageIndex(index) => {
                let only = match index.manifests.as_slice() {
                    [only] if only.platform.is_none() => Some(only.digest.clone()),
                    _ => None,
                };
                let found = current_platform_resolver(&index.manifests).or(only);
                digest = found.context("it has no variant for this host's architecture")?;
            }
        }
    }
    bail!("its indexes are nested more than {MAX_INDEXES} deep")
}

/// A verified blob, in a file that has no name and so cannot be changed after the check.
fn download(source: &dyn Source, blob: &OciDescriptor, limit: u64, root: &Root) -> Result<File> {
    hex_of(&blob.digest)?;
    let size = u64::try_from(blob.size).ok().filter(|&size| size <= limit);
    let size = size.with_context(|| format!("it is larger than {} MiB", limit >> 20))?;
    let mut file = tempfile::tempfile_in(root.folder())?;
    source.blob(&blob.digest, size, &mut file)?;
    file.rewind()?;
    verify(&blob.digest, &file)?;
    file.rewind()?;
    Ok(file)
}

fn verify(digest: &str, content: impl Read) -> Result<()> {
    ensure!(digest_of(content)? == digest, "what was received does not match the digest {digest}");
    Ok(())
}

fn digest_of(mut content: impl Read) -> Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), [0; 65536]);
    while let count @ 1.. = content.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    Ok(format!("sha256:{}", hex::encode(hasher.finalize())))
}

/// A digest becomes part of a path or a URL, so its form is checked first.
fn hex_of(digest: &str) -> Result<&str> {
    let is_hex = |hex: &&str| hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let hex = digest.strip_prefix("sha256:").filter(|hex| hex.len() == 64).filter(is_hex);
    hex.with_context(|| format!("{digest:?} is not a SHA-256 digest"))
}
