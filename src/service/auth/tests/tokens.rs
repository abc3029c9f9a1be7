//! Which tokens pass, and as whom.

use ring::hmac;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::super::mock::{AUDIENCE, Issuer, Key, encode};
use super::{Door, caller};

#[tokio::test]
async fn a_token_is_known_by_its_digest_alone() {
    let digest = hex::encode(Sha256::digest("open-sesame"));
    let door = Door::new(json!([{"name": "laptop", "token-sha256": digest}]));
    let identity = door.authenticator.identify(&door.callers, "open-sesame").await.unwrap();
    assert_eq!((identity.caller.name.as_str(), identity.run), ("laptop", None));
    for wrong in ["open-sesame ", "OPEN-SESAME", &digest, "a.b.c", ".."] {
        door.rejects(wrong, "no caller has its `token-sha256`").await;
    }
    door.rejects("", "empty or too long").await;
    door.rejects(&"a".repeat(20_000), "empty or too long").await;
    assert!(door.authenticator.identify(&[], "open-sesame").await.is_none());
}

#[tokio::test]
async fn an_identity_token_names_its_caller_and_run() {
    let issuer = Issuer::start();
    let door = Door::of(&issuer);
    for (changes, run) in [
        (json!({"run_attempt": "2"}), Some(("100", "2"))),
        (json!({"run_id": 7, "run_attempt": null}), Some(("7", "1"))),
        (json!({"run_id": null}), None),
        (json!({"aud": ["another", AUDIENCE], "nbf": null, "iat": null}), Some(("100", "1"))),
    ] {
        let identity = door.authenticator.identify(&door.callers, &issuer.token(changes)).await;
        assert_eq!(identity.unwrap().run, run.map(|(id, attempt)| (id.into(), attempt.into())));
    }
    assert_eq!(issuer.site().requests.len(), 2, "one document and one set of keys");
}

#[tokio::test]
async fn each_wrong_claim_is_rejected_with_its_reason() {
    let issuer = Issuer::start();
    let (door, now) = (Door::of(&issuer), jiff::Timestamp::now().as_second());
    for (changes, reason) in [
        (json!({"exp": now - 31}), "it has expired"),
        (json!({"exp": null}), "no proper `exp`"),
        (json!({"exp": "99999999999"}), "no proper `exp`"),
        (json!({"nbf": now + 3000}), "not valid yet"),
        (json!({"iat": now + 3000}), "time of issue"),
        (json!({"aud": "https://other.example"}), r#"`aud` is "https://other.example""#),
        (json!({"aud": []}), "`aud` is []"),
        (json!({"aud": null}), "`aud` is null"),
        (json!({"iss": format!("{}/", issuer.url)}), "no caller has the issuer"),
        (json!({"iss": [issuer.url]}), "it has no issuer"),
        (json!({"repository_id": "47110"}), r#"not sdk, since `repository_id` is "47110""#),
        (json!({"repository_id": ["4711"]}), "`repository_id` is"),
        (json!({"repository_id": null}), "`repository_id` is null"),
        (json!({"repository_id": "\u{9b}2J\n"}), r#"is "?2J\n""#),
    ] {
        door.rejects(&issuer.token(changes), reason).await;
    }
}

#[tokio::test]
async fn numbers_and_booleans_match_as_text_and_the_first_caller_wins() {
    let issuer = Issuer::start();
    let door = Door::new(json!([
        caller("protected", &issuer, json!({"repository_id": 4711, "ref_protected": true})),
        caller("owner", &issuer, json!({"repository_owner": "acme"})),
    ]));
    for (changes, name) in [
        (json!({}), "protected"),
        (json!({"repository_id": 4711, "ref_protected": true}), "protected"),
        (json!({"ref_protected": "false"}), "owner"),
    ] {
        assert_eq!(door.answer(&issuer.token(changes)).await, name);
    }
}

#[tokio::test]
async fn only_the_published_key_and_its_algorithm_will_do() {
    let issuer = Issuer::start();
    let (door, claims) = (Door::of(&issuer), issuer.claims(json!({})));
    let other = Key::rsa("first", 1);
    door.rejects(&other.sign(json!({}), &claims), "signature is wrong").await;
    door.rejects(&other.sign(json!({"jwk": other.public()}), &claims), "signature is wrong").await;
    door.rejects(&Key::p256("first").sign(json!({}), &claims), "does not fit its key").await;
    door.rejects(&issuer.key.sign(json!({"alg": "PS256"}), &claims), "does not fit its key").await;
    door.rejects(&issuer.key.sign(json!({"crit": ["x"], "x": 1}), &claims), "malformed").await;

    let good = issuer.token(json!({"repository_id": "1"}));
    let parts: Vec<_> = good.split('.').collect();
    let edited = format!("{}.{}.{}", parts[0], encode(claims.to_string()), parts[2]);
    door.rejects(&edited, "signature is wrong").await;
    door.rejects(&format!("{}.", unsigned("none", "first", &claims)), "unknown algorithm").await;
}

#[tokio::test]
async fn nothing_published_serves_as_a_shared_secret() {
    let issuer = Issuer::start();
    let secret = issuer.key.public().to_string();
    issuer.site().keys[0].as_object_mut().unwrap().remove("alg");
    issuer.site().keys.push(json!({"kty": "oct", "kid": "shared", "k": encode(&secret)}));
    let door = Door::of(&issuer);
    for id in ["first", "shared"] {
        let message = unsigned("HS256", id, &issuer.claims(json!({})));
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let token = format!("{message}.{}", encode(hmac::sign(&key, message.as_bytes())));
        door.rejects(&token, "does not fit its key").await;
    }
    assert_eq!(door.answer(&issuer.token(json!({}))).await, "sdk");
}

#[tokio::test]
async fn keys_of_other_kinds_and_uses_are_passed_over() {
    let issuer = Issuer::start();
    let (curve, cipher, claims) = (Key::p256("ec"), Key::rsa("enc", 1), issuer.claims(json!({})));
    let nameless = issuer.key.sign(json!({"kid": null}), &claims);
    assert_eq!(Door::of(&issuer).answer(&nameless).await, "sdk");

    let mut for_encryption = cipher.public();
    for_encryption["use"] = "enc".into();
    issuer.site().keys.extend([json!({"kty": "new"}), json!(1), for_encryption, curve.public()]);
    let door = Door::of(&issuer);
    assert_eq!(door.answer(&curve.sign(json!({}), &claims)).await, "sdk");
    door.rejects(&cipher.sign(json!({}), &claims), r#"has no key "enc""#).await;
    door.rejects(&nameless, "has no key null").await;
}

fn unsigned(algorithm: &str, id: &str, claims: &Value) -> String {
    let header = json!({"alg": algorithm, "kid": id});
    format!("{}.{}", encode(header.to_string()), encode(claims.to_string()))
}
