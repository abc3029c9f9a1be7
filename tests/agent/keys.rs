//! A key that the provider rejects is the operator's fault, and is found before the charge.

use crate::support::TRUE;
use crate::support::provider::Reply;
use crate::{KEY, Scene};

#[test]
fn a_rejected_key_is_a_fault_that_costs_nothing() {
    for (profile, variable) in [("openai", "OPENAI_API_KEY"), ("anthropic", "ANTHROPIC_API_KEY")] {
        let scene = Scene::new(profile, "", "max-invocations: 1");
        let provider = scene.reader();
        provider.accept_only("sk-another");
        let called = scene.ask("call", &provider);
        called.is(2, "").says("rejects the key (HTTP 401)").says(variable);
        // The provider's own message quotes the key.
        assert!(!called.stderr.contains(KEY), "{called:?}");
        assert!(provider.received().iter().all(|request| request.body["model"].is_null()));

        // The budget and the one invocation are still there.
        provider.accept_only(KEY);
        scene.ask("call", &provider).is(0, TRUE);
        assert_eq!(scene.world.spent(), 6.0);
    }
}

#[test]
fn a_check_that_cannot_tell_stops_no_call() {
    let scene = Scene::new("openai", "", "");
    for status in [404, 429, 503] {
        let provider = scene.reader();
        provider.fix("/v1/models", Reply::error(status, "No"));
        scene.ask("try", &provider).is(0, TRUE);
        assert_eq!(provider.received()[0].path, "/v1/models");
    }
}
