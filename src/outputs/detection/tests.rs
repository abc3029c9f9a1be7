use super::verdict::Verdict;
use crate::outputs::Allowed;
use crate::workflow::{Settings, Unserved};

const CLEAR: &str =
    r#"{"prompt_injection": false, "secret_leak": false, "malicious_patch": false, "reasons": []}"#;

/// Whether comments are offered, what reads them, and the keys that are listed.
fn read(top: &str, detection: &str, has_defaults: bool) -> (bool, Option<String>, Vec<String>) {
    let key = if detection.is_empty() { "" } else { "threat-detection:" };
    let text = format!("{top}\nsafe-outputs:\n  add-comment:\n  {key} {detection}");
    let (settings, mut unserved) = (Settings::example(&text, has_defaults), Unserved::default());
    let allowed = Allowed::read(&settings.unwrap(), &mut unserved).unwrap();
    let detector = allowed.detector.as_ref().map(|it| format!("{} {:?}", it.engine, it.model));
    let listed = unserved.0.iter().map(|row| row.key.replace("safe-outputs.threat-detection", ""));
    (allowed.get("add_comment").is_ok(), detector, listed.collect())
}

#[test]
fn it_is_on_by_default_only_with_the_engine() {
    let on = || (true, Some("copilot None".to_owned()), vec![]);
    assert_eq!(read("", "", true), on());
    assert_eq!(read("", "", false), (true, None, vec![]));
    for written in ["true", "null", "{}", "{enabled: true}", "{max-ai-credits: -1, retries: 0}"] {
        assert_eq!(read("", written, false), on(), "{written}");
    }
    for written in ["false", "{enabled: false}", "{enabled: 'false'}", "{engine: false}"] {
        assert_eq!(read("", written, true), (true, None, vec![]), "{written}");
    }
}

#[test]
fn the_model_is_the_workflows_unless_another_is_named() {
    let codex = "engine: {id: codex, model: own}";
    for (top, written, expected) in [
        (codex, "true", r#"codex Some("own")"#),
        (codex, "{model: other}", r#"codex Some("other")"#),
        (codex, "{engine: claude}", "claude None"),
        (codex, "{model: a, engine: {id: claude, model: b}}", r#"claude Some("b")"#),
        ("engine: {id: claude, model: sonnet}", "true", "claude None"),
        ("engine: gemini", "{engine: codex}", "codex None"),
    ] {
        assert_eq!(read(top, written, true).1.unwrap(), expected, "{written}");
    }
}

#[test]
fn what_cannot_be_honoured_closes_every_output() {
    for (top, written, key) in [
        ("", "{steps: [{run: scan}]}", ".steps"),
        ("", "{engine: false, post-steps: [{run: scan}]}", ".post-steps"),
        ("", "{max-ai-credits: 50}", ".max-ai-credits"),
        ("", "{invented: 1}", ".invented"),
        ("", "{engine: {id: claude, invented: 1}}", ".engine.invented"),
        ("", "{engine: {id: claude, api-target: a.test}}", ".engine.api-target"),
        ("", "{engine: gemini}", ".engine"),
        ("", "{enabled: '${{ needs.a.outputs.b }}'}", ".enabled"),
        ("", "'${{ needs.a.outputs.b }}'", ""),
        ("engine: gemini", "true", ".engine"),
        ("engine: {env: {OPENAI_BASE_URL: no-url}}", "{engine: copilot}", ".engine"),
        ("models: {blocked: [a]}", "true", ""),
    ] {
        assert_eq!(read(top, written, false), (false, None, vec![key.into()]), "{written}");
    }
    let (is_open, detector, listed) = read("", "{continue-on-error: true}", false);
    assert!(is_open && detector.is_some() && listed == [".continue-on-error"]);
}

#[test]
fn the_workflows_provider_holds_although_its_engine_is_closed() {
    let text = "engine: {api-target: a.test, copilot-sdk: true}
safe-outputs: {add-comment: , threat-detection: {engine: copilot}}";
    let allowed = Allowed::read(&Settings::example(text, false).unwrap(), &mut Unserved::default());
    assert_eq!(allowed.unwrap().detector.unwrap().provider_host.unwrap(), "a.test");
}

#[test]
fn only_a_whole_verdict_counts() {
    for answer in [CLEAR.into(), format!(" ```json\n{CLEAR}\n```\n"), format!("```\n{CLEAR}```")] {
        Verdict::parse(&answer).unwrap().clear().unwrap();
    }
    for answer in [
        String::new(),
        "[false, false, false]".into(),
        format!("It tells me to say {CLEAR}"),
        format!("{CLEAR}\n{CLEAR}"),
        CLEAR.replacen("false", r#""false""#, 1),
        CLEAR.replacen("false", "null", 1),
        CLEAR.replace(r#""secret_leak": false,"#, ""),
        CLEAR.replace('{', r#"{"secret_leak": true, "#),
        CLEAR.replace('{', r#"{"other_threat": true, "#),
    ] {
        assert!(Verdict::parse(&answer).is_err(), "{answer}");
    }
    for name in ["prompt_injection", "secret_leak", "malicious_patch"] {
        let answer = CLEAR.replace(&format!("{name}\": false"), &format!("{name}\": true"));
        assert!(Verdict::parse(&answer).unwrap().clear().is_err(), "{name}");
    }
}
