//! An image registry, reached with the credentials that Docker or Podman has for it.

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use docker_credential::{CredentialRetrievalError as Missing, DockerCredential};
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError as Failure;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use tokio::runtime::Runtime;

use super::{Source, digest_of};
use crate::{gateway, http};

const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
];
/// The name under which Docker keeps the credentials for Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// Azure's registries give out identity tokens, and take one as the password of this user.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

pub struct Registry {
    runtime: Runtime,
    client: Client,
    reference: Reference,
    auth: RegistryAuth,
    /// What to tell the operator if the registry refuses.
    advice: String,
}

/// The reference that is `written`, and the digest that it has now.
pub fn pin(written: &str) -> Result<(Reference, String)> {
    let reference: Reference = written
        .parse()
        .context("expected a name such as registry.example/tools:1, or oci:PATH[:TAG]")?;
    let digest = match reference.digest() {
        Some(digest) => digest.to_owned(),
        None => digest_of(Registry::connect(&reference)?.manifest_at(&reference)?.as_slice())?,
    };
    Ok((reference, digest))
}

impl Registry {
    pub fn connect(reference: &Reference) -> Result<Self> {
        http::choose_cryptography();
        let (runtime, host) = (gateway::runtime()?, reference.registry());
        let (auth, advice) = credentials(host);
        let log_in = |protocol| {
            let client = Client::try_from(ClientConfig {
                protocol,
                connect_timeout: Some(Duration::from_secs(30)),
                read_timeout: Some(Duration::from_secs(120)),
                user_agent: concat!("pinhole/", env!("CARGO_PKG_VERSION")),
                ..ClientConfig::default()
            })?;
            runtime.block_on(client.auth(reference, &auth, RegistryOperation::Pull))?;
            Ok(client)
        };
        let client = match log_in(ClientProtocol::Https) {
            // As for Docker, a registry on this machine need not have TLS.
            Err(Failure::RequestError(error)) if is_loopback(host) && is_not_tls(&error) => {
                log_in(ClientProtocol::Http)
            }
            other => other,
        };
        let client = client.map_err(|failure| explain(failure, &advice))?;
        Ok(Self { runtime, client, reference: reference.clone(), auth, advice })
    }

    fn manifest_at(&self, reference: &Reference) -> Result<Vec<u8>> {
        let pull = self.client.pull_manifest_raw(reference, &self.auth, &MANIFEST_TYPES);
        let pulled = self.runtime.block_on(pull).map_err(|failure| explain(failure, &self.advice));
        Ok(pulled?.0.into())
    }
}

impl Source for Registry {
    fn manifest(&self, digest: &str) -> Result<Vec<u8>> {
        self.manifest_at(&self.reference.clone_with_digest(digest.to_owned()))
    }

    fn blob(&self, digest: &str, size: u64, file: &mut File) -> Result<()> {
        self.runtime.block_on(async {
            // Asking by digest alone leaves out the other URLs that a manifest may give for a layer.
            let stream = self.client.pull_blob_stream(&self.reference, digest).await;
            let (mut stream, mut received) = (stream.map_err(|f| explain(f, &self.advice))?, 0);
            while let Some(bytes) = stream.try_next().await? {
                received += bytes.len() as u64;
                ensure!(received <= size, "the registry sent more than the manifest announced");
                file.write_all(&bytes)?;
            }
            Ok(())
        })
    }
}

/// The credentials for `host`, and advice for when they do not do. Most images need none, so
/// settings that cannot be read are no fault until then.
fn credentials(host: &str) -> (RegistryAuth, String) {
    let docker =
        docker_credential::get_credential(if host == "docker.io" { DOCKER_HUB } else { host });
    let found = docker.or_else(|why| docker_credential::get_podman_credential(host).or(Err(why)));
    let (user, password) = match found {
        Ok(DockerCredential::UsernamePassword(user, password)) => (user, password),
        Ok(DockerCredential::IdentityToken(token)) => (TOKEN_USER.into(), token),
        Err(missing) => {
            let why = match missing {
                // What the helper printed may be a secret.
                Missing::HelperFailure { helper, .. } => format!("{helper} gave none"),
                other => other.to_string().to_lowercase(),
            };
            let advice = format!("there are no credentials ({why}); run `docker login {host}`");
            return (RegistryAuth::Anonymous, advice);
        }
    };
    let advice = format!("the registry refused the stored credentials; run `docker login {host}`");
    (RegistryAuth::Basic(user, password), advice)
}

fn explain(failure: Failure, advice: &str) -> anyhow::Error {
    match failure {
        Failure::UnauthorizedError { .. } | Failure::AuthenticationFailure(_) => {
            anyhow!("{advice}")
        }
        other => other.into(),
    }
}

/// Whether the server answered in another protocol. A certificate that is not trusted is no such case.
fn is_not_tls(error: &(dyn Error + 'static)) -> bool {
    // The `source` of an I/O error skips the error that it wraps.
    let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidMessage(_)))
        || wrapped.map(|inner| inner as _).or(error.source()).is_some_and(is_not_tls)
}

fn is_loopback(host: &str) -> bool {
    format!("http://{host}").parse().is_ok_and(|url| http::is_loopback(&url))
}
