use super::*;

fn allowing(domain: &str, imports: &str) -> String {
    front(&format!("network: {{allowed: [{domain}]}}\nimports: [{imports}]"))
}

#[test]
fn nested_imports_are_found_as_gh_aw_finds_them() {
    let scene = Scene::new(&[
        ("shared/a.md", &allowing("a.test", "sibling.md, shared/b.md, ./deep/c.md")),
        ("shared/sibling.md", &allowing("sibling.test", "")),
        ("shared/b.md", &allowing("b.test", "/.github/top.md")),
        ("shared/deep/c.md", &allowing("c.test", ".github/top.md, 'gone.md?'")),
        ("../top.md", &allowing("top.test", "")),
        ("second.yml", "network: {allowed: [second.test]}"),
        ("prose.md", "Only words: no settings"),
    ]);
    let settings = scene.load("imports: {aw: [shared/a.md, {uses: second.yml}, prose.md]}");
    let nearest_first = ["a", "second", "sibling", "b", "c", "top"].map(|it| format!("{it}.test"));
    assert_eq!(at(&settings, "network.allowed"), json!(nearest_first));
    assert_eq!((settings.imported.len(), settings.record.imports.len()), (7, 7));
}

#[test]
fn an_import_reads_the_same_however_it_was_saved() {
    let text = front("safe-outputs:\n  staged: true") + "Grüße\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let others = [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), format!("\n{text}")];
    for bytes in others.map(String::into_bytes).into_iter().chain([utf16]) {
        let scene = Scene::new(&[]);
        scene.write("a.md", bytes);
        let settings = scene.load_with(&front("imports: [a.md]"), true).unwrap();
        assert_eq!(at(&settings, "safe-outputs.staged"), true);
        assert_eq!(settings.prompt().unwrap(), "Grüße");
    }
}

#[test]
fn a_bad_import_is_an_error_at_its_place() {
    let scene = Scene::new(&[
        ("a.md", &front("imports: [b.md]")),
        ("b.md", &front("imports: [a.md]")),
        ("back.md", &front("imports: [main.md]")),
        ("main.md", ""),
        ("broken.md", &front("tools: [")),
        ("bare.md", "safe-outputs: {staged: true}"),
        ("indented.md", &format!(" {}", front("max-turns: 1"))),
        ("late.md", &format!("<!-- a -->\n<!-- b\n-->\n{}", front("max-turns: 1"))),
        ("x.lock.yml", ""),
        ("../../outside.md", ""),
        ("wrong.md", &front("\nnetwork: {blocked: [a/b]}")),
    ]);
    std::os::unix::fs::symlink("../../outside.md", scene.path("link.md")).unwrap();
    for (imports, expected) in [
        ("gone.md", "main.md:1:11: cannot import gone.md: there is no such file"),
        ("a.md, b.md", "workflows/b.md:2:11: cannot import a.md: that makes a cycle"),
        ("back.md", "cycle"),
        ("broken.md", ".github/workflows/broken.md:"),
        ("bare.md", "between two `---` lines"),
        ("indented.md", "nothing before the first"),
        ("late.md", "nothing before the first"),
        ("x.lock.yml", "compiled form"),
        ("../../outside.md", "leads out of .github"),
        ("link.md", "leads out of .github"),
        ("../../../etc/passwd", "leads out"),
        ("'wrong.md#Nothing'", "no such section"),
    ] {
        let error = scene.error(&format!("imports: [{imports}]"));
        assert!(error.contains(expected), "{imports}: {error}");
    }
    let error = scene.load("imports: [wrong.md]").primary(&mut Unserved::default()).err().unwrap();
    assert!(error.to_string().starts_with(".github/workflows/wrong.md:3:21: "), "{error}");
}

#[test]
fn a_remote_file_is_read_only_at_a_commit() {
    let scene = Scene::new(&[
        ("../../acme/lib/shared/a.md", &allowing("a.test", "b.md")),
        ("../../acme/lib/shared/b.md", &allowing("b.test", "")),
    ]);
    let settings = scene.load(&allowing("own.test", &format!("acme/lib/shared/a.md@{COMMIT}")));
    assert_eq!(at(&settings, "network.allowed"), json!(["own.test", "a.test", "b.test"]));
    assert!(settings.record.imports.contains_key(&format!("acme/lib/shared/b.md@{COMMIT}")));
    assert!(
        scene.error(&allowing("", &format!("acme/lib/c.md@{COMMIT}"))).contains("no such file")
    );

    for moving in [
        "acme/lib/shared/a.md@main",
        "acme/lib/shared/a.md@0123456",
        "acme/lib@v1",
        "'${{ vars.A }}'",
    ] {
        let (primary, unserved) = read(&scene.load(&allowing("own.test", moving)));
        assert!(!primary.network.allows("own.test"));
        assert_eq!(unserved, ["imports", "network"]);
    }
}

