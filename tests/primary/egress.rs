//! The only name used that resolves is `localhost`. Others are denied before any lookup.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::support::World;
use crate::{passes, world};

/// A server that answers with the request's head, and then with many megabytes.
fn echo() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = write!(
                stream,
                "HTTP/1.0 200 OK\r\n\r\n{}\n{}",
                head.join("|").to_lowercase(),
                ".".repeat(8 << 20)
            );
        }
    });
    port
}

#[test]
fn an_allowed_domain_is_reached_by_http_and_through_a_tunnel() {
    let (world, port) = (world("network: {allowed: [localhost, defaults]}"), echo());
    let script = format!(
        "
head, rest = proxied('GET', 'http://LocalHost:{port}/path?q').read().decode().split('\\n')
assert head.startswith('get /path?q http/1.1') and 'host: localhost:{port}' in head and len(rest) == 8 << 20, head
tunnel = gateway()
tunnel.set_tunnel('localhost', {port})
tunnel.request('GET', '/inner')
head, rest = tunnel.getresponse().read().decode().split('\\n')
assert head.startswith('get /inner') and len(rest) == 8 << 20
assert proxied('CONNECT', 'localhost:1').status == 403"
    );
    passes(&world, &["--allow-address", &format!("127.0.0.1:{port}")], &script)
        .says("network.allowed.defaults is closed");
    let log: Vec<_> = world
        .audit()
        .iter()
        .map(|line| json!([line["event"], line["verdict"], line["port"]]))
        .collect();
    let allowed = json!(["network", "allowed", port]);
    assert_eq!(log, [allowed.clone(), allowed, json!(["network", "denied", 1])]);
}

#[test]
fn a_scheme_or_a_blocked_ecosystem_narrows_what_is_reached() {
    let port = echo();
    for (network, statuses) in [
        ("{allowed: ['https://localhost']}", (403, 200)),
        ("{allowed: ['http://localhost']}", (200, 403)),
        ("{allowed: [local]}", (200, 200)),
        ("{allowed: [localhost], blocked: [local]}", (403, 403)),
    ] {
        let world = World::empty();
        world.workflow(&format!("network: {network}"));
        world.write("work/lists.json", r#"{"local": ["localhost"]}"#);
        let script = format!(
            "plain, tunnel = proxied('GET', 'http://localhost:{port}/'), proxied('CONNECT', 'localhost:{port}')
assert (plain.status, tunnel.status) == {statuses:?}"
        );
        let address = format!("127.0.0.1:{port}");
        passes(&world, &["--allow-address", &address, "--ecosystems", "lists.json"], &script);
    }
}

#[test]
fn no_spelling_gets_past_the_lists() {
    let (world, port) =
        (world("network: {allowed: [localhost], blocked: [ads.localhost]}"), echo());
    let script = format!(
        "
for host in ['127.0.0.1', '2130706433', '0x7f.1', '[::1]', '[::ffff:127.0.0.1]', 'notlocalhost', 'localhost.evil.test',
             'ads.localhost', 'ADS.localhost', 'ads.localhost.', 'x.ads.localhost', 'localhost@127.0.0.1']:
    assert proxied('CONNECT', host + ':{port}').status == 403, host
    assert proxied('GET', 'http://' + host + ':{port}/').status == 403, host"
    );
    passes(&world, &["--allow-address", "127.0.0.1"], &script)
        .says("add `- localhost.evil.test` under network.allowed");
}

#[test]
fn an_allowed_name_or_literal_that_is_a_private_address_is_denied() {
    let port = echo();
    let script = format!(
        "for host in ['localhost', '127.0.0.1']: assert proxied('CONNECT', host + ':{port}').status == 403"
    );
    passes(&world("network: {allowed: [localhost, 127.0.0.1]}"), &[], &script)
        .says("pass --allow-address");
    passes(&world(""), &["--allow-address", "127.0.0.1"], &script);
}
