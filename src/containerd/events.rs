//! Sends a task's events to containerd, in order, from a thread of their own so that no request
//! waits.
//!
//! It sends each event as it is given, and relies on the task to put nothing of an enclave in one.

use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use containerd_shim_protos::api::ForwardRequest;
use containerd_shim_protos::protobuf::MessageDyn;
use containerd_shim_protos::protobuf::well_known_types::any::Any;
use containerd_shim_protos::shim::event::Envelope;
use containerd_shim_protos::ttrpc::context;
use containerd_shim_protos::{Client, EventsClient};

/// Enough to outlast a restart of containerd. After a longer absence containerd asks each task for
/// its state.
const ATTEMPTS: u32 = 5;
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Events(Sender<(&'static str, Box<dyn MessageDyn>)>);

impl Events {
    /// The thread ends once every clone is dropped and the last event is sent.
    pub fn start(address: String, namespace: String) -> (Self, JoinHandle<()>) {
        let (sender, queue) = mpsc::channel::<(&str, Box<dyn MessageDyn>)>();
        let forwarder = thread::spawn(move || {
            for (topic, event) in queue {
                for _ in 0..ATTEMPTS {
                    match send(&address, &namespace, topic, &*event) {
                        Ok(()) => break,
                        Err(_) => thread::sleep(TIMEOUT),
                    }
                }
            }
        });
        (Self(sender), forwarder)
    }

    pub fn publish(&self, topic: &'static str, event: impl MessageDyn) {
        // The forwarder outlives every sender.
        let _ = self.0.send((topic, Box::new(event)));
    }
}

/// Each event gets a new connection, since a restart of containerd ends the old one.
fn send(address: &str, namespace: &str, topic: &str, event: &dyn MessageDyn) -> Result<()> {
    // containerd wants the bare name of the type, where `Any::pack` would put a host before it.
    let type_url = event.descriptor_dyn().full_name().into();
    let event = Any { type_url, value: event.write_to_bytes_dyn()?, ..Default::default() };
    let envelope = Envelope {
        timestamp: Some(SystemTime::now().into()).into(),
        namespace: namespace.into(),
        topic: topic.into(),
        event: Some(event).into(),
        ..Default::default()
    };
    let request = ForwardRequest { envelope: Some(envelope).into(), ..Default::default() };
    let socket = UnixStream::connect(address.trim_start_matches("unix://"))?;
    let client = EventsClient::new(Client::new(socket.into_raw_fd())?);
    client.forward(context::with_duration(TIMEOUT), &request)?;
    Ok(())
}
