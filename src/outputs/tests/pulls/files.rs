use super::*;
use crate::outputs::patch::{FileRules, Glob, Policy};

/// What becomes of a change to `path`.
fn verdict(settings: &str, has_defaults: bool, path: &str) -> &'static str {
    let settings =
        Settings::example(&format!("safe-outputs: {{{settings}}}"), has_defaults).unwrap();
    let rules = settings.read(|root| {
        let own = root.require("safe-outputs")?.map()?;
        FileRules::read("", own, Policy::RequestReview, &settings, &mut Unserved::default())
    });
    match rules.unwrap().check(path, &[".github/aw/shared.md".into()]) {
        Ok(false) => "free",
        Ok(true) => "protected",
        Err(_) => "refused",
    }
}

#[track_caller]
fn gives(settings: &str, expected: &str, paths: &str) {
    for path in paths.split(' ') {
        assert_eq!(verdict(settings, false, path), expected, "{path} under {settings}");
    }
}

#[test]
fn patterns_mean_what_they_do_in_gh_aw() {
    for (pattern, allowed, others) in [
        ("go.mod", "go.mod", "a/go.mod goxmod go.mod/a GO.MOD"),
        ("*.json", "a.json .json", "a/b.json"),
        ("docs/**", "docs/a docs/a/b", "docs docs2/a docs/a\nb"),
        ("**/a.md", "b/a.md b/c/a.md", "a.md"),
        ("a?[b]{c}", "a?[b]{c}", "axbc"),
    ] {
        gives(&format!("allowed-files: ['{pattern}']"), "free", allowed);
        gives(&format!("allowed-files: ['{pattern}']"), "refused", others);
    }
}

#[test]
fn excluded_files_are_those_that_git_would_exclude() {
    let paths = ["a.lock", "b/a.lock", "b/c/d", "bc", "dist/x", "e[1]", "e1", "e2", "é"];
    let scene = Scene::new(&paths.map(|path| (path, "")));
    for pattern in
        ["*.lock", "b", "b/", "./b/c", "b*", "b/**", "e[1]", "e[!1]", "e[0-9]", "e\\[1]", "b?", "d"]
    {
        let by_git = scene.git(&format!("ls-files -- {pattern}"));
        let glob = Glob::pathspec(pattern).unwrap();
        let mut ours = Vec::from_iter(paths.into_iter().filter(|path| glob.matches(path)));
        ours.sort();
        assert_eq!(ours, Vec::from_iter(by_git.lines()), "{pattern}");
    }
    assert!(Glob::pathspec("**/*.lock").unwrap().matches("a.lock"));
    assert!(Glob::pathspec("/dist/**").unwrap().matches("dist/x"));
}

#[test]
fn manifests_instructions_and_dot_folders_are_protected() {
    let protected = "go.mod a/b/package.json docs/README.md readme.md CLAUDE.md .vscode/a .a/b/c";
    gives("protected-files: blocked", "refused", protected);
    gives("protected-files: unheard-of", "refused", protected);
    gives("protected-files: fallback-to-issue", "protected", protected);
    gives("protected-files: {exclude: []}", "protected", protected);
    gives("protected-files: allowed", "free", protected);
    gives("protected-files: blocked", "free", "a.go .env a/.b/c CHANGELOG.md .changeset/a.md");
    gives("protected-files: blocked, allowed-files: [go.mod]", "refused", "go.mod");

    let some =
        "protected-files: {policy: blocked, exclude: [go.mod, .a/, /README.md, b/*/uv.lock]}";
    gives(some, "free", "go.mod x/go.mod .a/b README.md b/c/uv.lock");
    gives(some, "refused", "go.sum .ab/c .a/package.json x/README.md uv.lock");

    assert_eq!([false, true].map(|it| verdict("", it, "go.mod")), ["free", "protected"]);
}

#[test]
fn github_opens_only_where_the_workflow_names_it_and_never_for_what_actions_runs() {
    let never = ".github .github/workflows .github/workflows/a.yml .github/Workflows/a \
                 .github/actions/a/b .github/x/action.yml .github/aw .github/aw/shared.md .GitHub/a \
                 .github/x/Action.yml";
    for (settings, expected) in [
        ("protected-files: allowed", "refused"),
        ("protected-files: allowed, allowed-files: ['**']", "refused"),
        ("allowed-files: ['.github/**']", "refused"),
        ("protected-files: blocked, allowed-files: ['.github/**']", "refused"),
        ("protected-files: fallback-to-issue, allowed-files: ['.github/**']", "protected"),
        ("protected-files: allowed, allowed-files: ['.github/**', '**']", "free"),
        ("protected-files: {policy: blocked, exclude: [.github/]}", "free"),
        ("protected-files: {policy: blocked, exclude: [/.github/wiki/a.md]}", "free"),
    ] {
        gives(settings, expected, ".github/wiki/a.md");
        gives(settings, "refused", never);
    }
}

