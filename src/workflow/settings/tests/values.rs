use super::*;

#[test]
fn a_value_from_the_event_changes_no_other_setting() {
    let text = "safe-outputs: {create-issue: {title-prefix: '${{ github.event.issue.title }}'}}";
    let settings = Scene::new(&[]).load(text);
    assert_eq!(at(&settings, "safe-outputs"), json!({"create-issue": {"title-prefix": HOSTILE}}));
    let node = settings.root.at_path("safe-outputs.create-issue.title-prefix").unwrap();
    assert_eq!(settings.reveal(node, &mut Vec::new()).unwrap(), HOSTILE);
}

#[test]
fn an_expression_without_a_value_closes_only_what_it_governs() {
    let scene = Scene::new(&[]);
    for (network, key) in [
        ("'${{ needs.a.b }}'", "network"),
        ("{allowed: [a.test], blocked: ['${{ needs.a.b }}']}", "network.blocked"),
        ("{allowed: [a.test], blocked: '${{ vars.UNSET }}'}", "network.blocked"),
        ("{allowed: [a.test], blocked: '${{ secrets.API_KEY }}'}", "network.blocked"),
    ] {
        let (primary, unserved) =
            read(&scene.load(&format!("network: {network}\ntools: {{github: }}")));
        assert!(!primary.network.allows("a.test") && primary.github.is_some(), "{network}");
        assert_eq!(unserved, [key]);
    }
}

#[test]
fn only_the_values_in_use_are_recorded() {
    let settings = Scene::new(&[]).load(
        "steps: [{run: '${{ vars.DRY }}'}]
safe-outputs:
  staged: ${{ vars.UNSET }}
  github-token: ${{ secrets.API_KEY }}
  add-comment: {max: '${{ vars.LIMIT }}'}",
    );
    assert_eq!(json!(settings.record.values), json!({"vars.LIMIT": "3", "vars.UNSET": null}));
    assert!(settings.root.at_path("safe-outputs.staged").is_none());
    let (token, mut secrets) = (settings.root.at_path("safe-outputs.github-token"), Vec::new());
    assert_eq!([settings.reveal(token.unwrap(), &mut secrets).unwrap()], ["hunter2hunter2"]);
    assert_eq!(secrets, ["hunter2hunter2"]);
}

#[test]
fn env_feeds_expressions_and_the_engine_but_holds_no_secret() {
    let settings = Scene::new(&[]).load(
        "env: {SITE: 'n${{ vars.LIMIT }}.test', HIDDEN: 1, LEAK: '${{ secrets.API_KEY }}'}
excluded-env: [HIDDEN]
network: {allowed: ['${{ env.SITE }}']}",
    );
    assert!(read(&settings).0.network.allows("n3.test"));
    let mut unserved = Unserved::default();
    assert_eq!(settings.variables(&mut unserved), [("SITE".into(), "n3.test".into())]);
    assert_eq!(json!(unserved), json!([{"key": "env.LEAK", "effect": "closed"}]));
}

#[test]
fn the_defaults_open_nothing_that_is_closed() {
    let scene = Scene::new(&[]);
    let settings = scene.load_with("safe-outputs: ${{ needs.a.b }}", true).unwrap();
    let outputs = crate::outputs::Allowed::read(&settings, &mut Unserved::default()).unwrap();
    assert_eq!(outputs.grants().count(), 0);
    assert!(read(&scene.load_with("invented: 1", true).unwrap()).0.grants().is_empty());
}

#[test]
fn a_token_for_the_engine_reaches_neither_the_agent_nor_the_record() {
    let mut scene = Scene::new(&[]);
    let needs = json!({"auth": {"outputs": {"value": "hunter3"}}});
    scene.variables.insert("PINHOLE_NEEDS".into(), needs.to_string());
    scene.variables.insert("PINHOLE_INPUTS".into(), json!({"login": "hunter4"}).to_string());
    let env = "{A: '${{ needs.auth.outputs.value }}', B: '${{ inputs.login }}', C: c}";
    for (excluded, given, listed) in [
        ("[B]", &["C"][..], &["engine.env.A"][..]),
        ("'B, C'", &[], &["engine.env.A"]),
        (r#"'["B"]'"#, &["C"], &["engine.env.A"]),
        ("'B C'", &[], &["excluded-env", "engine.env.A"]),
        ("['${{ steps.a.b }}']", &[], &["excluded-env", "engine.env.A"]),
    ] {
        let text = format!("engine: {{env: {env}}}\nexcluded-env: {excluded}");
        let (settings, mut unserved) = (scene.load_with(&text, true).unwrap(), Unserved::default());
        let setup = crate::workflow::engine::EngineSetup::read(&settings, &mut unserved).unwrap();
        assert_eq!(Vec::from_iter(setup.cli.unwrap().variables.into_keys()), given);
        assert_eq!(Vec::from_iter(unserved.0.into_iter().map(|row| row.key)), listed);
        assert!(!json!(settings.record).to_string().contains("hunter"));
    }
}
