//! A GitHub App, which trades its private key for tokens that last an hour.
//!
//! Guarantees that a token is asked for with one read permission, for one owner's installation,
//! and is renewed well before it expires. The key and the tokens stay in memory. Relies on the
//! host's clock being within a minute of GitHub's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result, anyhow, bail};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::EncodingKey;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Client, Request, Server};
use crate::parallel::lock;
use crate::{input, jwt};

const ID: &str = "GITHUB_APP_ID";
const KEY_FILE: &str = "GITHUB_APP_PRIVATE_KEY_FILE";
const MAX_KEY_BYTES: usize = 1 << 20;

/// A token with less than this left is replaced, so that it outlasts the fetch that it is used for.
const MARGIN: SignedDuration = SignedDuration::from_mins(15);
/// How long a failure or a missing installation is remembered. Staging asks for each repository.
const RETRY_AFTER: SignedDuration = SignedDuration::from_secs(30);

/// The App that the environment names, if any. A process has one, and talks to one GitHub.
static APP: LazyLock<Result<Option<App>>> = LazyLock::new(App::from_environment);

/// What a token may read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Permission {
    /// The names and IDs of repositories.
    Metadata,
    /// Their commits too.
    Contents,
}

struct App {
    id: String,
    key_file: PathBuf,
    /// By owner. Each has a lock of its own, which is held while its token is fetched.
    tokens: Mutex<HashMap<(String, Permission), Slot>>,
}

type Slot = Arc<Mutex<Option<Remembered>>>;

struct Remembered {
    answer: Result<Option<SecretString>, String>,
    until: Timestamp,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

#[derive(Deserialize)]
struct Issued {
    token: String,
    expires_at: String,
}

/// A token for the repositories of `owner`, or `None` if no App is installed there. It blocks
/// while it asks GitHub for a new one.
pub fn token(server: &Server, owner: &str, permission: Permission) -> Result<Option<SecretString>> {
    match &*APP {
        Ok(Some(app)) => app.token(server, owner, permission),
        Ok(None) => Ok(None),
        Err(error) => bail!("{error}"),
    }
}

pub fn app_key_file() -> Option<PathBuf> {
    std::env::var_os(KEY_FILE).filter(|path| !path.is_empty()).map(PathBuf::from)
}

impl App {
    fn from_environment() -> Result<Option<Self>> {
        let id = std::env::var(ID).ok().map(|id| id.trim().to_owned()).filter(|id| !id.is_empty());
        match (id, app_key_file()) {
            (Some(id), Some(key_file)) => Ok(Some(Self { id, key_file, tokens: Mutex::default() })),
            (None, Some(_)) => bail!("{KEY_FILE} is set, but {ID} is not"),
            (Some(_), None) => {
                // Other programs use this name too, so it may not be meant for Pinhole.
                tracing::warn!("{ID} is set without {KEY_FILE}, so no GitHub App is used");
                Ok(None)
            }
            (None, None) => Ok(None),
        }
    }

    fn token(
        &self,
        server: &Server,
        owner: &str,
        permission: Permission,
    ) -> Result<Option<SecretString>> {
        let slot = Arc::clone(lock(&self.tokens).entry((owner.into(), permission)).or_default());
        let mut slot = lock(&slot);
        let remembered = slot.take().filter(|remembered| Timestamp::now() < remembered.until);
        let remembered = remembered.unwrap_or_else(|| {
            let issued = self.issue(server, owner, permission);
            let soon = Timestamp::now() + RETRY_AFTER;
            match issued {
                Ok(Some((token, until))) => Remembered { answer: Ok(Some(token)), until },
                Ok(None) => Remembered { answer: Ok(None), until: soon },
                Err(error) => Remembered { answer: Err(format!("{error:#}")), until: soon },
            }
        });
        let answer = slot.insert(remembered).answer.clone();
        answer.map_err(|cause| anyhow!("GitHub App {} gets no token for {owner}: {cause}", self.id))
    }

    /// A new token, and when to replace it.
    fn issue(
        &self,
        server: &Server,
        owner: &str,
        permission: Permission,
    ) -> Result<Option<(SecretString, Timestamp)>> {
        let github = Client::with_token(server.api()?, Some(self.proof()?))?;
        let find =
            |kind| github.fetch_if_found(&Request::api(format!("{kind}/{owner}/installation")));
        let found = find("orgs").transpose().or_else(|| find("users").transpose()).transpose();
        let found =
            found.with_context(|| format!("check {ID}, its key and this machine's clock"))?;
        let Some(Installation { id }) = found.map(|page| page.value) else {
            tracing::info!("the GitHub App is not installed for {owner}, so it is not used there");
            return Ok(None);
        };

        let name = match permission {
            Permission::Metadata => "metadata",
            Permission::Contents => "contents",
        };
        let request = Request::api(format!("app/installations/{id}/access_tokens"));
        let issued = github.fetch(&request.posting(json!({"permissions": {name: "read"}})));
        let Issued { token, expires_at } =
            issued.with_context(|| format!("its installation needs to read `{name}`"))?.value;
        let until = expires_at.parse::<Timestamp>()?.checked_sub(MARGIN)?;
        Ok(Some((token.into(), until)))
    }

    /// The JWT with which the App signs in. GitHub refuses one that is dated ahead of its own clock,
    /// or that ends more than ten minutes from now.
    fn proof(&self) -> Result<SecretString> {
        // An App is named by its number, or by its client ID.
        let issuer = self.id.parse::<u64>().map_or_else(|_| json!(self.id), Value::from);
        let now = Timestamp::now().as_second();
        let claims = json!({"iss": issuer, "iat": now - 60, "exp": now + 9 * 60});
        // The file is read each time, so a key can be replaced while a service runs.
        let signed = jwt::sign(&claims, &read_key(&self.key_file)?);
        Ok(signed.map_err(|_| not_a_key())?.into())
    }
}

fn read_key(path: &Path) -> Result<EncodingKey> {
    // The error would quote the variable, and so the key if that was put there by mistake.
    if !path.exists() {
        bail!("{KEY_FILE} names no file; it takes the path of the key, and not the key itself");
    }
    let pem = input::text(path, MAX_KEY_BYTES)?;
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| not_a_key())?;
    Ok(EncodingKey::from_rsa_der(key.secret_der()))
}

fn not_a_key() -> anyhow::Error {
    anyhow!("{KEY_FILE} holds no RSA private key in PEM; use the file that GitHub generated")
}