#[test]
fn the_workflow_and_its_imports_never_change_but_their_namesakes_may() {
    let site = Site::new();
    let outputs = "create-pull-request: {max: 9}";
    let beside = site.run_as(outputs, false, |settings| {
        settings.record.file = "agent.md".into();
        settings.imported.push(site.scene.work.join("ci/shared.md"));
    });
    let in_github = site.run_as(outputs, false, |settings| {
        settings.record.file = ".github/workflows/w.md".into();
        settings.record.imports.insert(".agents/shared.md".into(), String::new());
    });
    for (run, path) in [(&beside, "ci/shared.md"), (&in_github, ".agents/shared.md")] {
        site.reset();
        site.scene.write(path, "changed");
        run.refuses(CREATE, json!({}), "or the workflow");
    }
    site.scene.write("agent.md", "another file");
    beside.propose(CREATE, json!({})).unwrap();
    assert!(in_github.refusal_of(&beside).contains("or the workflow"));
}

#[test]
fn each_rule_holds_when_proposed_and_again_in_apply() {
    let site = Site::new();
    for (kind, tool) in
        [("create-pull-request: {", CREATE), ("push-to-pull-request-branch: {target: 1, ", PUSH)]
    {
        site.reset();
        let lenient = site.run(&format!("{kind}}}"));
        let strict = [
            ("allowed-files: [b]", "not among the `allowed-files`: b"),
            ("protected-files: blocked", "among the `protected-files`"),
            ("max-patch-files: 1", "the workflow allows 1"),
        ];
        let strict = strict.map(|(rule, why)| (site.run(&format!("{kind}{rule}}}")), why));
        let excluding = site.run(&format!("{kind}excluded-files: ['*.mod']}}"));
        // Only the old name of this file is against a rule.
        site.scene.git("mv go.mod b");
        site.scene.write("a", "");
        lenient.propose(tool, json!({})).unwrap();
        for (run, why) in strict {
            run.refuses(tool, json!({}), why);
            assert!(run.refusal_of(&lenient).contains(why));
        }
        assert!(excluding.refusal_of(&lenient).contains("`excluded-files`"));
    }
}

#[test]
fn compiled_workflows_can_be_left_out() {
    let site = Site::new();
    let runs = [true, false]
        .map(|it| site.run(&format!("create-pull-request: {{exclude-lock-yml: {it}}}")));
    let [leaving, keeping] = &runs;
    [".github/workflows/a.lock.yml", "b"].iter().for_each(|path| site.scene.write(path, "new\n"));
    keeping.refuses(CREATE, json!({}), "may not touch .github/");
    leaving.propose(CREATE, json!({})).unwrap();
    assert_eq!(leaving.apply(), "done");
    let branch = site.opened()[0]["head"].as_str().unwrap().to_owned();
    assert_eq!(site.remote(&format!("diff --name-only main {branch}")), "b");
}

#[test]
fn changes_to_excluded_files_are_left_out_before_any_rule() {
    let site = Site::new();
    let run = site.run(
        "create-pull-request: {excluded-files: ['*.mod', dist, .github], allowed-files: [b],
         protected-files: blocked, max-patch-files: 1}",
    );
    site.scene.git("rm go.mod");
    ["dist/x/y", ".github/workflows/a.yml"].iter().for_each(|path| site.scene.write(path, SECRET));
    run.refuses(CREATE, json!({}), "no changes");
    site.scene.write("b", "new\n");
    run.propose(CREATE, json!({})).unwrap();
    assert_eq!(run.apply(), "done");
    let branch = site.opened()[0]["head"].as_str().unwrap().to_owned();
    assert_eq!(site.remote(&format!("diff --name-only main {branch}")), "b");
}

#[test]
fn gh_aws_defaults_hold_only_for_the_engine() {
    let site = Site::new();
    let outputs = "create-pull-request: {max: 9}, push-to-pull-request-branch: {target: 1}";
    let [command, engine] = [false, true].map(|it| site.run_with(outputs, it));
    site.scene.write("go.mod", "module other\n");
    assert!(engine.propose(CREATE, json!({})).unwrap().contains("reviewers will be told"));
    engine.refuses(PUSH, json!({}), "`protected-files`");
    assert!(!command.propose(PUSH, json!({})).unwrap().contains("protected"));

    site.scene.write("large", "a".repeat(2 << 20));
    command.refuses(CREATE, json!({}), "larger than 1024 KiB");
    engine.propose(CREATE, json!({})).unwrap();
    site.reset();
    (0..101).for_each(|number| site.scene.write(format!("new/{number}"), ""));
    command.propose(CREATE, json!({})).unwrap();
    engine.refuses(CREATE, json!({}), "the workflow allows 100");
}
