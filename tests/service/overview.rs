//! The owner's first steps, and what the owner is shown afterwards.

use std::fs;

use serde_json::json;

use crate::support::service::Service;
use crate::support::{CANARY, World};
use crate::{ASK, OTHER, Owner, REPO, everything, has_file};

/// `a` has spent 12 bits of [`REPO`]. Then `b`, with a cap of its own, spent 6 of each repository.
fn after_four_calls() -> Owner {
    let mut owner = Owner::new("64/30d");
    owner.add("b", everything());
    owner.callers()[1]["cap"] = json!("8/7d");
    let service = owner.serve();
    for (caller, repo, name) in
        [("a", REPO, "x"), ("a", REPO, "y"), ("b", REPO, "x"), ("b", OTHER, "x")]
    {
        service.client(caller).tool(ASK, &has_file(repo, name)).answers(false);
    }
    owner
}

#[test]
fn a_starter_workflow_serves_as_it_is_and_answers_once_a_token_is_pasted_in() {
    let mut world = World::empty();
    world.repo(REPO, &[("requirements.txt", "paylib==1.4\n")]);
    let starter = world.run(&["init", "--service", REPO]).succeeds().stdout.clone();
    world.write("workflow.md", &starter);
    let mut service = Service::start(world.pinhole(&["serve"]));

    let printed = world.run(&["token", "laptop"]).succeeds().stdout.clone();
    let token = printed.split("PINHOLE_TOKEN=").nth(1).unwrap().lines().next().unwrap();
    assert_eq!(service.client(token).status(), 401);
    let lines = printed[printed.find("    - name").unwrap()..]
        .replace("repos: []", "repos: [acme/billing]")
        .replace("ask: []", "ask: [depends-on]");
    world.write("workflow.md", starter.replace("callers: []", &format!("callers:\n{lines}")));
    service.reload();
    let arguments = json!({"package": "paylib", "below": "2"});
    let request = json!({"privateRepo": REPO, "question": "depends-on", "arguments": arguments});
    service.client(token).tool(ASK, &request).answers("yes");
}

#[test]
fn runs_lists_the_latest_first_with_their_callers_and_spending() {
    let owner = after_four_calls();
    let runs = |options: &[&str]| {
        let lines = owner.world.run(&[&["runs", "--json"], options].concat()).lines();
        json!(Vec::from_iter(lines.iter().map(|run| [&run["caller"], &run["calls"], &run["bits"]])))
    };
    let (a, b) = (json!(["a", 2, {REPO: 12}]), json!(["b", 2, {REPO: 6, OTHER: 6}]));
    assert_eq!(runs(&[]), json!([b, a]));
    assert_eq!(runs(&["--limit", "1"]), json!([b]));
    assert_eq!(runs(&["--caller", "a"]), json!([a]));
    assert!(owner.world.run(&["runs"]).succeeds().stdout.contains("12 of acme/billing"));
    assert!(owner.world.run(&["runs", "--caller", "c"]).stdout.starts_with("There is no run of c"));
}

#[test]
fn the_html_report_shows_each_cap_and_needs_no_other_file() {
    let owner = after_four_calls();
    owner.ledger().execute("UPDATE calls SET caller = '<script>' WHERE caller = 'a'", []).unwrap();
    let page = owner.world.run(&["report", "--format", "html"]).succeeds().stdout.clone();
    for shown in [
        "Do not publish",
        "<strong>All callers</strong>: 18 bits spent and 46 left of 64/30d",
        "<strong>All callers</strong>: 6 bits spent and 58 left of 64/30d",
        "<strong>The share of b</strong>: 6 bits spent and 2 left of 8/7d",
        "<td>&lt;script&gt;</td><td>2</td><td>12</td>",
        "Bits come back",
    ] {
        assert!(page.contains(shown), "no {shown:?} in {page}");
    }
    for absent in ["<script", "<link", "src=", "url(", "@import", "://", CANARY] {
        assert!(!page.contains(absent), "{absent:?} is in {page}");
    }
    owner.world.run(&["report", "--format", "html", "--run", "x"]).is(2, "").says("all runs");
}

#[test]
fn the_demo_reaches_a_cap_and_leaves_nothing_behind() {
    let world = World::empty();
    let shown = world.run(&["demo", "service"]).succeeds().stdout.clone();
    assert_eq!(shown.matches(r#"{"status":"ok","result":true}"#).count(), 3, "{shown}");
    assert!(shown.contains("0 remain under the cap of 18/30d"), "{shown}");
    assert_eq!(fs::read_dir(world.path("tmp")).unwrap().count(), 0);
}
