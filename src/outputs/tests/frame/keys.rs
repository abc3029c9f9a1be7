use super::*;

/// The tools that are open, and the keys that are listed.
fn read(workflow: &str, has_defaults: bool) -> (String, String) {
    let (settings, mut unserved) = (Settings::example(workflow, has_defaults), Unserved::default());
    let allowed = Allowed::read(&settings.unwrap(), &mut unserved).unwrap();
    let tools = Vec::from_iter(allowed.open.iter().map(|open| open.kind.tool));
    let listed = unserved.0.iter().map(|row| row.key.trim_start_matches("safe-outputs."));
    (tools.join(" "), Vec::from_iter(listed).join(" "))
}

#[test]
fn a_key_that_is_not_known_closes_what_it_stands_under() {
    for (outputs, tools, listed) in [
        ("add-comment: null, create-issue: false", "add_comment", ""),
        ("add-comment: {}, create-project: {}", "add_comment", "create-project"),
        ("add-comment: {}, invented: 1", "", "invented"),
        ("add-comment: {invented: 1}, create-issue: {}", "create_issue", "add-comment.invented"),
        ("add-comment: {}, mentions: {invented: 1}", "", "mentions.invented"),
        ("add-comment: {}, messages: {footer: '${{ steps.a.outputs.b }}'}", "", "messages.footer"),
        ("add-comment: {}, body-footer: '${{ steps.a.outputs.b }}'", "", "body-footer"),
        (
            "add-comment: {hide-older-comments: {match: '${{ steps.a.outputs.b }}'}}, noop: {}",
            "noop",
            "add-comment.hide-older-comments.match",
        ),
        ("add-comment: {}, staged: '${{ steps.a.outputs.b }}'", "", "staged"),
        ("add-comment: {target: '${{ steps.a.outputs.b }}'}", "", "add-comment.target"),
        ("add-comment: {discussions: true}", "add_comment", "add-comment.discussions"),
        ("add-comment: {issues: false, pull-requests: false}", "", "add-comment.issues"),
    ] {
        let expected = (tools.into(), listed.into());
        assert_eq!(read(&format!("safe-outputs: {{{outputs}}}"), false), expected);
    }
}

