//! The broker, as MCP tools.
//!
//! [`Offer`] says which tools a run has, and [`ToolCall`] carries one out. [`EnclaveTools`] joins
//! the two for a server of one run; a service has its own queue around them.

mod call;
mod describe;
mod input;
mod offer;
mod sweep;

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, JsonObject, Tool};
use tokio::sync::{Semaphore, oneshot};

pub use call::{Responder, ToolCall};
pub use offer::{Offer, ToolName};

use crate::broker::Run;
use crate::clock::refusal_delay;
use crate::gateway::toolbox::Toolbox;
use crate::stop::Stop;

/// How many calls may wait, beside those whose turn it is.
pub const MAX_WAITING: usize = 16;

pub struct EnclaveTools {
    run: Run,
    offer: Offer,
    places: Arc<Semaphore>,
}

/// Tells the broker when the caller no longer waits.
struct CancelOnDrop(Stop);

impl EnclaveTools {
    /// Builds the root file systems if need be, since the descriptions say what they hold.
    pub fn new(run: Run, has_free_tools: bool) -> Result<Self> {
        let offer = Offer::new(&run, has_free_tools)?;
        run.record_questions()?;
        Ok(Self { run, offer, places: Arc::new(Semaphore::new(1 + MAX_WAITING)) })
    }

    async fn carry_out(&self, call: ToolCall, responder: Responder) -> Result<CallToolResult> {
        let run = self.run.clone();
        if !call.takes_turn() {
            let answered = tokio::task::spawn_blocking(move || call.in_turn(&run, &Stop::new()?));
            return Ok(answered.await??.0);
        }
        // Nothing is awaited before this, so the places go to the calls that came first.
        let Ok(place) = Arc::clone(&self.places).try_acquire_owned() else {
            tokio::time::sleep(refusal_delay()).await;
            return Ok(responder.queue_is_full());
        };
        let cancel = Stop::new()?;
        let _waiting = CancelOnDrop(cancel.clone());
        let (sender, answered) = oneshot::channel();
        // A cancelled call still has a turn to finish, so the thread keeps the place.
        std::thread::Builder::new().spawn(move || {
            let answered = call.in_turn(&run, &cancel);
            drop(place);
            drop(sender.send(answered));
        })?;
        Ok(answered.await??.0)
    }
}

impl Toolbox for EnclaveTools {
    fn tools(&self) -> Vec<Tool> {
        self.offer.tools(&self.run)
    }

    fn offers(&self, name: &str) -> bool {
        self.offer.accepts(&self.run, name)
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        let call = ToolCall::new(name, arguments);
        let responder = call.responder(&self.run);
        let result = self.carry_out(call, responder);
        result.map(move |result| result.unwrap_or_else(|fault| responder.fault(&fault))).boxed()
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}
