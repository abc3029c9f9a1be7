//! Patterns and renames while a service runs.

use serde_json::json;

use crate::Owner;
use crate::support::service::{Client, Service, Told, caller};
use crate::support::{boolean, commit, request};

/// Everything of `acme` has room for one Boolean, but for `secret-*`. The callers are `a` and `b`.
fn serve(owner: &Owner, refresh: &str) -> Service {
    let repos = json!([
        {"repo": "acme/*", "sensitivity": "internal", "cap": "8/30d"},
        {"repo": "acme/secret-*", "sensitivity": "sealed"},
    ]);
    let callers =
        ["a", "b"].map(|name| caller(name, json!({"repos": ["acme/*"], "ask": ["script"]})));
    let service = json!({"refresh": refresh, "callers": callers});
    let workflow = json!({"enclaves": [{"script": {}, "repos": repos}], "service": service});
    owner.world.workflow(&workflow.to_string());
    Service::start(owner.pinhole(&["serve"]))
}

fn ask(client: &Client, repo: &str) -> Told {
    let script = "import os\nprint(str(os.path.exists('repo/newer.txt')).lower())";
    client.tool("enclave_run_script", &request(repo, boolean(), script))
}

#[test]
fn a_reload_finds_new_repositories_and_a_rename_gains_nothing() {
    let owner = Owner::new(&["acme/old", "acme/secret-a", "acme/secret-b"]);
    let mut service = serve(&owner, "1h");
    let (a, b) = (service.client("a"), service.client("b"));
    ask(&a, "acme/old").answers(false);

    owner.github.site().rename("acme/old", "acme/new");
    owner.github.site().rename("acme/secret-a", "acme/plain");
    owner.github.site().create("acme/added");
    service.reload();
    ask(&b, "acme/new").is_refused("cap");
    ask(&b, "acme/plain").is_refused("sealed");
    ask(&b, "acme/added").answers(false);

    // This ID was first seen at the reload.
    owner.github.site().rename("acme/added", "acme/moved");
    service.reload();
    ask(&a, "acme/moved").is_refused("cap");
    assert_eq!(owner.requests("plain.git") + owner.requests("secret"), 0);
}

#[test]
fn a_refresh_does_not_fetch_another_repository_that_took_the_name() {
    let owner = Owner::new(&["acme/site", "acme/docs", "acme/secret-a"]);
    let mut service = serve(&owner, "1s");
    {
        let mut site = owner.github.site();
        site.rename("acme/site", "acme/former");
        site.rename("acme/secret-a", "acme/site");
    }
    let warning = "cannot refresh acme/site: on GitHub";
    service.wait_for(warning, 1);
    owner.world.write("content/newer.txt", "");
    commit(&owner.world.path("content"));
    // Once three more refreshes have begun, one that began after the commit has ended.
    service.wait_for(warning, service.log().matches(warning).count() + 3);
    ask(&service.client("a"), "acme/docs").answers(true);
    ask(&service.client("a"), "acme/site").answers(false);
}
