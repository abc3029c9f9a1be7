//! A source of MCP tools. One server offers several as one list.

use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, JsonObject, Tool};

pub trait Toolbox: Send + Sync {
    /// Every tool, without waiting for anything: some clients keep the first list they get.
    fn tools(&self) -> Vec<Tool>;

    /// Whether `name` is one of [`Toolbox::tools`]. It is asked on every call, so a toolbox whose
    /// descriptions are costly to make should answer without them.
    fn offers(&self, name: &str) -> bool {
        self.tools().iter().any(|tool| tool.name == name)
    }

    /// Runs one of [`Toolbox::tools`]. The future is dropped when the client no longer waits.
    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult>;
}
