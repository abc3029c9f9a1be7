//! The HTTP client for everything that Pinhole itself reaches.

use std::time::Duration;

use url::{Host, Url};

/// A client that follows no redirect, since its requests carry credentials.
pub fn client() -> reqwest::ClientBuilder {
    choose_cryptography();
    reqwest::Client::builder()
        .user_agent(concat!("pinhole/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(30))
}

/// A client for `url` alone. Plain HTTP on this machine works without any certificate authority.
pub fn client_for(url: &Url) -> reqwest::ClientBuilder {
    if url.scheme() == "http" && is_loopback(url) {
        return client().tls_certs_only([]).no_proxy();
    }
    client()
}

/// Must come before any TLS client is made, a library's own included.
pub fn choose_cryptography() {
    // An error means that an earlier call installed it.
    #[expect(
        deprecated,
        reason = "ring builds in seconds with a C compiler alone; it lacks post-quantum key exchange"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Whether `url` names this machine, so that a request to it needs neither TLS nor a proxy.
pub fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}
