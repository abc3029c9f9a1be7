//! The HTTP(S) proxy for `network.allowed`.
//!
//! Guarantees that the primary agent connects only to an allowed name, and only at a permitted
//! address. Relies on this proxy being the agent's only way out, and on the operator's own proxy, if
//! there is one, for the addresses that it finds for a name. It does not look inside TLS.

mod address;
mod company;
pub mod direct;
pub mod names;
mod pass;
mod tunnel;

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use axum::http::uri::Authority;
use axum::http::{Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use indexmap::IndexSet;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use url::Host;

pub use address::{Exception, open_ports};

use self::company::{Proxies, Proxy};
use self::pass::{forward, open_tunnel};
use crate::event::{Event, Recorder};
use crate::workflow::{Network, Scheme};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
/// How many different denials the operator is shown. The private log has all of them.
const MAX_SHOWN: usize = 50;
/// More than any real name has. The rest of a longer one is not logged.
const MAX_NAME_CHARS: usize = 256;

pub struct Egress {
    network: Network,
    exceptions: Vec<Exception>,
    proxies: Proxies,
    slow_names: Mutex<HashSet<String>>,
    recorder: Recorder,
    /// Whether denials are shown only after the run, because the agent is using the terminal.
    deferred: bool,
    denials: Mutex<IndexSet<String>>,
}

enum Failure {
    /// Holds the change that would allow the connection.
    Denied(String),
    Unreachable(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Tunnel,
    /// One request in plain HTTP.
    Request,
}

struct Server {
    stream: TcpStream,
    /// The operator's proxy, if it is the one that will read a request on `stream`.
    proxy: Option<Proxy>,
}

impl Egress {
    pub fn new(
        network: Network,
        exceptions: Vec<Exception>,
        recorder: Recorder,
        deferred: bool,
    ) -> Self {
        let proxies = Proxies::from_environment(network.describe().is_some());
        let (slow_names, denials) = Default::default();
        Self { network, exceptions, proxies, slow_names, recorder, deferred, denials }
    }

    /// Answers a CONNECT, or a request for an absolute URL. `held` is dropped when its tunnel closes.
    pub async fn serve(&self, request: Request<Incoming>, held: impl Send + 'static) -> Response {
        let (uri, tunnelled) = (request.uri(), request.method() == Method::CONNECT);
        // A port that is not a number must not pass for none.
        let has_no_port = |it: &Authority| it.as_str().trim_end_matches(':').ends_with(it.host());
        let is_default = !tunnelled && uri.authority().is_some_and(has_no_port);
        let port = uri.port_u16().or(is_default.then_some(80));
        let Some((host, port)) =
            uri.host().zip(port).filter(|_| tunnelled || uri.scheme_str() == Some("http"))
        else {
            return (StatusCode::BAD_REQUEST, "use CONNECT host:port, or an http:// URL\n")
                .into_response();
        };
        let host: String = host.chars().take(MAX_NAME_CHARS).collect();
        let purpose = if tunnelled { Purpose::Tunnel } else { Purpose::Request };
        let served = match self.open(&host, port, purpose).await {
            Ok(server) if tunnelled => {
                tokio::spawn(async move { (open_tunnel(request, server.stream).await, held) });
                Ok(Response::default())
            }
            Ok(server) => forward(request, server).await,
            Err(Failure::Unreachable(error)) => Err(error.into()),
            Err(Failure::Denied(_)) => {
                return (StatusCode::FORBIDDEN, format!("Pinhole does not allow {host}:{port}\n"))
                    .into_response();
            }
        };
        served
            .unwrap_or_else(|error| (StatusCode::BAD_GATEWAY, format!("{error}\n")).into_response())
    }

    /// Connects to a site if it is allowed, and records the attempt.
    async fn open(&self, host: &str, port: u16, purpose: Purpose) -> Result<Server, Failure> {
        let connected = timeout(CONNECT_TIMEOUT, self.connect(host, port, purpose)).await;
        let connected = connected.unwrap_or_else(|late| Err(Failure::Unreachable(late.into())));
        match &connected {
            Ok(server) => {
                let peer = server.stream.peer_addr().map(|peer| peer.to_string());
                let _ = server.stream.set_nodelay(true);
                self.record(host, port, "allowed", peer.unwrap_or_default());
            }
            Err(Failure::Denied(fix)) => self.deny(host, port, fix),
            Err(Failure::Unreachable(error)) => {
                self.record(host, port, "unreachable", error.to_string());
                self.show(format!("cannot reach {host}:{port}: {error}"));
            }
        }
        connected
    }

    /// A name is resolved only if it is allowed, and only once: the address checked is the one used.
    /// The operator's proxy, though, is given the name, and resolves it again.
    async fn connect(&self, host: &str, port: u16, purpose: Purpose) -> Result<Server, Failure> {
        let parsed = Host::parse(host.strip_suffix('.').unwrap_or(host));
        let is_secure = purpose == Purpose::Tunnel && port != 80;
        let (kind, scheme) =
            if is_secure { (Scheme::Https, "https") } else { (Scheme::Http, "http") };
        let Some(parsed) = parsed.ok().filter(|_| self.network.allows_with(host, kind)) else {
            return Err(Failure::Denied(how_to_allow(host)));
        };
        let name = parsed.to_string();
        let proxy = self.proxies.choose(scheme, &name).filter(|_| !is_localhost(&name));
        let found = match proxy {
            Some(_) => self.resolve_if_known(&name, port).await,
            None => resolve(host, port).await?,
        };
        let (permitted, others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|&target| address::is_permitted(target, &self.exceptions));
        // A proxy could choose any of the addresses.
        if let Some(other) = others.first().filter(|_| permitted.is_empty() || proxy.is_some()) {
            return Err(Failure::Denied(format!(
                "that is not port 80 or 443 of a public address; to allow it, pass --allow-address {other}"
            )));
        }
        // To the proxy, loopback would mean the proxy's own machine.
        let is_here = permitted.iter().any(|target| target.ip().to_canonical().is_loopback());
        let Some(proxy) = proxy.filter(|_| !is_here) else {
            return Ok(Server { stream: TcpStream::connect(&permitted[..]).await?, proxy: None });
        };
        let is_web_site = matches!(parsed, Host::Domain(_)) && address::WEB_PORTS.contains(&port);
        if permitted.is_empty() && !is_web_site {
            return Err(Failure::Denied(
                "only this host's proxy knows its address, so only ports 80 and 443 are open"
                    .into(),
            ));
        }
        Ok(match purpose {
            Purpose::Tunnel => Server { stream: proxy.tunnel(&name, port).await?, proxy: None },
            Purpose::Request => Server { stream: proxy.connect().await?, proxy: Some(proxy) },
        })
    }

    /// Behind a proxy, a host often has no name server for the internet, and each look-up would wait
    /// in vain. So a name that takes long is not looked up again.
    async fn resolve_if_known(&self, name: &str, port: u16) -> Vec<SocketAddr> {
        let slow = || self.slow_names.lock().unwrap_or_else(PoisonError::into_inner);
        if slow().contains(name) {
            return Vec::new();
        }
        let found = timeout(LOOKUP_TIMEOUT, resolve(name, port)).await;
        if found.is_err() {
            slow().insert(name.to_owned());
        }
        found.into_iter().flatten().flatten().collect()
    }

    fn deny(&self, host: &str, port: u16, fix: &str) {
        self.record(host, port, "denied", fix.to_owned());
        self.show(format!("denied {host}:{port}; {fix}"));
    }

    fn record(&self, host: &str, port: u16, verdict: &str, note: String) {
        let (host, verdict) = (host.to_owned(), verdict.into());
        self.recorder.record(Event::Network { host, port, verdict, note });
    }

    fn show(&self, denial: String) {
        let mut denials = self.denials.lock().unwrap_or_else(PoisonError::into_inner);
        if denials.len() < MAX_SHOWN && denials.insert(denial.clone()) && !self.deferred {
            tracing::warn!("{denial}");
        }
    }

    pub fn show_deferred(&self) {
        let denials = self.denials.lock().unwrap_or_else(PoisonError::into_inner);
        denials.iter().filter(|_| self.deferred).for_each(|denial| tracing::warn!("{denial}"));
    }
}

async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok(lookup_host((host.trim_matches(['[', ']']), port)).await?.collect())
}

/// Whether the name means the machine that it is used on.
fn is_localhost(name: &str) -> bool {
    name.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
}

fn how_to_allow(host: &str) -> String {
    let host = host.trim_matches(['[', ']']);
    format!(
        "to allow it, add `- {host}` under network.allowed, and see that network.blocked does not cover it"
    )
}
