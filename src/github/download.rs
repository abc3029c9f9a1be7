//! Answers that are text of any length, such as a diff or a log.

use reqwest::{Response, StatusCode};
use url::Url;

use super::client::{Client, Error, TIMEOUT, successful};
use super::request::Request;
use crate::http;

pub struct Text {
    pub text: String,
    /// Whether there was more.
    pub is_cut: bool,
}

impl Client {
    /// The first `most` bytes of the answer.
    pub(super) async fn beginning(&self, request: &Request, most: usize) -> Result<Text, Error> {
        let mut response = successful(self.start(request).await?).await?;
        let mut bytes = Vec::new();
        while bytes.len() <= most
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        let is_cut = bytes.len() > most;
        bytes.truncate(most);
        Ok(Text { text: String::from_utf8_lossy(&bytes).into(), is_cut })
    }

    /// The last `most` bytes of a file that GitHub keeps in its storage.
    pub(super) async fn ending(&self, request: &Request, most: usize) -> Result<Text, Error> {
        let mut response = self.start(request).await?;
        // A repository that has moved gets another status, which stays an error.
        if response.status() == StatusCode::FOUND {
            response = from_storage(&response).await?;
        }
        let mut response = successful(response).await?;
        let (mut bytes, mut is_cut) = (Vec::new(), false);
        while let Some(chunk) = response.chunk().await? {
            bytes.extend_from_slice(&chunk);
            is_cut |= bytes.len() > most;
            bytes.drain(..bytes.len().saturating_sub(most));
        }
        Ok(Text { text: String::from_utf8_lossy(&bytes).into(), is_cut })
    }
}

/// The address is signed, so the token is not sent there.
async fn from_storage(redirect: &Response) -> Result<Response, Error> {
    let location = redirect.headers().get("location").and_then(|url| url.to_str().ok());
    let is_safe = |url: &Url| url.scheme() == "https" || url.host() == redirect.url().host();
    let url = location.and_then(|url| url.parse().ok()).filter(is_safe).ok_or(Error::Garbled)?;
    Ok(http::client_for(&url).timeout(TIMEOUT).build()?.get(url).send().await?)
}
