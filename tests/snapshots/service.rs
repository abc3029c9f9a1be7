//! What a service asks of its sources when it starts again.

use std::fs;

use serde_json::json;

use crate::support::World;
use crate::support::service::{Service, caller};
use crate::{add, count_packs, url};

#[test]
fn a_restart_fetches_only_what_has_changed_and_outlasts_a_source_that_is_gone() {
    let mut world = World::empty();
    let names = ["acme/a", "acme/b", "acme/c"];
    let repos = names.map(|name| {
        let repo = world.repo(name, &[]);
        world.source(name, &url(&repo));
        repo
    });
    let row = |name| {
        let history = name == "acme/b";
        json!({"repo": name, "sensitivity": "internal", "cap": "64/30d", "history": history})
    };
    let workflow = json!({
        "enclaves": [{"script": {}, "repos": names.map(row)}],
        "service": {"callers": [caller("laptop", json!({"repos": ["acme/*"], "ask": ["script"]}))]},
    });
    world.workflow(&workflow.to_string());
    let packs = count_packs(&world);
    let start = || Service::start(world.pinhole(&["serve"])).log();

    start();
    assert_eq!(packs(), 3);
    start();
    assert_eq!(packs(), 3);
    add(&repos[0], "new", "");
    fs::remove_dir_all(&repos[2]).unwrap();
    assert!(start().contains("cannot refresh acme/c, so it stays at"));
    assert_eq!(packs(), 4);
}