#[test]
fn a_sensitivity_in_an_import_closes_everything() {
    let enclaves = "enclaves: [{script: {}, repos: [{repo: acme/app, sensitivity: sealed}]}]";
    let settings =
        Scene::new(&[("a.md", &front(enclaves))]).load("imports: [a.md]\ntools: {github: {}}");
    let (primary, unserved) = read(&settings);
    assert!(primary.github.is_none() && unserved.contains(&"imports.enclaves".into()));
}

#[test]
fn inputs_are_checked_and_keep_their_types() {
    let shared = "import-schema:
  sites: {type: array, items: {type: string}, required: true}
  mode: {type: choice, options: [quick, full], default: quick}
  limits: {type: object, properties: {max: {type: number, default: 2}}, default: {}}
network: {allowed: [own.test, '${{ github.aw.import-inputs.sites }}']}
safe-outputs:
  create-issue:
    max: ${{ github.aw.import-inputs.limits.max }}
    title-prefix: '[${{ github.aw.import-inputs.mode }}] '";
    let scene =
        Scene::new(&[("a.md", &(front(shared) + "Be ${{ github.aw.import-inputs.mode }}."))]);
    let with = |inputs: &str| format!("imports: [{{uses: a.md, with: {{{inputs}}}}}]");
    let settings =
        scene.load_with(&with("sites: [a.test, 'n${{ vars.LIMIT }}.test']"), true).unwrap();
    assert_eq!(
        at(&settings, "network.allowed"),
        json!(["defaults", "own.test", "a.test", "n3.test"])
    );
    assert_eq!(
        at(&settings, "safe-outputs.create-issue"),
        json!({"max": 2, "title-prefix": "[quick] "})
    );
    assert_eq!(settings.prompt().unwrap(), "Be quick.");
    for (inputs, expected) in [
        ("", "input `sites`: it is required"),
        ("sites: [1]", "type string"),
        ("sites: [], mode: slow", "one of"),
        ("sites: [], limits: {most: 1}", "no input `most`"),
        ("sites: []}}, {path: a.md, inputs: {sites: [b]", "with other inputs"),
    ] {
        assert!(scene.error(&with(inputs)).contains(expected), "{inputs}");
    }
}

#[test]
fn a_record_gives_the_same_settings_without_the_files_or_the_event() {
    let staged = front("safe-outputs: {staged: '${{ vars.DRY }}'}\nnetwork: {blocked: [python]}");
    let scene = Scene::new(&[("a.md", &staged), ("b.md", &allowing("b.test", ""))]);
    let text = front(
        "imports: [a.md]\nsafe-outputs: {add-comment: {target: '${{ github.event.issue.number }}'}}",
    );
    let live = scene.load_with(&format!("{text}{{{{#import b.md}}}}"), true).unwrap();
    drop(scene);
    let record = serde_json::from_value(json!(live.record)).unwrap();
    let workflow = Workflow::parse("recorded", &live.text).unwrap();
    let again = Settings::new(&workflow, Origin::Recorded(record), BTreeMap::new()).unwrap();
    assert_eq!(at(&again, "safe-outputs"), json!({"add-comment": {"target": 7}, "staged": "true"}));
    assert_eq!(
        read(&again).0.network.describe().unwrap(),
        "Network: defaults, b.test; but not python"
    );
    assert!(again.has_defaults && again.id == "main" && again.record == live.record);
}

#[test]
fn what_would_take_too_long_or_fill_the_memory_is_refused() {
    let scene = Scene::new(&[("a.md", &"${{ github.aw.import-inputs.a }}".repeat(2000))]);
    let keys = String::from_iter((0..10_000).map(|n| format!("K{n}: 1,")));
    for (text, expected) in [
        (format!("imports: [{{uses: a.md, with: {{a: {}}}}}]", "x".repeat(1000)), "add more than"),
        (format!("imports: [{}]", "a.md,".repeat(1001)), "may have 1000 imports"),
        (format!("env: {{{keys}}}"), "may have 10000 keys"),
    ] {
        assert!(scene.error(&text).contains(expected), "{expected}");
    }
}
