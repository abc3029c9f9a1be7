use std::fs;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::signature::{Ed25519KeyPair, KeyPair};
use tokio::io::AsyncWriteExt;

use super::*;

/// One ASN.1 value in DER.
fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = u8::try_from(content.len()).unwrap();
    [&[tag][..], if length < 128 { &[] } else { &[0x81] }, &[length], &content].concat()
}

/// Writes a new key, and a certificate for 127.0.0.1 that is signed with it. Returns the latter.
fn issue(folder: &Path) -> reqwest::Certificate {
    let sequence = |parts: &[&[u8]]| der(0x30, parts);
    let bits = |bytes: &[u8]| der(3, &[&[0], bytes]);
    let secret = Ed25519KeyPair::generate_pkcs8(&ring::rand::SystemRandom::new()).unwrap();
    let key = Ed25519KeyPair::from_pkcs8(secret.as_ref()).unwrap();
    let ed25519 = sequence(&[&[6, 3, 43, 101, 112]]);
    let name = sequence(&[&der(0x31, &[&sequence(&[&[6, 3, 85, 4, 3], &der(12, &[b"test"])])])]);
    let validity = sequence(&[&der(23, &[b"200101000000Z"]), &der(24, &[b"99991231235959Z"])]);
    let public = sequence(&[&ed25519, &bits(key.public_key().as_ref())]);
    let loopback = der(4, &[&sequence(&[&der(0x87, &[&[127, 0, 0, 1]])])]);
    let extensions = der(0xa3, &[&sequence(&[&sequence(&[&[6, 3, 85, 29, 17], &loopback])])]);
    let version_and_serial = [0xa0, 3, 2, 1, 2, 2, 1, 1];
    let signed =
        sequence(&[&version_and_serial, &ed25519, &name, &validity, &name, &public, &extensions]);
    let certificate = sequence(&[&signed, &ed25519, &bits(key.sign(&signed).as_ref())]);
    for (file, label, bytes) in
        [("cert.pem", "CERTIFICATE", &*certificate), ("key.pem", "PRIVATE KEY", secret.as_ref())]
    {
        // As an editor on Windows would save it.
        let text = STANDARD.encode(bytes);
        let pem = format!("\u{feff}-----BEGIN {label}-----\r\n{text}\r\n-----END {label}-----\r\n");
        fs::write(folder.join(file), pem).unwrap();
    }
    reqwest::Certificate::from_der(&certificate).unwrap()
}

#[tokio::test]
async fn https_is_served_beside_stalled_handshakes_and_a_reload_changes_the_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let (certificate, key) = (folder.path().join("cert.pem"), folder.path().join("key.pem"));
    let first = issue(folder.path());
    let tls = Tls::load(&certificate, &key).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let router = Router::new().fallback(async || "hello");
    tokio::spawn(serve(listener, router, Some(tls.clone()), CancellationToken::new()));
    let get = async |trusted: &reqwest::Certificate| {
        let client = crate::http::client().no_proxy().tls_certs_only([trusted.clone()]).build();
        client?.get(format!("https://{address}/")).send().await?.text().await
    };
    let mut stalled = TcpStream::connect(address).await.unwrap();
    stalled.write_all(&[0x16, 3, 1]).await.unwrap();
    assert_eq!(get(&first).await.unwrap(), "hello");

    let old_key = fs::read(&key).unwrap();
    let second = issue(folder.path());
    assert!(get(&second).await.is_err());
    tls.reload().unwrap();
    assert!(get(&first).await.is_err());

    fs::write(&key, old_key).unwrap();
    assert!(tls.reload().unwrap_err().to_string().contains("is not the key of"));
    assert_eq!(get(&second).await.unwrap(), "hello");

    let problem = |certificate, key| Tls::load(certificate, key).err().unwrap().to_string();
    assert!(problem(&key, &certificate).contains("key.pem holds no certificate"));
    assert!(problem(&certificate, &certificate).contains("cert.pem holds no private key"));
}
