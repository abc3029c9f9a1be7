//! The operator's own proxy, on a network that has no other way out.
//!
//! It is named by the usual variables: `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.
//! Guarantees that its credentials go to that proxy alone, and into no message.

use std::io;

use axum::http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const VARIABLES: &str = "HTTPS_PROXY https_proxy HTTP_PROXY http_proxy ALL_PROXY all_proxy";
const MAX_HEAD_BYTES: usize = 16 << 10;
pub const WANTS_LOGIN: &str = "this host's proxy wants a login; write it in the proxy's URL, as http://USER:PASSWORD@HOST:PORT";

pub struct Proxies(Matcher);

pub struct Proxy(Intercept);

impl Proxies {
    /// Warns of a proxy that cannot be used, such as one that speaks SOCKS.
    pub fn from_environment(is_needed: bool) -> Self {
        let first = |name: &str| {
            let mut names = [name.to_uppercase(), name.to_owned()].into_iter();
            let value = names.find_map(|name| std::env::var(name).ok()).unwrap_or_default();
            if name != "no_proxy" && is_misread(&value) { String::new() } else { value }
        };
        let matcher = Matcher::builder().all(first("all_proxy")).no(first("no_proxy"));
        let proxies = Self(matcher.http(first("http_proxy")).https(first("https_proxy")).build());
        let is_bad = |name: &&str| std::env::var(name).is_ok_and(|value| is_misread(&value));
        for name in VARIABLES.split(' ').filter(|name| is_needed && is_bad(name)) {
            tracing::warn!(
                "{name} is not a URL, so the agent's connections do not go through that proxy; \
                 percent-encode its user and password"
            );
        }
        let any_site = ["http://site.invalid", "https://site.invalid"].map(Uri::from_static);
        let mut named = any_site.iter().filter_map(|site| proxies.0.intercept(site));
        if let Some(proxy) = named.find(|proxy| is_needed && !is_usable(proxy)) {
            tracing::warn!(
                "the agent's connections do not go through {}, since only an http:// proxy can be used",
                proxy.uri()
            );
        }
        proxies
    }

    /// The proxy that the operator's own client would use.
    pub fn choose(&self, scheme: &str, host: &str) -> Option<Proxy> {
        self.0.intercept(&format!("{scheme}://{host}").parse().ok()?).filter(is_usable).map(Proxy)
    }
}

/// Whether a variable's value is no URL, or one whose login ends too early and would be taken for
/// the proxy's name.
fn is_misread(value: &str) -> bool {
    let authority = value.parse::<Uri>().ok().and_then(|url| url.authority().cloned());
    let logins = |text: &str| text.matches('@').count();
    !value.is_empty() && authority.is_none_or(|it| logins(it.as_str()) != logins(value))
}

fn is_usable(proxy: &Intercept) -> bool {
    proxy.uri().scheme_str() == Some("http")
}

impl Proxy {
    /// The value of `Proxy-Authorization`.
    pub fn login(&self) -> Option<&HeaderValue> {
        self.0.basic_auth()
    }

    pub async fn connect(&self) -> io::Result<TcpStream> {
        let url = self.0.uri();
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let connected = TcpStream::connect((host, url.port_u16().unwrap_or(80))).await;
        connected.map_err(|error| io::Error::other(format!("this host's proxy: {error}")))
    }

    /// Asks the proxy for a tunnel to `host`.
    pub async fn tunnel(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let mut stream = self.connect().await?;
        let login = self.login().and_then(|login| login.to_str().ok());
        let login = login.map(|login| format!("Proxy-Authorization: {login}\r\n"));
        let login = login.unwrap_or_default();
        let request =
            format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{login}\r\n");
        stream.write_all(request.as_bytes()).await?;
        // Whatever follows the head belongs to the tunnel, so no byte may be read ahead.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
            head.push(stream.read_u8().await?);
        }
        let status =
            String::from_utf8_lossy(&head).split_whitespace().nth(1).map(str::parse::<u16>);
        match status.filter(|_| head.len() < MAX_HEAD_BYTES) {
            Some(Ok(200..300)) => Ok(stream),
            Some(Ok(407)) => Err(io::Error::other(WANTS_LOGIN)),
            Some(Ok(status)) => Err(io::Error::other(format!("this host's proxy says {status}"))),
            _ => Err(io::Error::other("this host's proxy does not answer in HTTP")),
        }
    }
}
