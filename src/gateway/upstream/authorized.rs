//! An HTTP client for rmcp that sends a current identity token with every request.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{HeaderName, HeaderValue};
use futures::stream::BoxStream;
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::Sse;

use super::secrets::Secrets;
use crate::gateway::identity::Identity;

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub struct Authorized {
    pub client: reqwest::Client,
    pub identity: Arc<Identity>,
    /// Each token is added before the server sees it, so that the server cannot quote it unmasked.
    pub secrets: Secrets,
}

impl Authorized {
    async fn token(&self) -> Result<Option<String>> {
        let token = self.identity.token().await.map_err(|fault| {
            tracing::warn!("{fault:#}");
            std::io::Error::other(fault)
        })?;
        self.secrets.add(&token);
        Ok(Some(token))
    }
}

impl StreamableHttpClient for Authorized {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        self.client.post_message(uri, message, session, self.token().await?, headers).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        self.client.delete_session(uri, session, self.token().await?, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, std::result::Result<Sse, SseError>>> {
        self.client.get_stream(uri, session, last_event, self.token().await?, headers).await
    }
}
