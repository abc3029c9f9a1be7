use std::fs;
use std::path::Path;

use tokio::io::AsyncWriteExt;

use super::*;

/// Writes a new key, and a certificate for 127.0.0.1 that is signed with it. Returns the latter.
fn issue(folder: &Path) -> reqwest::Certificate {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let (certificate, key) = (issued.cert.pem(), issued.signing_key.serialize_pem());
    for (file, pem) in [("cert.pem", certificate), ("key.pem", key)] {
        // As an editor on Windows would save it.
        fs::write(folder.join(file), format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
    }
    reqwest::Certificate::from_der(issued.cert.der()).unwrap()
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
