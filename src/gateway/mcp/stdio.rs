//! MCP on standard input and output: one message on each line.
//!
//! Guarantees that a line which is too long or malformed is answered with an error, and does not
//! end the server. Relies on whoever started the process to be its client: there is no token.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdout};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::Server;
use super::message::{self, Message};
use crate::disclosure::MAX_REQUEST_BYTES;

/// Serves until the client closes standard input, which cancels its calls.
pub async fn serve(server: Server) -> Result<()> {
    let output = Output(Arc::new(Mutex::new(tokio::io::stdout())));
    let (sender, incoming) = mpsc::channel(1);
    let reader = tokio::spawn(read(sender, output.clone()));
    let transport = Lines { incoming, output, client_gone: server.client_gone.clone() };
    // rmcp's usual start would end the server if the first message were not the handshake.
    rmcp::service::serve_directly(server, transport, None).waiting().await?;
    Ok(reader.await??)
}

/// Used instead of rmcp's own reader, which gives no answer to a line that is not JSON.
async fn read(messages: mpsc::Sender<ClientJsonRpcMessage>, output: Output) -> io::Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, tokio::io::stdin());
    let mut skipping = false;
    loop {
        let mut line = Vec::new();
        if (&mut input).take(MAX_REQUEST_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0
        {
            return Ok(());
        }
        let overlong = line.len() > MAX_REQUEST_BYTES && !line.ends_with(b"\n");
        if std::mem::replace(&mut skipping, overlong) || line.trim_ascii().is_empty() {
            continue;
        }
        match if overlong { Err(message::too_large()) } else { message::read(line).await } {
            Ok(message) => {
                messages.send(with_arguments(message)).await.map_err(io::Error::other)?
            }
            Err(error) => output.clone().write(error).await?,
        }
    }
}

/// Puts a tool call's arguments back into it.
fn with_arguments(Message { mut typed, arguments, .. }: Message) -> ClientJsonRpcMessage {
    if let ClientJsonRpcMessage::Request(request) = &mut typed
        && let ClientRequest::CallToolRequest(call) = &mut request.request
    {
        call.params.arguments = arguments;
    }
    typed
}

#[derive(Clone)]
struct Output(Arc<Mutex<Stdout>>);

impl Output {
    async fn write(self, message: Value) -> io::Result<()> {
        let mut stdout = self.0.lock().await;
        stdout.write_all(format!("{message}\n").as_bytes()).await?;
        stdout.flush().await
    }
}

struct Lines {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
    client_gone: CancellationToken,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.clone().write(serde_json::json!(message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.incoming.recv().await;
        if message.is_none() {
            self.client_gone.cancel();
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.0.lock().await.flush().await
    }
}
