//! Issuers that rotate their keys, fail, stall or answer wrongly.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;

use super::super::mock::{Issuer, Key, Site};
use super::{Door, caller};

fn fetches(issuer: &Issuer) -> usize {
    issuer.site().requests.iter().filter(|path| path.ends_with("configuration")).count()
}

async fn until_fetch(issuer: &Issuer, number: usize) {
    while fetches(issuer) < number {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn a_new_key_works_at_once_and_ends_the_one_it_replaces() {
    let issuer = Issuer::start();
    let (door, old) = (Door::of(&issuer), issuer.token(json!({})));
    assert_eq!(door.answer(&old).await, "sdk");
    let next = Key::rsa("second", 1);
    issuer.site().keys = vec![next.public()];
    assert_eq!(door.answer(&next.sign(json!({}), &issuer.claims(json!({})))).await, "sdk");
    door.rejects(&old, r#"has no key "first""#).await;
}

#[tokio::test]
async fn a_withdrawn_key_stops_working_once_the_keys_are_no_longer_fresh() {
    let issuer = Issuer::start();
    let (mut door, token) = (Door::of(&issuer), issuer.token(json!({})));
    door.authenticator.timing.fresh_for = Duration::ZERO;
    assert_eq!(door.answer(&token).await, "sdk");
    issuer.site().keys.clear();
    door.rejects(&token, "has no key").await;
}

#[tokio::test]
async fn unknown_key_ids_cause_few_fetches_and_keep_nobody_out() {
    let issuer = Issuer::start();
    let (door, claims, key) = (Door::of(&issuer), issuer.claims(json!({})), Key::p256(""));
    let tokens =
        Vec::from_iter((0..50).map(|id| key.sign(json!({"kid": id.to_string()}), &claims)));
    join_all(tokens.iter().map(|token| door.rejects(token, "has no key"))).await;
    assert_eq!(fetches(&issuer), 1, "requests at one time share a fetch");
    for token in &tokens {
        door.rejects(token, "has no key").await;
    }
    assert_eq!(fetches(&issuer), 3);
    assert_eq!(door.answer(&issuer.token(json!({}))).await, "sdk");
}

#[tokio::test]
async fn only_the_workflows_issuers_are_contacted() {
    let (ours, other) = (Issuer::start(), Issuer::start());
    let door = Door::of(&ours);
    door.rejects(&other.token(json!({})), "no caller has the issuer").await;
    let header = json!({"jku": format!("{}/.well-known/jwks", other.url)});
    let token = Key::rsa("first", 1).sign(header, &ours.claims(json!({})));
    door.rejects(&token, "signature is wrong").await;
    assert_eq!(other.site().requests, [""; 0]);
}

#[tokio::test]
async fn one_issuer_cannot_speak_for_anothers_caller() {
    let (first, second) = (Issuer::start(), Issuer::start());
    let door = Door::new(json!([
        caller("sdk", &first, json!({"repository_id": 4711})),
        caller("web", &second, json!({"repository_id": 1})),
    ]));
    door.rejects(&second.token(json!({})), "matches no caller: not web").await;
}

#[tokio::test]
async fn known_keys_outlast_an_outage_but_not_for_ever() {
    let issuer = Issuer::start();
    let (mut door, token) = (Door::of(&issuer), issuer.token(json!({})));
    door.authenticator.timing.fresh_for = Duration::ZERO;
    assert_eq!(door.answer(&token).await, "sdk");
    issuer.site().status = Some(503);
    assert_eq!(door.answer(&token).await, "sdk");
    issuer.site().stalled = true;
    assert_eq!(door.answer(&token).await, "sdk", "it does not wait for the next attempt");

    let issuer = Issuer::start();
    let (mut door, token) = (Door::of(&issuer), issuer.token(json!({})));
    let timing = &mut door.authenticator.timing;
    (timing.fresh_for, timing.usable_for) = (Duration::ZERO, Duration::from_millis(50));
    door.answer(&token).await;
    issuer.site().status = Some(503);
    tokio::time::sleep(Duration::from_millis(50)).await;
    door.rejects(&token, "could not be fetched").await;
}

#[tokio::test]
async fn an_issuer_that_was_down_at_first_is_tried_again_but_not_hammered() {
    let issuer = Issuer::start();
    let (door, token) = (Door::of(&issuer), issuer.token(json!({})));
    issuer.site().status = Some(500);
    door.rejects(&token, "could not be fetched").await;
    issuer.site().status = None;
    assert_eq!(door.answer(&token).await, "sdk");

    issuer.site().status = Some(500);
    let door = Door::of(&issuer);
    for _ in 0..20 {
        door.rejects(&token, "could not be fetched").await;
    }
    assert_eq!(fetches(&issuer), 2 + 3);
}

#[tokio::test]
async fn a_stalled_issuer_holds_up_no_other_and_a_hang_up_wastes_no_fetch() {
    let (slow, quick) = (Issuer::start(), Issuer::start());
    let claims = json!({"repository_id": 4711});
    let callers = json!([caller("slow", &slow, claims.clone()), caller("quick", &quick, claims)]);
    let (door, token) = (Door::new(callers), slow.token(json!({})));
    slow.site().stalled = true;
    let meanwhile = async {
        until_fetch(&slow, 1).await;
        door.answer(&quick.token(json!({}))).await
    };
    tokio::select! {
        answer = door.answer(&token) => panic!("{answer}"),
        answer = meanwhile => assert_eq!(answer, "quick"),
    }
    slow.site().stalled = false;
    assert_eq!((door.answer(&token).await.as_str(), fetches(&slow)), ("slow", 1));
}

#[tokio::test]
async fn a_fetch_that_stalls_is_given_up() {
    let issuer = Issuer::start();
    let mut door = Door::of(&issuer);
    door.authenticator.timing.timeout = Duration::from_millis(20);
    issuer.site().stalled = true;
    door.rejects(&issuer.token(json!({})), "could not be fetched").await;
}

#[tokio::test]
async fn keys_come_only_from_a_proper_discovery_document() {
    type Fault = fn(&mut Site);
    let faults: [(Fault, &str); 6] = [
        (|site| site.discovery["issuer"] = "https://other.example".into(), "names the issuer"),
        (|site| site.discovery["jwks_uri"] = json!(null), "no `jwks_uri`"),
        (
            |site| site.discovery["jwks_uri"] = "http://keys.invalid/".into(),
            "must start with https",
        ),
        (|site| site.discovery["padding"] = " ".repeat(300_000).into(), "over 256 KiB"),
        (|site| site.keys.push(" ".repeat(300_000).into()), "over 256 KiB"),
        (|site| site.status = Some(302), "302"),
    ];
    for (fault, reason) in faults {
        let issuer = Issuer::start();
        fault(&mut issuer.site());
        let discovery = super::super::discovery::Discovery::new(&issuer.url).unwrap();
        let error = format!("{:#}", discovery.keys().await.err().unwrap());
        assert!(error.contains(reason), "{error}");
        Door::of(&issuer).rejects(&issuer.token(json!({})), "could not be fetched").await;
        assert!(!issuer.site().requests.contains(&"/moved".into()));
    }
}
