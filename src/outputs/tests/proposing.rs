use super::*;

#[test]
fn only_what_the_workflow_names_is_offered() {
    let scene = Scene::new(&[]);
    assert!(Scene::new(&[]).begin("{create-project: {}}").unwrap().is_none());
    let tools = scene.begin("{create-issue: {}}").unwrap().unwrap();
    let names: Vec<_> = tools.tools().into_iter().map(|tool| tool.name).collect();
    assert_eq!(names, ["create_issue", "withdraw_proposal"]);
    let refusal = call(&tools, "add_comment", json!({"body": "Hello"})).unwrap_err();
    assert_eq!(refusal, "Refused: the workflow does not allow add_comment.");
}

#[test]
fn a_refusal_says_why_and_uses_nothing_up() {
    let scene = Scene::new(&[]);
    let tools = scene.begin("{add-comment: {target: 7}, create-issue: {title-prefix: '[ai] '}}");
    let tools = tools.unwrap().unwrap();
    for (tool, arguments, why) in [
        ("add_comment", json!({}), "missing field `body`"),
        ("add_comment", json!({"body": "a", "item_number": 8}), "only on #7, not on #8"),
        ("add_comment", json!({"body": "<!-- a -->"}), "nothing is left"),
        ("add_comment", json!({"body": "é".repeat(65_001)}), "longer than 65000 characters;"),
        ("add_comment", json!({"body": "<x>".repeat(20_000)}), "once it is cleaned"),
        ("create_issue", json!({"body": "a"}), "`title` is required"),
        ("create_issue", json!({"body": "a", "title": "a".repeat(252)}), "longer than 251"),
    ] {
        let refusal = call(&tools, tool, arguments).unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
    }
    call(&tools, "add_comment", json!({"body": "é".repeat(65_000)})).unwrap();
    assert_eq!(scene.export().proposals.len(), 1);
}

#[test]
fn what_is_stored_is_clean() {
    let scene = Scene::new(&[]);
    let tools = scene.begin("{create-issue: {title-prefix: '[ai] '}}").unwrap().unwrap();
    let issue = json!({"title": "[ai] Ask\n@a", "body": format!("It is {SECRET}.")});
    assert!(call(&tools, "create_issue", issue).unwrap().contains("were changed"));
    let stored: Value = scene.export().proposals.remove(0).content.read().unwrap();
    assert_eq!(stored, json!({"title": "Ask ＠a", "body": "It is ***."}));
}

#[test]
fn the_limit_holds_for_the_whole_run() {
    let scene = Scene::new(&[]);
    let outputs = "{add-comment: {max: 3, target: '*'}}";
    let agents = [(); 2].map(|()| scene.begin(outputs).unwrap().unwrap());
    let comment = |tools| call(tools, "add_comment", json!({"body": "a", "item_number": 1}));
    std::thread::scope(|scope| {
        agents.iter().cycle().take(8).for_each(|tools| drop(scope.spawn(move || comment(tools))));
    });
    assert_eq!(scene.export().proposals.len(), 3);
    assert!(comment(&agents[0]).unwrap_err().contains("`max` for add_comment is 3"));
    let error = scene.begin("{add-comment: {max: 4}}").err().unwrap();
    assert!(error.to_string().contains("another workflow"));
}

#[test]
fn a_title_cannot_finish_a_closing_keyword_that_the_prefix_starts() {
    let scene = Scene::new(&[]);
    let tools = scene.begin("{create-issue: {title-prefix: 'fix: '}}").unwrap().unwrap();
    let propose = |title| call(&tools, "create_issue", json!({"title": title, "body": ""}));
    assert!(propose("#12 crashes").unwrap_err().contains("prefix"));
    propose("crash in #12").unwrap();
}

#[test]
fn a_run_removes_the_checkouts_of_killed_runs_and_no_others() {
    let scene = Scene::new(&[]);
    let folder = scene.state.path().join("checkouts");
    let count = || fs::read_dir(&folder).unwrap().count();
    let live = scene.begin("{create-pull-request: {}}").unwrap().unwrap();
    fs::create_dir_all(folder.join("run-killed/objects")).unwrap();
    let second = scene.begin("{create-pull-request: {}}").unwrap();
    assert!(count() == 2 && !folder.join("run-killed").exists());

    scene.write("new.txt", "text");
    call(&live, "create_pull_request", json!({"title": "A title", "body": ""})).unwrap();
    drop((live, second));
    assert_eq!(count(), 0);
}

#[test]
fn a_proposal_can_be_replaced_or_withdrawn() {
    let scene = Scene::new(&[]);
    let tools = scene.begin("{add-comment: {target: 7}, create-issue: {}}").unwrap().unwrap();
    let comment = |arguments| call(&tools, "add_comment", arguments);
    let withdraw = |number| call(&tools, "withdraw_proposal", json!({"number": number}));
    let bodies = || -> Vec<Value> {
        let contents = scene.export().proposals.into_iter().map(|it| it.content.read::<Value>());
        contents.map(|content| content.unwrap()["body"].take()).collect()
    };
    assert!(comment(json!({"body": "a"})).unwrap().contains("This is proposal 1."));
    call(&tools, "create_issue", json!({"title": "b", "body": "b"})).unwrap();
    for (arguments, why) in [
        (json!({"body": "c"}), "give its number as `replaces`"),
        (json!({"body": "c", "replaces": 2}), "was made with create_issue"),
        (json!({"body": "c", "replaces": 3}), "there is no proposal 3"),
        (json!({"body": "c", "replaces": "first"}), "bad arguments"),
        (json!({"body": "", "replaces": 1}), "nothing is left"),
    ] {
        let refusal = comment(arguments).unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
    }
    assert_eq!(bodies(), ["a", "b"]);
    comment(json!({"body": "c", "replaces": 1})).unwrap();
    assert_eq!(bodies(), ["c", "b"]);

    withdraw(1).unwrap();
    assert!(withdraw(1).unwrap_err().contains("is withdrawn"));
    assert!(comment(json!({"body": "d"})).unwrap().contains("This is proposal 3."));
    assert!(comment(json!({"body": "e", "replaces": 1})).unwrap_err().contains("is withdrawn"));
    assert_eq!(bodies(), ["b", "d"]);
}

#[test]
fn what_may_have_been_posted_stays_and_counts() {
    let scene = Scene::new(&[]);
    let tools = scene.begin("{add-comment: {target: 7}}").unwrap().unwrap();
    call(&tools, "add_comment", json!({"body": "a"})).unwrap();
    Export::of_run(&scene.state, RunId::default(), true).unwrap();
    for (tool, arguments) in [
        ("withdraw_proposal", json!({"number": 1})),
        ("add_comment", json!({"body": "b", "replaces": 1})),
    ] {
        assert!(call(&tools, tool, arguments).unwrap_err().contains("may already be posted"));
    }
}

#[test]
fn an_export_has_the_first_format_only_if_the_first_release_would_apply_it_alike() {
    for (more, version) in [
        ("on: {issues: {types: [opened]}}\nengine: claude\nnetwork: {allowed: [a.test]}", 1),
        ("  staged: true", 3),
        ("github-token: '${{ secrets.WRITER }}'", 3),
        ("github-app: {app-id: 1}", 3),
        ("on: {status-comment: true}", 3),
        ("network: {allowed: [a.test], firewall: {ssl-bump: true}}", 3),
        ("invented: 1", 3),
    ] {
        let scene = Scene::new(&[]);
        scene.begin(&format!("\n  create-issue: {{max: 2}}\n{more}")).unwrap();
        assert_eq!(json!(scene.export())["version"], version, "{more}");
    }
}
