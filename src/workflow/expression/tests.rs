use serde_json::json;

use super::*;

const HOSTILE: &str = "it's ${{ secrets.API_KEY }} ') || ('";

fn contexts(variables: &[(&str, &str)]) -> Contexts {
    let event = tempfile::NamedTempFile::new().unwrap();
    let issue = json!({"number": 7, "title": HOSTILE, "labels": [{"name": "a"}, {"name": "b"}]});
    let inputs = json!({"dry": "false", "limit": "3"});
    std::fs::write(&event, json!({"issue": issue, "inputs": inputs}).to_string()).unwrap();
    let usual = [
        ("GITHUB_EVENT_PATH", event.path().to_str().unwrap()),
        ("GITHUB_REPOSITORY", "acme/app"),
        ("API_KEY", "hunter2hunter2"),
        ("REGION", "eu"),
    ];
    let all =
        usual.iter().chain(variables).map(|(name, value)| (name.to_string(), value.to_string()));
    let mut contexts = Contexts::new(all.collect());
    contexts.env.insert("LEVEL".into(), Ok("high".into()));
    contexts.triggers = json!({
        "workflow_dispatch": {"inputs": {"dry": {"type": "boolean"}, "topic": {"default": "x"}}},
        "workflow_call": {"inputs": {"passed": {"default": "loose"}}},
    });
    contexts
}

fn filled(contexts: &Contexts, text: &str) -> Result<Value> {
    fill(text, |source| evaluate(source, &mut |context, name| contexts.look_up(context, name)))
}

#[test]
fn expressions_have_the_values_that_actions_gives_them() {
    let contexts = contexts(&[]);
    for (text, expected) in [
        ("${{ github.event.issue.number }}", json!(7)),
        (
            "#${{github.EVENT['issue'].number}} of ${{ github.repository_owner }}",
            json!("#7 of acme"),
        ),
        ("${{ github.event.pull_request.number || github.event.issue.number }}", json!(7)),
        ("${{ github.event.issue.labels.*.name }}", json!(["a", "b"])),
        ("${{ github.event.issue.labels[1].name == 'B' && 'yes' || 'no' }}", json!("yes")),
        ("${{ contains(github.event.issue.labels.*.name, 'a') }}", json!(true)),
        ("${{ !inputs.dry }} ${{ inputs.limit > 2 }} ${{ inputs.topic }}", json!("true true x")),
        ("${{ inputs.other || 5 }}", json!(5)),
        ("${{ format('{0}}}{1}', env.level, vars.REGION) }}", json!("high}eu")),
        ("${{ fromJSON('{\"a\": [1]}').a[0] }}", json!(1)),
        ("${{ (true) || needs.build.outputs.x }}", json!(true)),
    ] {
        assert_eq!(filled(&contexts, text), Ok(expected), "{text}");
    }
}

#[test]
fn a_value_from_the_event_stays_text() {
    for text in
        ["${{ github.event.issue.title }}", "${{ format('{0}', github.event.issue.title) }}"]
    {
        assert_eq!(filled(&contexts(&[]), text), Ok(HOSTILE.into()));
    }
}

#[test]
fn what_was_not_handed_over_has_no_value() {
    for (text, reason) in [
        ("${{ vars.BLOCKED || 'nobody' }}", "PINHOLE_VARS"),
        ("${{ inputs.passed }}", "PINHOLE_INPUTS"),
        ("${{ steps.one.outputs.x }}", "PINHOLE_STEPS"),
        ("${{ github.actor }}", "GITHUB_ACTOR"),
        ("${{ env.OTHER }}", "OTHER"),
        ("${{ matrix.os }}", "`matrix`"),
        ("${{ toJSON(github) }}", "whole context"),
        ("${{ hashFiles('a') }}", "HashFiles"),
        ("${{ 1 + 1 }}", "not a valid"),
        ("a ${{ 1", "not a valid"),
        ("${{ secrets.API_KEY }}", "secret"),
        ("${{ env.API_KEY }}", "secret"),
        ("${{ vars.API_KEY }}", "secret"),
        ("${{ github.token }}", "secret"),
    ] {
        let error = filled(&contexts(&[]), text).unwrap_err().to_string();
        assert!(error.contains(reason), "{text}: {error}");
    }
    let given = contexts(&[("PINHOLE_VARS", r#"{"A": "b"}"#), ("PINHOLE_NEEDS", "[")]);
    assert_eq!(filled(&given, "${{ vars.a }}${{ vars.REGION || '!' }}"), Ok("b!".into()));
    assert!(
        filled(&given, "${{ needs.a }}").unwrap_err().to_string().contains("not a JSON object")
    );
}

#[test]
fn a_secret_that_is_not_set_may_have_a_fallback() {
    let (contexts, mut seen) = (contexts(&[]), Vec::new());
    let mut reveal = |source| {
        evaluate(source, &mut |context, name| contexts.look_up_secret(context, name, &mut seen))
    };
    assert_eq!(reveal("secrets.UNSET || secrets.API_KEY"), Ok("hunter2hunter2".into()));
    assert_eq!(
        reveal("format('a{0}', secrets.UNSET)"),
        Err(Unknown::MissingSecret("UNSET".into()))
    );
    assert_eq!(seen, ["hunter2hunter2"]);
}

#[test]
fn a_token_from_a_step_counts_among_the_secrets() {
    let steps = r#"{"app": {"outputs": {"github-token": "hunter3", "slug": "bot"}}}"#;
    let (contexts, mut seen) = (contexts(&[("PINHOLE_STEPS", steps)]), Vec::new());
    contexts.look_up_secret("steps", "app", &mut seen).unwrap();
    assert_eq!(seen, ["hunter3"]);
    assert!(contexts.is_secret("env", "GH_PAT"));
}

#[test]
fn a_called_workflow_does_not_take_the_inputs_of_its_caller() {
    let mut contexts = contexts(&[]);
    contexts.triggers = json!({"workflow_call": {"inputs": {"dry": {}}}});
    let error = filled(&contexts, "${{ inputs.dry }}").unwrap_err();
    assert!(error.to_string().contains("PINHOLE_INPUTS"));
}

#[test]
fn an_expression_cannot_fill_the_stack_or_the_memory() {
    let value = |source: String| evaluate(&source, &mut |_, _| Ok(Value::Null));
    let chain = |link: &str, length| value(link.repeat(length) + "1");
    assert_eq!(chain("0||", MAX_OPERATOR_CHARS / 2), Ok(json!(1)));
    assert!(chain("1<", MAX_OPERATOR_CHARS).is_ok());
    assert!(chain("0||", 6900).is_err() && chain("1<", 10_000).is_err());
    let repeat = |inner| format!("format('{}', {inner})", "{0}".repeat(1000));
    let error = value(repeat(repeat(repeat("'abcde'".into())))).unwrap_err();
    assert!(error.to_string().contains("too large"), "{error}");
}
