use super::*;
use crate::workflow::{McpServer, Transport};

const URL: &str = "https://pinhole.example/mcp";

fn server(settings: &str, more: &str) -> (Option<McpServer>, Vec<String>) {
    let text = format!("mcp-servers: {{s: {{url: '{URL}', allowed: [a], {settings}}}}}\n{more}");
    let (mut primary, unserved) = read(&Scene::new(&[]).load(&text));
    (primary.servers.pop(), unserved)
}

#[test]
fn timeouts_are_read_as_gh_aw_writes_them() {
    for (more, seconds) in [
        ("engine: copilot", [30, 3600, 60]),
        ("engine: {mcp: {tool-timeout: 1m30s}}", [30, 90, 90]),
        ("tools: {timeout: 300, startup-timeout: '${{ vars.LIMIT }}'}", [3, 300, 300]),
        ("engine: {mcp: {tool-timeout: 10m}}\ntools: {timeout: 200}", [30, 200, 200]),
    ] {
        let timeouts = server("", more).0.unwrap().timeouts;
        assert_eq!(
            [timeouts.start, timeouts.call, timeouts.silence].map(|it| it.as_secs()),
            seconds
        );
    }
}

#[test]
fn a_restriction_that_cannot_be_honoured_closes_the_server() {
    for (settings, more, key) in [
        ("", "tools: {timeout: '${{ inputs.limit }}'}", "tools.timeout"),
        ("", "tools: {startup-timeout: -1}", "tools.startup-timeout"),
        ("container: image", "", "mcp-servers.s.container"),
        ("network: {allowed: [a.test]}", "", "mcp-servers.s.network"),
        ("auth: {type: other}", "", "mcp-servers.s.auth"),
        ("headers: {a: '${{ steps.a.b }}'}", "", "mcp-servers.s"),
    ] {
        let (server, unserved) = server(settings, more);
        assert!(server.is_none() && unserved == [key], "{key}: {unserved:?}");
    }
    assert!(server("headers: {a: '${{ secrets.UNSET }}'}", "").0.is_some());
}

#[test]
fn an_identity_token_is_for_the_url_by_default_and_replaces_the_header() {
    for (auth, expected) in [("", URL), (", audience: a", "a")] {
        let settings = format!("headers: {{authorization: x}}, auth: {{type: github-oidc{auth}}}");
        let transport = server(&settings, "").0.unwrap().transport;
        let Transport::Http { headers, audience, .. } = transport else { panic!() };
        assert_eq!((audience.as_deref(), headers.len()), (Some(expected), 0));
    }
}

#[test]
fn only_for_the_engine_is_a_bare_server_required_and_open() {
    let servers = |has_defaults| {
        read(&Scene::new(&[]).load_with("mcp-servers: {s: {command: a}}", has_defaults).unwrap())
            .0
            .servers
    };
    assert!(
        servers(false).is_empty()
            && servers(true)[0].is_required
            && servers(true)[0].allowed == ["*"]
    );
    assert!(
        !server("", "").0.unwrap().is_required
            && server("required: true", "").0.unwrap().is_required
    );
}

#[test]
fn a_timeout_outlives_the_tools_beside_it() {
    let (server, unserved) = server("", "tools: {timeout: 5, invented: 1}");
    assert_eq!(server.unwrap().timeouts.call.as_secs(), 5);
    assert_eq!(unserved, ["tools.invented"]);
}

#[test]
fn a_server_that_is_an_expression_closes_only_itself() {
    let text = "mcp-servers: {a: '${{ needs.a.b }}', b: {command: b}}";
    let (primary, unserved) = read(&Scene::new(&[]).load_with(text, true).unwrap());
    assert_eq!(unserved, ["mcp-servers.a"]);
    assert_eq!(primary.servers[0].timeouts.start.as_secs(), 120);
}
