//! A caller's tools: from a bearer token to a result.
//!
//! Guarantees that a call goes on when its client has gone, and that it is carried out with the
//! grants that hold when its turn comes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, ready};
use jiff::Timestamp;
use rmcp::model::{CallToolResult, JsonObject, Tool};
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;

use super::config::Asker;
use super::guard::Reloaded;
use super::scheduler::Place;
use super::{Service, runs};
use crate::clock::refusal_delay;
use crate::enclave_tools::{Responder, ToolCall, ToolName};
use crate::event::Recorder;
use crate::gateway::mcp::{Server, http};
use crate::gateway::toolbox::Toolbox;
use crate::parallel::lock;
use crate::stop::Stop;

/// As JSON. The longest script fits, even if all of it is escaped.
const MAX_ARGUMENT_BYTES: usize = 512 << 10;
const REMOVED: &str = "your token is no longer valid";

/// The calls that wait or have a turn. A client that sends one again waits for the same result.
pub type OpenCalls = Mutex<HashMap<[u8; 32], Shared<Pending>>>;
type Pending = BoxFuture<'static, CallToolResult>;

pub struct Entrance(pub Arc<Service>);

#[derive(Clone)]
struct CallerTools {
    service: Arc<Service>,
    asker: Asker,
}

/// A call in the queue. Its arguments are kept as text, which takes far less memory than a tree.
struct Waiting {
    tool: ToolName,
    arguments: String,
    responder: Responder,
}

impl http::Callers for Entrance {
    fn identify<'a>(&'a self, bearer: &'a str) -> BoxFuture<'a, Option<(String, Server)>> {
        Box::pin(async move {
            let (service, config) = (Arc::clone(&self.0), self.0.config());
            let identity = service.authenticator.identify(&config.settings.callers, bearer).await?;
            let run = runs::run_of(&identity, Timestamp::now())?;
            let name = identity.caller.name.clone();
            let tools = CallerTools { service, asker: Asker { caller: identity.caller, run } };
            Some((name, Server::new(vec![Box::new(tools)], Recorder::new(drop))))
        })
    }
}

impl Toolbox for CallerTools {
    fn tools(&self) -> Vec<Tool> {
        let config = self.service.config();
        config.run_of(&self.asker).map(|run| config.offer.tools(&run)).unwrap_or_default()
    }

    /// In a service, the answer is the same for every workflow and caller.
    fn offers(&self, name: &str) -> bool {
        let config = self.service.config();
        config.offer.accepts(&config.whole, name)
    }

    fn call<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, CallToolResult> {
        let (tools, call) = (self.clone(), ToolCall::new(name, arguments));
        let accepted = self.service.tasks.spawn_blocking(move || tools.accept(call));
        Box::pin(async move {
            match accepted.await {
                Ok(pending) => pending.await,
                Err(fault) => Responder { explains: true }.fault(&fault.into()),
            }
        })
    }
}

impl CallerTools {
    /// Answers the call at once, or sets it on its way. Dropping the result cancels nothing.
    fn accept(self, call: ToolCall) -> Pending {
        let config = self.service.config();
        let Some(run) = config.run_of(&self.asker) else {
            return ready(Responder { explains: true }.refusal(REMOVED)).boxed();
        };
        let responder = call.responder(&run);
        let arguments = call.arguments.to_string();
        if arguments.len() > MAX_ARGUMENT_BYTES {
            return refuse_later(responder.refusal("a request may be at most 512 KiB"));
        }
        match call.without_turn(&run) {
            Ok(None) => {}
            Ok(Some(result)) => return ready(result).boxed(),
            Err(fault) => return ready(responder.fault(&fault)).boxed(),
        }

        let key = format!("{} {} {} {arguments}", config.number, run.id, call.tool.as_str());
        let key: [u8; 32] = Sha256::digest(key).into();
        let service = Arc::clone(&self.service);
        let mut open_calls = lock(&service.open_calls);
        if let Some(same) = open_calls.get(&key) {
            return same.clone().boxed();
        }
        let Some(place) = service.scheduler.join(&self.asker.caller.name, run.id) else {
            return refuse_later(responder.queue_is_full());
        };
        let waiting = Waiting { tool: call.tool, arguments, responder };
        let task = service.tasks.spawn(async move {
            let result = self.clone().wait_and_carry_out(place, waiting).await;
            lock(&self.service.open_calls).remove(&key);
            result
        });
        let pending = task.map(move |result| result.unwrap_or_else(|_| responder.unavailable()));
        open_calls.entry(key).or_insert(pending.boxed().shared()).clone().boxed()
    }

    async fn wait_and_carry_out(
        self,
        place: oneshot::Receiver<Place>,
        call: Waiting,
    ) -> CallToolResult {
        let responder = call.responder;
        let Ok(place) = place.await else { return responder.unavailable() };
        let (sender, result) = oneshot::channel();
        let carry_out = async {
            // A turn can last for over an hour, which is too long to borrow a thread of the runtime.
            std::thread::Builder::new().spawn(move || {
                let result = self.carry_out(&call);
                drop(place);
                drop(sender.send(result));
            })?;
            result.await?
        };
        carry_out.await.unwrap_or_else(|fault| responder.fault(&fault))
    }

    fn carry_out(&self, waiting: &Waiting) -> Result<CallToolResult> {
        let call = ToolCall { tool: waiting.tool, arguments: waiting.arguments.parse()? };
        let never = Stop::new()?;
        loop {
            let config = self.service.config();
            let Some(run) = config.run_of(&self.asker) else {
                return Ok(waiting.responder.refusal(REMOVED));
            };
            match call.in_turn(&config.enter(run)?, &never) {
                Err(fault) if fault.is::<Reloaded>() => {}
                Err(fault) => return Err(fault),
                Ok((result, outcomes)) => {
                    self.service.gate.metrics.released(&self.asker.caller.name, &outcomes);
                    return Ok(result);
                }
            }
        }
    }
}

/// A refusal that takes no turn waits as long as one that does.
fn refuse_later(refusal: CallToolResult) -> Pending {
    Box::pin(async move {
        tokio::time::sleep(refusal_delay()).await;
        refusal
    })
}
