//! The broker, as MCP tools.

mod describe;

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, JsonObject, Tool};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, oneshot};

use crate::broker::Run;
use crate::clock::refusal_delay;
use crate::disclosure::{Kind, Reply};
use crate::gateway::toolbox::Toolbox;
use crate::stop::Stop;

/// Beside the call whose turn it is.
const MAX_WAITING: usize = 16;
const QUOTE: &str = "enclave_quote";

pub struct EnclaveTools {
    run: Run,
    tools: Vec<Tool>,
    places: Arc<Semaphore>,
}

/// Tells the broker when the caller no longer waits.
struct CancelOnDrop(Stop);

impl EnclaveTools {
    pub fn new(run: Run, offer_quote: bool) -> Self {
        let tools = describe::tools(&run, offer_quote);
        Self { run, tools, places: Arc::new(Semaphore::new(1 + MAX_WAITING)) }
    }

    async fn ask(&self, kind: Kind, request: Value) -> Result<Reply> {
        let Ok(place) = Arc::clone(&self.places).try_acquire_owned() else {
            tokio::time::sleep(refusal_delay()).await;
            return Ok(Reply::Error);
        };
        let (run, cancel) = (self.run.clone(), Stop::new()?);
        let _waiting = CancelOnDrop(cancel.clone());
        let (sender, outcome) = oneshot::channel();
        // A cancelled call still has a turn to finish, so the thread keeps the place.
        std::thread::Builder::new().spawn(move || {
            let outcome = run.call(kind, Ok(request), &cancel);
            drop(place);
            drop(sender.send(outcome));
        })?;
        Ok(outcome.await??.map_or(Reply::Error, |outcome| outcome.reply))
    }

    async fn quote(&self, asked: Value) -> Result<Value> {
        let run = self.run.clone();
        Ok(json!(tokio::task::spawn_blocking(move || run.quote(asked)).await??))
    }
}

impl Toolbox for EnclaveTools {
    fn tools(&self) -> Vec<Tool> {
        self.tools.clone()
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        let answer = async move {
            let kind = if name == describe::name(Kind::Agent) { Kind::Agent } else { Kind::Script };
            let result = match name {
                QUOTE => self.quote(arguments.into()).await,
                _ => self.ask(kind, arguments.into()).await.map(|reply| reply.to_json()),
            };
            let mut result = CallToolResult::structured(result.unwrap_or_else(|fault| {
                tracing::warn!("{fault:#}");
                Reply::Error.to_json()
            }));
            result.is_error = None;
            result
        };
        answer.boxed()
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}
