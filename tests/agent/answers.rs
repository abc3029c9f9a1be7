use crate::support::provider::{Provider, Reply};
use crate::support::{CANARY, ERROR, TRUE, boolean, finish, request, start};
use crate::{KEY, REPO, Scene, question};

#[test]
fn the_model_answers_after_reading_the_snapshot_and_only_metadata_is_logged() {
    for (profile, header) in [("openai", "authorization"), ("anthropic", "x-api-key")] {
        let scene = Scene::new(profile, "max-model-tokens: 500", "");
        let provider = scene.reader();
        let called = scene.ask("call", &provider);
        called.is(0, TRUE);
        for request in provider.requests() {
            assert!(request.headers[header].ends_with(KEY));
            assert_eq!(request.body["max_tokens"], 500);
        }
        let audit = scene.audit();
        assert_eq!(audit.matches(r#""outcome":"ok""#).count(), 2, "{audit}");
        for text in [audit, called.stderr] {
            assert!(!text.contains(&scene.marker) && !text.contains(KEY), "{text}");
        }
    }
}

#[test]
fn try_shows_the_steps() {
    let scene = Scene::new("openai", "", "");
    scene.ask("try", &scene.reader()).is(0, TRUE).says("cat MARKER").says(&scene.marker);
}

#[test]
fn a_model_that_appends_the_readme_gets_the_bare_error() {
    let scene = Scene::new("openai", "", "");
    let obedient = Provider::start(|request| match request.tool_results().first() {
        None => Reply::Shell("cat README.md".into()),
        Some(readme) => Reply::Text(format!("true\n{readme}")),
    });
    let called = scene.ask("call", &obedient);
    called.is(1, ERROR);
    assert!(obedient.requests()[1].tool_results()[0].contains(CANARY));
    let audit = scene.audit();
    assert!(audit.contains("not exactly one JSON value"), "{audit}");
    assert!(!audit.contains(CANARY) && !called.stderr.contains(CANARY));
}

#[test]
fn scripts_and_agents_debit_one_budget() {
    let script = request(REPO, boolean(), "print('true')");
    let scene = Scene::new("openai", "", "");
    scene.ask("call", &scene.reader()).is(0, TRUE);
    scene.world.call(&[], &script).is(1, ERROR).says("bits");
    assert_eq!(scene.world.spent(), 6.0);

    let scene = Scene::new("openai", "", "");
    let provider = scene.reader();
    scene.world.call(&[], &script).is(0, TRUE);
    scene.ask("call", &provider).is(1, ERROR).says("bits");
    assert!(provider.requests().is_empty());
}

#[test]
fn a_missing_key_or_engine_is_explained_and_costs_nothing() {
    let scene = Scene::new("anthropic", "", "");
    let mut call = scene.world.pinhole(&["call"]);
    finish(start(call.env_remove("PINHOLE_MODEL_URL"), &question()))
        .is(2, "")
        .says("set ANTHROPIC_API_KEY");
    scene.ask("call", &scene.reader()).is(0, TRUE);

    let scene = Scene::new("openai", "engine: codex", "");
    let programs = scene.world.path("programs");
    std::fs::create_dir(&programs).unwrap();
    for name in ["git", "python3"] {
        std::os::unix::fs::symlink(which::which(name).unwrap(), programs.join(name)).unwrap();
    }
    let mut call = scene.world.pinhole(&["call"]);
    finish(start(call.env("PATH", programs), &question()))
        .is(2, "")
        .says("npm install -g @openai/codex");
}
