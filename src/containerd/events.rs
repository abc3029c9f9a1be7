//! Sends a task's events to containerd, in order, from a thread of their own so that no request
//! waits.
//!
//! It sends each event as it is given, and relies on the task to put nothing of an enclave in one.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use containerd_shim::event::Event;
use containerd_shim::protos::protobuf::MessageDyn;
use containerd_shim::protos::ttrpc::context;
use containerd_shim::publisher::RemotePublisher;

/// Enough to outlast a restart of containerd. After a longer absence containerd asks each task for
/// its state.
const ATTEMPTS: u32 = 5;
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Events(Sender<(String, Box<dyn MessageDyn>)>);

impl Events {
    /// The thread ends once every clone is dropped and the last event is sent.
    pub fn start(address: String, namespace: String) -> (Self, JoinHandle<()>) {
        let (sender, queue) = mpsc::channel::<(String, Box<dyn MessageDyn>)>();
        let forwarder = thread::spawn(move || {
            for (topic, event) in queue {
                // Each event gets a new connection, since a restart of containerd ends the old one.
                let send = || {
                    let (context, event) = (context::with_duration(TIMEOUT), event.clone_box());
                    RemotePublisher::new(&address)?.publish(context, &topic, &namespace, event)
                };
                for _ in 0..ATTEMPTS {
                    match send() {
                        Ok(()) => break,
                        Err(_) => thread::sleep(TIMEOUT),
                    }
                }
            }
        });
        (Self(sender), forwarder)
    }

    pub fn publish(&self, event: impl Event) {
        // The forwarder outlives every sender.
        let _ = self.0.send((event.topic(), Box::new(event)));
    }
}
