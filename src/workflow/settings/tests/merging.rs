use super::*;

/// The workflow with these settings, and an import for each of `imported`.
fn merged(own: &str, imported: &[&str]) -> Result<Settings> {
    let (scene, names) =
        (Scene::new(&[]), Vec::from_iter((0..imported.len()).map(|n| format!("{n}.md"))));
    names.iter().zip(imported).for_each(|(name, text)| scene.write(name, front(text)));
    scene.load_with(&format!("imports: [{}]\n{own}", names.join(", ")), false)
}

#[test]
fn each_key_is_merged_by_its_own_rule() {
    for (own, imported, path, expected) in [
        (
            "tools: {bash: [ls]}",
            &["tools: {bash: [cat, ls]}"][..],
            "tools.bash",
            json!(["ls", "cat"]),
        ),
        ("tools: {github: false}", &["tools: {github: {}}"], "tools.github", json!(false)),
        (
            "network: defaults",
            &["network: {allowed: [a.test]}"],
            "network",
            json!({"allowed": ["defaults", "a.test"]}),
        ),
        (
            "engine: claude",
            &["engine: {id: codex, mcp: {tool-timeout: 5m}}"],
            "engine",
            json!({"id": "claude", "mcp": {"tool-timeout": "5m"}}),
        ),
        (
            "mcp-servers: {s: {url: own}}",
            &["mcp-servers: {s: {command: a}}", "mcp-servers: {s: {url: b}}"],
            "mcp-servers.s",
            json!({"command": "a"}),
        ),
        (
            "safe-outputs: {add-comment: {max: 2}}",
            &["safe-outputs: {add-comment: {target: '*'}, noop: }"],
            "safe-outputs",
            json!({"add-comment": {"max": 2}, "noop": null}),
        ),
        (
            "safe-outputs: {messages: {footer: own}}",
            &["safe-outputs: {messages: {footer: a, run-started: b}}"],
            "safe-outputs.messages",
            json!({"footer": "own", "run-started": "b"}),
        ),
        (
            "permissions: read-all",
            &["permissions: {issues: read}"],
            "permissions",
            json!("read-all"),
        ),
        ("name: own", &["name: other"], "name", json!("own")),
    ] {
        assert_eq!(at(&merged(own, imported).unwrap(), path), expected, "{own}");
    }
}

#[test]
fn a_restriction_holds_in_whichever_file_it_is() {
    for (path, loose, strict, expected) in [
        ("safe-outputs.staged", "false", "true", json!(true)),
        ("tools.github.lockdown", "false", "true", json!(true)),
        ("tools.github.min-integrity", "none", "merged", json!("merged")),
        ("tools.github.blocked-users", "[]", "'a, b'", json!(["a", "b"])),
        ("tools.github.refusal-labels", "[]", "'a, b'", json!(["a", "b"])),
        ("excluded-env", "A", "[A]", json!(["A"])),
        ("network.blocked", "[]", "[a.test]", json!(["a.test"])),
    ] {
        let nest = |value: &str| {
            path.rsplit('.').fold(value.to_owned(), |it, key| format!("{{{key}: {it}}}"))
        };
        let top = |value: &str| nest(value)[1..].strip_suffix('}').unwrap().to_owned();
        for (own, imported) in [(top(loose), top(strict)), (top(strict), top(loose))] {
            assert_eq!(at(&merged(&own, &[&imported]).unwrap(), path), expected, "{own}");
        }
        let unknown = merged(&top(loose), &[&top("'${{ needs.a.b }}'")]).unwrap();
        assert!(unknown.root.at_path(path).unwrap().unevaluated().is_some(), "{path}");
    }
    let given = ["", "true", "enabled", "'${{ vars.DRY }}'"];
    let given = given.map(|value| format!("tools: {{github: {value}}}"));
    for bare in given.iter().map(String::as_str).chain(["tools:", ""]) {
        let settings = merged(bare, &["tools: {github: {lockdown: true}}"]).unwrap();
        assert_eq!(at(&settings, "tools.github.lockdown"), true);
    }
    assert!(!merged("", &["invented: 1"]).unwrap().is_open);
    assert_eq!(at(&merged("", &["on: push\njobs: {}\nmax-turns: 3"]).unwrap(), "max-turns"), 3);
}

#[test]
fn imports_that_disagree_are_an_error() {
    for (own, imported, expected) in [
        (
            "",
            &["safe-outputs: {add-comment: }", "safe-outputs: {add-comment: {max: 2}}"][..],
            "1.md:2:",
        ),
        ("", &["env: {A: a}", "env: {A: b}"], "another import sets this too"),
        ("permissions: {issues: read}", &["permissions: {contents: read}"], "add `contents: read`"),
    ] {
        let error = merged(own, imported).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
    merged("env: {A: own}", &["env: {A: a}", "env: {A: b}"]).unwrap();
}

#[test]
fn a_token_at_the_top_stands_in_where_none_is_named() {
    let own = "github-token: top\ntools: {github: }\nsafe-outputs: {github-token: own}";
    let settings = merged(own, &[]).unwrap();
    assert_eq!(at(&settings, "tools.github.github-token"), "top");
    assert_eq!(at(&settings, "safe-outputs.github-token"), "own");
}

#[test]
fn an_import_loses_no_restriction_to_another_shape_in_the_workflow() {
    let unknown = "'${{ needs.a.b }}'";
    for (own, imported, key) in [
        ("safe-outputs: {add-comment: }", format!("safe-outputs: {unknown}"), "safe-outputs"),
        ("tools: {github: }", format!("tools: {unknown}"), "tools"),
        ("tools: {github: true}", format!("tools: {{github: {unknown}}}"), "tools.github"),
        ("mcp-servers: {s: {command: a}}", format!("mcp-servers: {unknown}"), "mcp-servers"),
    ] {
        assert_eq!(read(&merged(own, &[&imported]).unwrap()).1, [key]);
    }
    let gvisor = "sandbox: {agent: {runtime: gvisor}}";
    for (own, imported, path, expected) in [
        ("sandbox: awf", gvisor, "sandbox.agent.runtime", json!("gvisor")),
        ("sandbox: {agent: awf}", gvisor, "sandbox.agent.runtime", json!("gvisor")),
        ("engine: ${{ needs.a.b }}", "engine: {max-turns: 3}", "engine.max-turns", json!(3)),
        (
            "tools: {github: {blocked-users: '[\"a\", \"b\"]'}}",
            "tools: {github: {blocked-users: [c]}}",
            "tools.github.blocked-users",
            json!(["a", "b", "c"]),
        ),
    ] {
        assert_eq!(at(&merged(own, &[imported]).unwrap(), path), expected, "{own}");
    }
}

#[test]
fn beside_two_lists_of_tools_only_the_blocking_lists_are_joined() {
    let with = |it| {
        let blocking = format!("blocked-users: [{it}], refusal-labels: [{it}]");
        format!("tools: {{github: {{allowed: [{it}], toolsets: [{it}], {blocking}}}}}")
    };
    assert_eq!(
        at(&merged(&with("a"), &[&with("b")]).unwrap(), "tools.github"),
        json!({
            "allowed": ["a", "b"], "toolsets": ["a"],
            "blocked-users": ["a", "b"], "refusal-labels": ["a", "b"],
        })
    );
}