#[test]
fn a_wildcard_that_only_an_apps_token_would_bound_is_closed() {
    for (app, own, is_open) in [
        ("repositories: [docs]", "target-repo: '*'", false),
        ("owner: acme", "allowed-repos: [acme/*]", false),
        ("repositories: ['*']", "target-repo: '*'", true),
        ("repositories: [docs]", "allowed-repos: [acme/docs]", true),
    ] {
        let workflow = format!("safe-outputs: {{github-app: {{{app}}}, add-comment: {{{own}}}}}");
        let (tools, listed) = read(&workflow, false);
        assert_eq!((!tools.is_empty(), listed == "github-app"), (is_open, is_open), "{workflow}");
    }
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (text, message) in [
        ("{add-comment: {target: all}}", "w.md:1:38: expected `triggering`"),
        ("{add-comment: {max: 0}}", "w.md:1:35: expected a whole number from 1 to 1000"),
        ("{create-issue: {expires: soon}}", "w.md:1:40: expected a time"),
        ("{assign-to-user: {blocked: [a b]}}", "w.md:1:42: \"a b\" is no login"),
        ("{assign-to-user: {blocked: ['[bot]']}}", "w.md:1:42: \"[bot]\" is no login"),
        ("[add-comment]", "w.md:1:15: expected a map"),
    ] {
        let settings = Settings::example(&format!("safe-outputs: {text}"), false);
        let read = settings.and_then(|it| Allowed::read(&it, &mut Unserved::default()));
        let error = read.err().unwrap().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn an_empty_value_that_gh_aw_allows_is_no_error() {
    for (outputs, tools) in [
        ("create-issue: {title-prefix: ''}", "create_issue"),
        ("add-comment: {}, threat-detection: {prompt: ''}", "add_comment"),
        ("hide-comment: {allowed-reasons: []}, noop: {}", "noop"),
    ] {
        assert_eq!(read(&format!("safe-outputs: {{{outputs}}}"), false).0, tools);
    }
}

#[test]
fn a_max_past_pinholes_own_limit_is_that_limit() {
    for max in ["-1", "'-1'", "1001", "'5000'"] {
        let text = format!("safe-outputs: {{add-labels: {{max: {max}}}}}");
        let settings = Settings::example(&text, false).unwrap();
        let allowed = Allowed::read(&settings, &mut Unserved::default()).unwrap();
        assert_eq!(allowed.get("add_labels").unwrap().max, 1000, "{max}");
    }
}

#[test]
fn absent_keys_open_something_only_for_the_engine() {
    let reports = "noop missing_tool missing_data report_incomplete";
    for (workflow, tools) in [
        ("name: a", &*format!("create_issue {reports}")),
        ("safe-outputs: {add-comment: {}}", &format!("add_comment {reports}")),
        ("safe-outputs: {create-project: {}}", reports),
        ("safe-outputs: {create-issue: false}", reports),
        (
            "safe-outputs: {noop: false, report-missing-tool: false, report-missing-data: {}}",
            "create_issue report_missing_data report_incomplete",
        ),
        ("invented: 1", ""),
    ] {
        assert_eq!(read(workflow, true).0, tools, "{workflow}");
    }
    assert_eq!(read("name: a", false).0, "");
    let site = Site::new();
    site.engine("").issue("Found").apply();
    assert_eq!(
        (&site.issue(3)["title"], &site.issue(3)["labels"]),
        (&json!("[w] Found"), &json!(["w"]))
    );
}

#[test]
fn the_defaults_that_a_cmd_goes_without_are_named() {
    let absent = |outputs: &str, has_defaults| {
        let settings =
            Settings::example(&format!("safe-outputs: {outputs}"), has_defaults).unwrap();
        Allowed::read(&settings, &mut Unserved::default()).unwrap().absent_defaults(&settings)
    };
    let pulls = absent("{create-pull-request: {}, threat-detection: false}", false);
    assert!(
        pulls.contains(&"protected files".into()) && !pulls.contains(&"threat detection".into())
    );
    assert!(absent("{add-comment: {}}", false).contains(&"threat detection".into()));
    assert!(absent("{add-comment: {}}", true).is_empty() && absent("{noop: {}}", false).is_empty());
}

#[test]
fn what_is_staged_is_not_sent() {
    let site = Site::new();
    let messages = "messages: {staged-title: 'Preview of {operation}', staged-description: Soon}";
    let run = site.run(&format!("{{staged: true, add-comment: {{staged: false}}, {messages}}}"));
    let run = run.comment("@a");
    assert_eq!(run.apply(), [Applied::Staged]);
    let step = run.plan(run.export()).steps.remove(0).unwrap();
    assert_eq!(step.staged.unwrap(), ["Preview of add-comment", "Soon"]);
    assert!(site.0.world().requests.is_empty());

    site.run("{add-comment: {}, create-issue: {staged: true, expires: 1}}")
        .issue("A")
        .comment("B")
        .apply();
    assert_eq!((site.comments(APP), site.writes()), (vec!["#1 B".into()], 1));
}

#[test]
fn a_write_goes_only_to_a_repository_that_the_workflow_names() {
    let site = Site::new();
    let comment = |repo| json!({"body": repo, "repo": repo});
    let run = site.run("{add-comment: {max: 3, target-repo: acme/docs, allowed-repos: [acme/a*]}}");
    run.refuses("add_comment", comment("acme/web"), "does not allow this write in acme/web");
    run.refuses("add_comment", comment("a/b/c"), "`repo`");
    let run = run.comment("Default").with("add_comment", comment("app"));
    run.apply();
    assert_eq!([site.comments(DOCS), site.comments(APP)], [["#1 Default"], ["#1 app"]]);

    let mut export = run.export();
    export.proposals[0].repo = "acme/web".parse().ok();
    assert!(run.plan(export).steps[0].is_err());
    site.run("{add-comment: {}}").refuses("add_comment", comment(DOCS), "does not allow");
    site.run("{add-comment: {}}").with("add_comment", json!({"body": "A", "repo": ""}));
    site.run("{add-comment: {target-repo: '*'}}").with("add_comment", comment("any/where"));
    let narrowed = site.run("{add-comment: {target-repo: '*', allowed-repos: [acme/docs]}}");
    narrowed.refuses("add_comment", comment("any/where"), "does not allow");
}
