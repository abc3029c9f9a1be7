//! Which key goes where. No request is sent.

use anyhow::Result;
use axum::http::HeaderMap;
use url::Url;

use crate::gateway::model::Provider;
use crate::gateway::model::account::Variables;
use crate::gateway::model::wire::Wire;
use crate::values::Profile::{self, Anthropic, OpenAi};

type Choose = fn(Profile, Option<&Url>, Variables) -> Result<Option<Provider>>;

const OPENAI: (&str, &str) = ("OPENAI_API_KEY", "sk-o");
const ANTHROPIC: (&str, &str) = ("ANTHROPIC_API_KEY", "sk-ant-a");
const COPILOT: (&str, &str) = ("COPILOT_GITHUB_TOKEN", "gho_c");
const PRIMARY: &str = "PINHOLE_PRIMARY_API_KEY";

/// The address and credential of a request, `none`, or the error.
fn route(choose: Choose, profile: Profile, url: Option<&str>, env: &[(&str, &str)]) -> String {
    let lookup = |name: &str| env.iter().find(|(key, _)| *key == name).map(|(_, v)| v.to_string());
    let provider = match choose(profile, url.map(|url| url.parse().unwrap()).as_ref(), &lookup) {
        Ok(Some(provider)) => provider,
        Ok(None) => return "none".into(),
        Err(error) => return error.to_string(),
    };
    let request = provider.request(&provider.client(), Wire::of(profile)[0], &HeaderMap::new());
    let request = request.build().unwrap();
    for (name, key) in env.iter().filter(|(name, _)| *name != "GITHUB_SERVER_URL") {
        assert!(!format!("{provider:?} {request:?}").contains(key), "{name} is printed");
    }
    let key = ["authorization", "x-api-key"].iter().find_map(|name| request.headers().get(*name));
    format!("{} {}", request.url(), key.map_or("-", |key| key.to_str().unwrap()))
}

#[test]
fn enclaves_use_their_profiles_key_or_else_copilot() {
    let route = |profile, env: &[_]| route(Provider::shared, profile, None, env);
    let all = [OPENAI, ANTHROPIC, COPILOT];
    assert_eq!(route(OpenAi, &all), "https://api.openai.com/v1/chat/completions Bearer sk-o");
    assert_eq!(route(Anthropic, &all), "https://api.anthropic.com/v1/messages sk-ant-a");
    assert_eq!(route(OpenAi, &[ANTHROPIC]), "none");
    assert_eq!(
        route(OpenAi, &[COPILOT]),
        "https://api.githubcopilot.com/chat/completions Bearer gho_c"
    );
    assert_eq!(
        route(Anthropic, &[COPILOT, ("GITHUB_SERVER_URL", "https://acme.ghe.com")]),
        "https://copilot-api.acme.ghe.com/v1/messages Bearer gho_c"
    );
}

#[test]
fn a_model_url_gets_no_key_that_is_meant_for_another() {
    let route = |url, env: &[_]| route(Provider::shared, OpenAi, Some(url), env);
    assert_eq!(
        route("http://m.test/v1/", &[ANTHROPIC, COPILOT]),
        "http://m.test/v1/chat/completions -"
    );
    assert_eq!(
        route("http://m.test/a?v=1", &[OPENAI]),
        "http://m.test/a/chat/completions?v=1 Bearer sk-o"
    );
    let copilot = "https://api.business.githubcopilot.com";
    assert_eq!(
        route(copilot, &[OPENAI, COPILOT]),
        format!("{copilot}/chat/completions token gho_c")
    );
    assert_eq!(route(copilot, &[OPENAI]), "this --model-url needs COPILOT_GITHUB_TOKEN");
    assert!(route("https://githubcopilot.com.test", &[COPILOT]).ends_with(" -"));
}

#[test]
fn a_malformed_url_or_key_is_an_error() {
    let route = |url, env: &[_]| route(Provider::shared, OpenAi, Some(url), env);
    assert!(route("localhost:8080", &[]).contains("must start with http://"));
    assert!(route("http://me:secret@m.test", &[]).contains("no credentials"));
    assert!(route("http://m.test", &[("OPENAI_API_KEY", "a\nb")]).contains("copy it again"));
}

#[test]
fn the_primary_key_goes_to_its_issuer_and_shuts_out_the_enclaves_keys() {
    let route = |profile, key| {
        route(Provider::primary, profile, None, &[OPENAI, ANTHROPIC, (PRIMARY, key)])
    };
    assert_eq!(route(Anthropic, "sk-ant-p"), "https://api.anthropic.com/v1/messages sk-ant-p");
    assert_eq!(route(OpenAi, "sk-ant-p"), "none");
    assert_eq!(route(OpenAi, "sk-p"), "https://api.openai.com/v1/chat/completions Bearer sk-p");
    assert_eq!(route(Anthropic, "sk-p"), "none");
    assert_eq!(route(Anthropic, "gho_p"), "https://api.githubcopilot.com/v1/messages Bearer gho_p");
}

