//! The GitHub mock lets nothing pass that breaks GitHub's description of its API.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::support::github::{Github, Repo};

const HEADERS: &str = "user-agent: test\r\naccept: application/vnd.github+json\r\n\
    x-github-api-version: 2022-11-28\r\nauthorization: Bearer t\r\ncontent-type: application/json\r\n";

fn start(issue: serde_json::Value) -> Github {
    let github = Github::start();
    github.world().repos.insert("a/b".into(), Repo { issues: vec![issue], ..Repo::default() });
    github
}

fn send(github: &Github, line: &str, headers: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(github.url.trim_start_matches("http://")).unwrap();
    let framing = format!("host: mock\r\nconnection: close\r\ncontent-length: {}", body.len());
    write!(stream, "{line} HTTP/1.1\r\n{headers}{framing}\r\n\r\n{body}").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_request_that_breaks_the_description_is_noted_and_has_no_effect() {
    let github = start(json!({}));
    for (line, body, cause) in [
        ("GET /repos/a/b/isues", "", "operations.txt"),
        ("PUT /repos/a/b/issues", "", "no such operation"),
        ("GET /repos/a/b/issues/one", "", "want integer"),
        ("GET /repos/a/b/issues?stat=all", "", "`stat` is not declared"),
        ("GET /repos/a/b/issues?state=merged", "", "must be one of"),
        ("GET /repos/a/b/issues?since=yesterday", "", "date-time"),
        ("GET /repos/a/b/issues?page=1&page=2", "", "given twice"),
        ("GET /search/issues", "", "missing properties 'q'"),
        ("GET /repos/a/b/issues", "{}", "takes no body"),
        ("POST /repos/a/b/issues", "", "needs a body"),
        ("POST /repos/a/b/issues", r#"{"body":"b"}"#, "missing properties 'title'"),
        ("POST /repos/a/b/issues", r#"{"title":"t","draft":true}"#, "'draft' not allowed"),
        ("POST /repos/a/b/issues", r#"{"title":"t","labels":"bug"}"#, "want array"),
        ("POST /graphql", r#"{"document":""}"#, "missing properties 'query'"),
    ] {
        assert!(send(&github, line, HEADERS, body).starts_with("HTTP/1.1 422"), "{line}");
        let breaches = github.referee.take();
        assert!(breaches.len() == 1 && breaches[0].contains(cause), "{line}: {breaches:?}");
    }
    for name in ["user-agent", "accept", "x-github-api-version", "content-type"] {
        send(&github, "POST /repos/a/b/issues", &HEADERS.replace(name, "x"), r#"{"title":"t"}"#);
        assert!(github.referee.take()[0].contains(name));
    }
    assert_eq!(github.world().repos["a/b"].issues.len(), 1);
}

#[test]
fn a_response_has_only_declared_members_of_the_declared_types() {
    let github = start(json!({"title": "kept", "user": {"login": "a", "invented": 1}}));
    let response = send(&github, "GET /repos/a/b/issues?per_page=5&labels=7", HEADERS, "");
    assert!(response.contains("kept") && !response.contains("invented"), "{response}");
    assert_eq!(github.referee.take(), [""; 0]);

    github.world().repos.get_mut("a/b").unwrap().issues[0]["title"] = 7.into();
    send(&github, "GET /repos/a/b/issues/1", HEADERS, "");
    assert!(github.referee.take()[0].contains("want string"));
}

#[test]
#[should_panic(expected = "description of its API was broken")]
fn a_breach_fails_a_test_that_never_looks() {
    send(&start(json!({})), "GET /repos/a/b/isues", HEADERS, "");
}
