//! What helps a question to work the first time: the free check, explanations, rehearsals and
//! named questions.

#[path = "../support/mod.rs"]
mod support;

mod free_check;
mod named;
mod rehearsal;

use serde_json::Value;
use support::mcp::{Piped, tool_call};
use support::service::Told;
use support::{World, boolean, request};

const REPO: &str = "acme/billing";
const SCRIPT: &str = "enclave_run_script";

fn asking(script: &str) -> Value {
    request(REPO, boolean(), script)
}

fn serve(world: &World) -> Piped {
    Piped::start(world.pinhole(&["serve"]))
}

fn tell(client: &mut Piped, tool: &str, arguments: &Value) -> Told {
    client.send(tool_call(0, tool, arguments));
    Told::of(&client.response(0)["result"])
}