#[test]
fn one_model_url_never_gets_both_vendors_keys() {
    let both = [OPENAI, ANTHROPIC];
    let route = |profile, url, env: &[_]| route(Provider::primary, profile, url, env);
    assert_eq!(
        route(OpenAi, Some("http://m.test/v1"), &both),
        "http://m.test/v1/chat/completions Bearer sk-o"
    );
    assert_eq!(route(Anthropic, Some("http://m.test/v1"), &both), "none");
    assert!(route(OpenAi, Some("http://m.test"), &both).contains("unset the other"));
    assert_eq!(
        route(Anthropic, Some("http://m.test"), &[ANTHROPIC]),
        "http://m.test/v1/messages sk-ant-a"
    );
    assert_eq!(
        route(Anthropic, Some("http://m.test"), &[(PRIMARY, "k-p")]),
        "http://m.test/v1/messages k-p"
    );
    assert_eq!(route(OpenAi, None, &[]), "none");
}

#[test]
fn the_limit_on_tokens_has_the_name_that_the_provider_reads() {
    let name = |url: &str| {
        Wire::Chat.token_limit(Provider::new(OpenAi, url.parse().unwrap(), None).unwrap().dialect())
    };
    assert_eq!(name("https://api.openai.com/v1"), "max_completion_tokens");
    assert_eq!(name("http://m.test/v1"), "max_tokens");
}

#[test]
fn copilot_gets_the_scheme_that_its_host_takes_for_that_kind_of_token() {
    for (host, classic) in [
        ("api.githubcopilot.com", "Bearer"),
        ("api.individual.githubcopilot.com", "Bearer"),
        ("copilot-api.acme.ghe.com", "Bearer"),
        ("api.business.githubcopilot.com", "token"),
        ("api.enterprise.githubcopilot.com", "token"),
    ] {
        let kinds = ["gho_c", "ghp_c", "ghs_c", "ghu_c"].map(|token| (token, classic));
        for (token, scheme) in kinds.into_iter().chain([("github_pat_c", "Bearer")]) {
            for profile in [OpenAi, Anthropic] {
                let url = format!("https://{host}");
                let sent = route(Provider::shared, profile, Some(&url), &[(COPILOT.0, token)]);
                assert!(sent.ends_with(&format!(" {scheme} {token}")), "{sent}");
            }
        }
    }
    let server = ("GITHUB_SERVER_URL", "https://github.acme.example");
    assert_eq!(
        route(Provider::shared, OpenAi, None, &[COPILOT, server]),
        "https://api.enterprise.githubcopilot.com/chat/completions token gho_c"
    );
}

#[test]
fn openais_models_start_on_responses_at_the_hosts_that_are_known_to_have_it() {
    for (url, model, wire) in [
        ("https://api.openai.com/v1", "o3", Wire::Responses),
        ("https://api.githubcopilot.com", "gpt-6-sol", Wire::Responses),
        ("https://api.githubcopilot.com", "gemini-3-pro", Wire::Chat),
        ("https://acme.openai.azure.com/openai/v1", "gpt-6-sol", Wire::Responses),
        ("http://models.example/v1", "gpt-6-sol", Wire::Chat),
    ] {
        let provider = Provider::new(OpenAi, url.parse().unwrap(), None).unwrap();
        assert_eq!(provider.likely_wire(Some(model)), wire, "{url} {model}");
    }
}

#[test]
fn the_key_is_checked_at_each_providers_own_route() {
    for (profile, base, path) in [
        (OpenAi, "https://api.openai.com/v1", "/v1/models"),
        (Anthropic, "https://api.anthropic.com", "/v1/models"),
        (Anthropic, "https://api.githubcopilot.com", "/models"),
        (OpenAi, "https://openrouter.ai/api/v1", "/api/v1/key"),
    ] {
        let provider = Provider::new(profile, base.parse().unwrap(), None).unwrap();
        assert_eq!(provider.list_models(&provider.client()).build().unwrap().url().path(), path);
    }
}

#[test]
fn a_claude_model_is_spelt_as_its_provider_does() {
    for (base, written, spelt) in [
        ("https://api.anthropic.com", "claude-haiku-4.5", "claude-haiku-4-5"),
        ("https://api.githubcopilot.com", "claude-haiku-4-5", "claude-haiku-4.5"),
        ("https://api.githubcopilot.com", "claude-opus-4-20250514", "claude-opus-4-20250514"),
        ("http://127.0.0.1:9", "claude-haiku-4.5", "claude-haiku-4.5"),
    ] {
        let provider = Provider::new(Profile::Anthropic, base.parse().unwrap(), None).unwrap();
        assert_eq!(provider.spell(written), spelt);
    }
}
