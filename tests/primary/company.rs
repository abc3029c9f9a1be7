//! Clients that ignore the proxy variables, and a company's own proxy and certificates. The network
//! is that of `company.py`, so not even a look-up leaves the test.

use std::process::Command;

use serde_json::json;

use crate::support::{Ran, World, finish, start};
use crate::{agent, world};

const ALLOWED: &str =
    "network: {allowed: [intranet.test, outside.test], blocked: [ads.outside.test]}";
const PROXY: &str = "http://staff:p%40ss@127.0.0.1:3128";
/// Both ignore the proxy variables. `greet` starts TLS, and gives the reply up to its own echo.
const DIRECT: &str = "
import socket, ssl
def get(host, path='/', **headers):
    connection = http.client.HTTPConnection(host)
    connection.request('GET', path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode()
def greet(host, name):
    out = ssl.MemoryBIO()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), out, server_hostname=name)
    assert fails(tls.do_handshake)
    greeting, connection, reply = out.read(), socket.create_connection((host, 443)), b''
    connection.sendall(greeting)
    while not reply.endswith(greeting) and (more := connection.recv(4096)): reply += more
    return reply.replace(greeting, b'<echo>')
DENIED = bytes([21, 3, 3, 0, 2, 2, 49])
";

fn at_company(world: &World, proxy: &str, options: &[&str], script: &str) -> Ran {
    let inner = agent(world, options, &format!("{DIRECT}\n{script}"));
    let mut outer = Command::new("python3");
    outer.args(["-c", include_str!("company.py")]).arg(inner.get_program()).args(inner.get_args());
    outer.current_dir(world.path("work")).env_clear();
    outer.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let ran = finish(start(outer.envs([("HTTP_PROXY", proxy), ("HTTPS_PROXY", proxy)]), ""));
    ran.succeeds();
    ran
}

#[test]
fn a_client_that_ignores_the_proxy_passes_the_same_checks() {
    let world = world(ALLOWED);
    let script = "
assert get('intranet.test', '/a?b') == (200, 'site intranet.test /a?b')
assert greet('intranet.test', 'intranet.test') == b'<echo>'
for name in ['other.test', 'ads.outside.test']:
    assert fails(lambda: socket.gethostbyname(name + '.'))
    assert get('intranet.test', Host=name)[0] == 403 and greet('intranet.test', name) == DENIED
assert get('private.outside.test')[0] == 403 and fails(lambda: socket.create_connection(('intranet.test', 3128)))";
    at_company(&world, "", &["--allow-address", "127.0.0.1"], script)
        .says("add `- other.test` under network.allowed");
    let log = world.audit();
    let other = log.iter().filter(|line| line["host"] == "other.test");
    assert_eq!(
        Vec::from_iter(other.map(|line| json!([line["verdict"], line["port"]]))),
        [53, 80, 443].map(|port| json!(["denied", port]))
    );
    at_company(&world, "", &[], "assert greet('intranet.test', 'intranet.test') == DENIED");
}

#[test]
fn allowed_traffic_goes_through_the_companys_proxy_whose_login_stays_outside() {
    let script = "
assert proxied('GET', 'http://outside.test/a').read() == b'proxy http://outside.test/a'
assert get('www.outside.test') == (200, 'proxy http://www.outside.test/')
assert greet('outside.test', 'outside.test') == b'proxy outside.test:443<echo>'
assert get('intranet.test') == (200, 'site intranet.test /')
for target in ['other.test:443', 'ads.outside.test:443', 'outside.test:22', 'private.outside.test:443']:
    assert proxied('CONNECT', target).status == 403, target
assert get('outside.test', '/broken') == (503, '') and proxied('TRACE', 'http://outside.test/').status == 502
assert proxied('GET', 'http://outside.test/private').headers['WWW-Authenticate'] == 'Basic'
for port in ['22x', '65558']:
    assert proxied('GET', f'http://outside.test:{port}/').status == 400, port
assert proxied('GET', 'http://outside.test:+80/').read() == b'proxy http://outside.test:80/'
assert 'staff' not in str(os.environ)";
    let ran = at_company(&world(ALLOWED), PROXY, &["--allow-address", "127.0.0.1:80"], script);
    assert!(!ran.stderr.contains("staff"));
}

#[test]
fn a_proxy_that_cannot_be_used_is_named_as_the_cause() {
    let (world, script) =
        (world(ALLOWED), "assert proxied('CONNECT', 'outside.test:443').status == 502");
    at_company(&world, "http://127.0.0.1:3128", &[], script).says("proxy wants a login");
    at_company(&world, "http://127.0.0.1:1", &[], script).says("this host's proxy: ");
    at_company(&world, "socks5://127.0.0.1:1", &[], script).says("only an http:// proxy");
    for login in ["http://staff:real secret", "http://staff:real#secret", "socks5://staff:secret/"]
    {
        let ran = at_company(&world, &format!("{login}@127.0.0.1:3128"), &[], "");
        assert!(!ran.says("HTTPS_PROXY is not a URL").stderr.contains("secret"));
    }
}

#[test]
fn the_companys_certificates_come_in_without_a_key_that_shares_their_file() {
    let block = |label: &str| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
    let world = world("");
    let file = world.write("home/ca/both.pem", block("PRIVATE KEY") + &block("CERTIFICATE"));
    world.write("home/ca/site.key", block("EC PRIVATE KEY"));
    let script = format!(
        "folder = os.environ['SSL_CERT_DIR']\nassert os.listdir(folder) == ['both.pem']
for path in [os.environ['NODE_EXTRA_CA_CERTS'], folder + '/both.pem']: assert open(path).read() == {:?}",
        block("CERTIFICATE")
    );
    let mut command = agent(&world, &[], &script);
    command.env("NODE_EXTRA_CA_CERTS", file).env("SSL_CERT_DIR", world.path("home/ca"));
    finish(start(&mut command, "")).succeeds();
}
