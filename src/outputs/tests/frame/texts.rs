use super::*;
use crate::github::mock::viewer::{Collaborators, Teams};

/// What a comment with this body shows, under these keys of `safe-outputs`.
fn posted(keys: &str, has_defaults: bool, body: &str) -> String {
    let site = Site::new();
    let people = vec![json!({"login": "Dev"}), json!({"login": "robot", "type": "Bot"})];
    site.edit(|repo| repo.extra.of::<Collaborators>().0 = people);
    site.0.world().extra.of::<Teams>().0.push(("acme/eng", vec![json!({"login": "eng"})]));
    let outputs = format!("{{threat-detection: false, add-comment: {{}}, {keys}}}");
    let workflow = format!("name: Triage\nsource: a/b/c.md@v1\nsafe-outputs: {outputs}");
    site.start("w.md", &workflow, has_defaults).comment(body).apply();
    site.comments(APP).remove(0)["#1 ".len()..].into()
}

#[test]
fn only_the_workflows_people_are_notified() {
    let everyone = "@asker @dev @eng @guest @robot @acme/eng @copilot";
    for (keys, has_defaults, notified) in [
        ("", false, ""),
        ("", true, "@asker @dev"),
        ("mentions: false", true, ""),
        ("mentions: {enabled: false, allowed: [guest]}", true, ""),
        ("mentions: true", false, "@asker @dev @eng @guest @robot @copilot"),
        ("mentions: true, max-bot-mentions: 0", false, "@asker @dev @eng @guest @robot"),
        ("mentions: {allow-context: false, allowed: [guest, acme]}", false, "@dev @guest"),
        (
            "mentions: {allowed-collaborators: false, allowed-teams: [eng, lost]}",
            false,
            "@asker @eng",
        ),
        ("mentions: {allow-team-members: false}", false, "@asker"),
        ("mentions: {max: 1}", false, "@asker"),
    ] {
        let text = posted(&format!("footer: false, {keys}"), has_defaults, everyone);
        let live = text.split(' ').filter(|word| word.starts_with('@'));
        assert_eq!(Vec::from_iter(live).join(" "), notified, "{keys}");
    }
    let spliced = posted("mentions: {allowed: [al]}", false, "@al<b></b>ice @al-ice @al_x @al.");
    assert_eq!(spliced, "＠al<b></b>ice ＠al-ice ＠al_x @al.");
}

#[test]
fn only_allowed_repositories_are_referred_to() {
    let text = "#1 GH-2 a/b#3 c/d#4 `#5` #six";
    for (allowed, expected) in [
        ("[]", "＃1 GH\u{2011}2 a/b＃3 c/d＃4 `#5` #six"),
        ("[repo]", "#1 GH-2 a/b＃3 c/d＃4 `#5` #six"),
        ("[A/b]", "＃1 GH\u{2011}2 a/b#3 c/d＃4 `#5` #six"),
    ] {
        assert_eq!(posted(&format!("allowed-github-references: {allowed}"), false, text), expected);
    }
    assert_eq!(posted("", false, text), text);
    let site = Site::new();
    site.run("{create-issue: {}, allowed-github-references: []}").issue("See #1").apply();
    assert_eq!(site.issue(3)["title"], "See ＃1");
    let elsewhere = "{add-comment: {target-repo: acme/docs}, allowed-github-references: [repo]}";
    let export = site.run(elsewhere).comment("#1 acme/docs#2 acme/app#3").export();
    assert_eq!(json!(export.proposals[0].content)["body"], "＃1 acme/docs＃2 acme/app#3");
}

#[test]
fn a_text_links_only_to_allowed_domains() {
    let text = "https://github.com/a https://docs.test/b `https://code.test/c`";
    for (keys, has_defaults, expected) in [
        ("", false, "(redacted) (redacted) `https://code.test/c`"),
        ("allowed-domains: [docs.test]", false, text),
        ("urls: allowed-only", false, "(redacted) (redacted) `(redacted)`"),
        ("", true, "https://github.com/a (redacted) `(redacted)`"),
        (
            "urls: allowed-or-code-region",
            true,
            "https://github.com/a (redacted) `https://code.test/c`",
        ),
    ] {
        assert_eq!(
            posted(&format!("footer: false, {keys}"), has_defaults, text),
            expected,
            "{keys}"
        );
    }
}

#[test]
fn the_workflows_words_go_around_the_agents() {
    let footer =
        "{workflow_name} on {triggering_type} {triggering_number}{ai_credits_suffix} {odd}";
    for (keys, expected) in [
        (&*format!("messages: {{footer: '{footer}'}}"), "A {run_url}\n\nTriage on issue 1 {odd}"),
        (
            "messages: {footer: B, footer-install: '{workflow_source}'}",
            "A {run_url}\n\nB\n\na/b/c.md@v1",
        ),
        ("messages: {footer: B}, footer: false, body-footer: C", "A {run_url}\n\nC"),
        ("messages: {body-header: B, disclosure-header: C}", "C\n\nB\n\nA {run_url}"),
        ("messages: {disclosure-header: true}", "> An AI agent wrote this.\n\nA {run_url}"),
        ("body-footer: '@all https://evil.test'", "A {run_url}\n\n＠all (redacted)"),
    ] {
        assert_eq!(posted(keys, false, "A {run_url}"), expected);
    }
    assert!(
        posted("", true, "A")
            .starts_with("A\n\n> Written by an AI agent in the workflow [Triage](")
    );

    let site = Site::new();
    let outputs = "footer: false, messages: {footer: F}, body-footer: G, add-comment: {}";
    let run = site.run(&format!("{{{outputs}, create-issue: {{footer: true, body-footer: H}}}}"));
    run.refuses("add_comment", json!({"body": "a".repeat(65_000)}), "with the workflow's footer");
    run.comment("A").issue("B").apply();
    assert_eq!(
        [site.comments(APP).remove(0), shown(&site.issue(3))],
        ["#1 A\n\nG", "Text\n\nH\n\nG\n\nF"]
    );
}
