//! The certificate and key with which HTTPS is served.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::input;

const MAX_FILE_BYTES: usize = 1 << 20;

/// Clones share one certificate, so a reload through any of them holds for all.
#[derive(Clone)]
pub struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    config: Arc<Mutex<Arc<ServerConfig>>>,
}

impl Tls {
    /// Reads two PEM files: the server's certificate followed by its chain, and its private key.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self> {
        let config = Arc::new(Mutex::new(read(certificate, key)?));
        Ok(Self { certificate: certificate.into(), key: key.into(), config })
    }

    /// Reads both files again, for new connections. On failure the old certificate stays in use.
    pub fn reload(&self) -> Result<()> {
        let config = read(&self.certificate, &self.key)?;
        *self.config.lock().unwrap_or_else(PoisonError::into_inner) = config;
        Ok(())
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        Arc::clone(&self.config.lock().unwrap_or_else(PoisonError::into_inner)).into()
    }
}

fn read(certificate_file: &Path, key_file: &Path) -> Result<Arc<ServerConfig>> {
    let (certificate_name, key_name) = (certificate_file.display(), key_file.display());
    let chain =
        CertificateDer::pem_slice_iter(input::prose(certificate_file, MAX_FILE_BYTES)?.as_bytes())
            .collect::<Result<Vec<_>, _>>()
            .with_context(|| format!("{certificate_name} is not a well-formed PEM file"))?;
    ensure!(!chain.is_empty(), "{certificate_name} holds no certificate in PEM form");
    // The parser's own errors may quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(input::prose(key_file, MAX_FILE_BYTES)?.as_bytes())
        .map_err(|_| anyhow!("{key_name} holds no private key in PEM form without a passphrase"))?;
    #[expect(deprecated, reason = "ring builds with a C compiler alone")]
    let provider = rustls::crypto::ring::default_provider();
    let mut config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                anyhow!("{key_name} is not the key of the first certificate in {certificate_name}")
            }
            error => anyhow!("cannot serve {certificate_name} with {key_name}: {error}"),
        })?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(config.into())
}
