//! Loading twice, as a service does. `tests/catalog` has the rest.

use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::Catalog;
use crate::store::{Ledger, Sources, State};

/// Serves the repositories of `acme` that are in `listed`, and a rate limit while that is null.
fn github(listed: Arc<Mutex<Value>>) -> url::Url {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let router = axum::Router::new().fallback(move |uri: Uri| {
        std::future::ready(match (listed.lock().unwrap().clone(), uri.path()) {
            (Value::Null, _) => Err(StatusCode::TOO_MANY_REQUESTS),
            (listed, "/orgs/acme/repos") => Ok(axum::Json(listed)),
            (_, "/repos/labs/x") => Ok(axum::Json(json!({"id": 9, "full_name": "labs/x"}))),
            _ => Err(StatusCode::NOT_FOUND),
        })
    });
    std::thread::spawn(move || {
        crate::gateway::runtime().unwrap().block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
        })
    });
    url.parse().unwrap()
}

#[test]
fn a_later_load_sees_what_has_changed_and_outlasts_an_outage() {
    let (listed, folder) = (Arc::new(Mutex::new(Value::Null)), tempfile::tempdir().unwrap());
    let sources = Sources::new([], Some(github(Arc::clone(&listed))));
    let catalog = Catalog::new(sources, Some(folder.path().join("state")));
    let load = |answer: Value, sensitivity: &str| {
        *listed.lock().unwrap() = answer;
        let repos =
            ["labs/x", "acme/*"].map(|name| json!({"repo": name, "sensitivity": sensitivity}));
        let file = folder.path().join("workflow.yml");
        std::fs::write(&file, json!({"enclaves": [{"script": {}, "repos": repos}]}).to_string())?;
        let workflow = catalog.load(&file)?;
        let repos = workflow.repos().into_iter();
        anyhow::Ok(Value::from_iter(repos.map(|(name, repo)| json!([name, repo.sensitivity]))))
    };
    let only = |name: &str, id: u64| json!([{"id": id, "full_name": name}]);
    assert!(load(Value::Null, "internal").is_err());
    assert_eq!(load(only("acme/a", 1), "internal").unwrap()[1], json!(["acme/a", "internal"]));
    assert_eq!(load(only("acme/b", 2), "internal").unwrap()[1], json!(["acme/b", "internal"]));
    // This is the first repository again, under a new name.
    assert_eq!(load(only("acme/c", 1), "internal").unwrap()[1], json!(["acme/c", "internal"]));
    let tightened = json!([["labs/x", "sealed"], ["acme/c", "sealed"]]);
    assert_eq!(load(Value::Null, "sealed").unwrap(), tightened);

    let ledger = Ledger::open(&State::open(Some(&folder.path().join("state"))).unwrap()).unwrap();
    assert_eq!(ledger.names_of("github 1").unwrap(), ["acme/a", "acme/c"]);
    assert_eq!(ledger.names_of("github 9").unwrap(), ["labs/x"]);
}
