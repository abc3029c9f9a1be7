//! A folder in the OCI image layout, as `skopeo copy` and `docker buildx` write it.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_REF_NAME as TAG;
use oci_client::manifest::{ImageIndexEntry, OciImageIndex};

use super::{MAX_DOCUMENT_BYTES, Source, hex_of};

pub struct Layout(pub PathBuf);

/// The absolute folder and the digest that `PATH[:TAG]` or `PATH@DIGEST` names.
pub fn pin(written: &str) -> Result<(PathBuf, String)> {
    if let Some((path, hex)) = written.rsplit_once("@sha256:") {
        return Ok((std::path::absolute(path)?, format!("sha256:{hex}")));
    }
    let (path, tag) = written.split_once(':').map_or((written, None), |(at, tag)| (at, Some(tag)));
    let folder = std::path::absolute(path)?;
    ensure!(!folder.is_file(), "{path} is a file; unpack it, and name the folder");
    let index: OciImageIndex = serde_json::from_slice(&document(&folder.join("index.json"))?)
        .context("its index.json is not an OCI index")?;

    let tag_of = |entry: &ImageIndexEntry| entry.annotations.as_ref()?.get(TAG).cloned();
    let all = index.manifests.iter();
    let mut digests: Vec<_> = all
        .filter(|entry| tag.is_none() || tag_of(entry).as_deref() == tag)
        .map(|entry| entry.digest.clone())
        .collect();
    digests.dedup();
    let tags: Vec<_> = index.manifests.iter().filter_map(tag_of).collect();
    match digests.as_slice() {
        [digest] => Ok((folder, digest.clone())),
        [] => bail!("there is no such image; the tags are {tags:?}"),
        _ => bail!("that names several images; the tags are {tags:?}"),
    }
}

impl Layout {
    fn path(&self, digest: &str) -> Result<PathBuf> {
        Ok(self.0.join("blobs/sha256").join(hex_of(digest)?))
    }
}

impl Source for Layout {
    fn manifest(&self, digest: &str) -> Result<Vec<u8>> {
        document(&self.path(digest)?)
    }

    fn blob(&self, digest: &str, size: u64, file: &mut File) -> Result<()> {
        io::copy(&mut open(&self.path(digest)?)?.take(size), file)?;
        Ok(())
    }
}

fn document(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = open(path)?.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes)?;
    let (name, limit) = (path.display(), MAX_DOCUMENT_BYTES >> 20);
    ensure!(size as u64 <= MAX_DOCUMENT_BYTES, "{name} is larger than {limit} MiB");
    Ok(bytes)
}

fn open(path: &Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}
