//! An MCP server over any number of toolboxes.
//!
//! Guarantees that a client hears nothing between its call and the result but progress at a fixed
//! pace. Relies on each toolbox to return its result only when the client may know it.

pub mod http;
mod message;
pub mod stdio;

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::time::{Instant, interval_at};
use tokio_util::sync::CancellationToken;

use super::toolbox::Toolbox;
use crate::disclosure::json::excerpt;
use crate::event::{Event, Recorder};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Server {
    toolboxes: Arc<[Box<dyn Toolbox>]>,
    recorder: Recorder,
    /// Cancelled when the client on standard input has gone.
    client_gone: CancellationToken,
}

impl Server {
    pub fn new(toolboxes: Vec<Box<dyn Toolbox>>, recorder: Recorder) -> Self {
        Self { toolboxes: toolboxes.into(), recorder, client_gone: CancellationToken::new() }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pinhole", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.toolboxes.iter().flat_map(|toolbox| toolbox.tools()).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = &*request.name;
        let toolbox = self.toolboxes.iter().find(|toolbox| toolbox.offers(name));
        let shown: String = name.chars().take(128).collect();
        self.recorder.record(Event::Tool { name: shown, offered: toolbox.is_some() });
        let unknown =
            || ErrorData::invalid_params(format!("there is no tool {}", excerpt(name)), None);
        let parts = context.extensions.get::<Parts>();
        let (arguments, abandoned) = match parts.and_then(|parts| parts.extensions.get()) {
            Some(http::CallContext { arguments, abandoned }) => {
                (arguments.lock().unwrap_or_else(PoisonError::into_inner).take(), abandoned)
            }
            None => (request.arguments, &self.client_gone),
        };
        let call = toolbox.ok_or_else(unknown)?.call(name, arguments.unwrap_or_default());
        tokio::select! {
            biased;
            result = call => return Ok(result.into()),
            () = context.ct.cancelled() => {}
            () = abandoned.cancelled() => {}
            () = report_progress(&context) => {}
        }
        Err(ErrorData::internal_error("the call was cancelled", None))
    }
}

/// Tells the client at a fixed pace that its call is still open, so that it does not give up. Never
/// returns. The pace is counted from the request's arrival, so it depends on nothing private.
async fn report_progress(context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let mut ticks = interval_at(Instant::now() + PROGRESS_EVERY, PROGRESS_EVERY);
    let mut count = 0.0;
    loop {
        ticks.tick().await;
        count += 1.0;
        let _ = context
            .peer
            .notify_progress(ProgressNotificationParam::new(token.clone(), count))
            .await;
    }
}
