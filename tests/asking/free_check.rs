//! Mistakes that can be found without the repository cost no bits, and are explained.

use serde_json::json;

use crate::support::{ERROR, TRUE, World, boolean, commit};
use crate::{REPO, SCRIPT, asking, serve, tell};

#[test]
fn a_script_that_cannot_start_costs_an_invocation_and_no_bits() {
    let world = World::new(&[(REPO, "confidential")], "max-invocations: 3");
    world.call(&[], &asking("x = 1\nprint(x")).is(1, ERROR).says("does not compile: line 2: ");
    let missing = world.call(&[], &asking("import json\nimport requests"));
    missing
        .is(1, ERROR)
        .says("line 2: there is no module named 'requests'. The enclave has Python 3.");
    assert_eq!(world.spent(), 0.0);
    world.call(&[], &asking("print('true')")).is(0, TRUE);
    world.call(&[], &asking("print('true')")).says("all 3 script calls");
}

#[test]
fn only_what_is_sure_to_fail_is_refused_and_none_of_the_script_runs() {
    let world = World::new(&[(REPO, "confidential")], "");
    let mut client = serve(&world);
    let mut advice = |script: &str| client.tool("enclave_quote", &asking(script))["advice"].take();
    for fine in [
        "while True: pass",
        "raise SystemExit(3)",
        "import antigravity, this",
        "import os.path, collections.abc, xml.etree.ElementTree as tree, importlib.util",
        "import pyexpat.errors, xml.parsers.expat.model",
        "from __future__ import annotations\nfrom os import path",
        "try:\n    import yaml\nexcept ImportError:\n    pass",
        "import sys\nsys.path.append('/query/repo')\nimport its_own_module",
        "\u{feff}print('é \\d \\u00e9 \"\\\\')\r\n",
        "# coding: latin-1\nprint('é')",
    ] {
        assert_eq!(advice(fine), json!(null), "{fine}");
    }
    let deep = format!("x = {}1", "-".repeat(60_000));
    for (script, said) in [
        ("if True:\nprint(1)", "line 2: expected an indented block"),
        ("\n\nreturn 1", "line 3: 'return' outside function"),
        ("print('\0')", "null bytes"),
        (&deep, "does not compile"),
        ("'About.'\nimport os, nump\u{e9}", "line 2: there is no module named 'numpé'"),
        ("from yaml import safe_load", "no module named 'yaml'"),
        ("import json.nothing", "no module named 'json.nothing'"),
        ("import datetime.datetime", "no module named 'datetime.datetime'"),
        ("from glob.glob import escape", "no module named 'glob.glob'"),
        ("from . import sibling", "no module named '.'"),
    ] {
        let advice = advice(script);
        assert!(advice.as_str().is_some_and(|it| it.contains(said)), "{script:.40}: {advice}");
    }
    assert_eq!(world.report().len(), 0);
}

#[test]
fn a_reason_is_added_only_with_explain_and_never_after_admission() {
    for explain in [true, false] {
        let mut world = World::new(
            &[(REPO, "confidential"), ("acme/gone", "internal")],
            &format!("explain: {explain}"),
        );
        world.source("acme/gone", "/nowhere/private-path");
        let mut client = serve(&world);
        let mut reason = |request| {
            let told = tell(&mut client, SCRIPT, &request);
            assert_eq!(told.reply.to_string(), ERROR);
            told.reason
        };
        let mut gone = asking("print('true')");
        gone["privateRepo"] = json!("acme/gone");
        let reasons =
            [gone, asking("print("), asking("1 / 0"), asking("print('true')")].map(&mut reason);
        let [fault, syntax, crashed, dear] = reasons.each_ref().map(String::as_str);
        match explain {
            true => assert!(
                (fault, crashed) == ("unavailable", "")
                    && syntax.contains("line 1")
                    && dear.contains("cost 6 bits and 2 remain"),
                "{reasons:?}"
            ),
            false => assert_eq!(reasons, ["", "", "", ""]),
        }
    }
}

#[test]
fn nothing_free_depends_on_what_the_repository_holds() {
    let seen = |files: &[(&str, &str)]| {
        let world = World::new(&[(REPO, "confidential")], "explain: true");
        for (name, text) in files {
            world.write(&format!("repos/{REPO}/{name}"), text);
        }
        commit(&world.path(&format!("repos/{REPO}")));
        let mut client = serve(&world);
        let look = "import glob, sys\nprint(glob.glob('/query/**', recursive=True), glob.glob('/awf/*'), file=sys.stderr)\n\
                    print(open('/query/repo/README.md').read())";
        let told = [
            (SCRIPT, asking("import canary")),
            (SCRIPT, asking("import repo.canary")),
            ("enclave_quote", asking("import canary")),
            ("enclave_quote", asking(look)),
            ("enclave_repos", json!({})),
            (
                "enclave_rehearse",
                json!({"schema": boolean(), "script": look, "files": {"mine": ""}}),
            ),
        ]
        .map(|(tool, arguments)| tell(&mut client, tool, &arguments));
        (client.request("tools/list", json!({})), told)
    };
    let (one, other) = (seen(&[("canary.py", "")]), seen(&[("README.md", "else"), ("a/b", "")]));
    assert_eq!(one, other);
    assert!(one.1[5].reply["stderr"].as_str().unwrap().contains("FileNotFoundError"));
}

#[test]
fn enclave_repos_gives_each_repository_s_terms_and_what_is_left() {
    let mut world = World::empty();
    world.repo(REPO, &[]);
    world.repo("acme/site", &[]);
    world.workflow(
        "enclaves: [{script: {}, repos: [{repo: acme/billing, sensitivity: confidential, bits: 20, cap: 14/1d, \
         about: Invoices, history: true}, {repo: acme/site, sensitivity: public}]}]",
    );
    world.call(&["--run", "earlier"], &asking("print('true')")).is(0, TRUE);
    let mut client = serve(&world);
    let billing =
        json!({"repo": REPO, "sensitivity": "confidential", "about": "Invoices", "bitsLeft": 8});
    let site =
        json!({"repo": "acme/site", "sensitivity": "public", "about": null, "bitsLeft": null});
    assert_eq!(client.tool("enclave_repos", &json!({})), json!({"repos": [billing, site]}));
    assert_eq!(client.tool("enclave_repos", &json!({"match": "SIT"})), json!({"repos": [site]}));
    let about = client.request("tools/list", json!({}))["tools"][0]["description"].take();
    for said in [
        "Python 3.",
        "coreutils, find, git, grep",
        "sed, sh.",
        "starts in /query",
        "20 bits",
        "has .git",
        "no .git, submodules",
    ] {
        assert!(about.as_str().unwrap().contains(said), "{said}: {about}");
    }
}
