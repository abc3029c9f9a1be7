//! Named questions, through each command and tool.

use serde_json::{Value, json};

use crate::support::{ERROR, TRUE, World, boolean};
use crate::{REPO, SCRIPT, asking, serve, tell};

const HOSTILE: &str = "'); import os #\"\\ $(HOME) ${x} `id` é\n\u{1b}";

/// `same` answers whether its arguments are exactly [`HOSTILE`] and 3.
fn world(settings: Value) -> World {
    let mut world = World::empty();
    let names = [REPO, "acme/svc-a", "acme/svc-b"];
    names.iter().for_each(|name| drop(world.repo(name, &[])));
    let expected = json!({"text": HOSTILE, "count": 3});
    world.write(
        "q/same.py",
        format!("import json\nprint(json.dumps(json.load(open('arguments.json')) == {expected}))"),
    );
    let mut entry = settings;
    entry["script"] = json!({});
    entry["explain"] = json!(true);
    entry["repos"] = json!(names.map(|name| json!({"repo": name, "sensitivity": "internal"})));
    let arguments = json!({
        "text": {"type": "string", "maxLength": 64},
        "count": {"type": "integer", "minimum": 0, "maximum": 9},
    });
    let same = json!({"about": "Compares", "script": "q/same.py", "arguments": arguments, "schema": boolean()});
    world.workflow(&json!({"enclaves": [entry], "questions": {"same": same}}).to_string());
    world
}

fn same() -> Value {
    json!({"privateRepo": REPO, "question": "same", "arguments": {"text": HOSTILE, "count": 3}})
}

#[test]
fn an_argument_stays_text_in_every_command() {
    let world = world(json!({}));
    let text = format!("text={HOSTILE}");
    let options = ["--question", "same", "--argument", &text, "--argument", "count=3"];
    let run = |command: &[&str]| world.run(&[command, &options].concat());
    run(&["try", "--repo", REPO]).is(0, TRUE);
    run(&["try", "--dir", "."]).is(0, TRUE);
    run(&["bundle", "--repo", REPO, "--out", "bundle"]).succeeds();
    let bundled = std::fs::read_to_string(world.path("work/bundle/arguments.json")).unwrap();
    assert_eq!(bundled, same()["arguments"].to_string());
    let swept = run(&["sweep", "--json", "--repos", "acme/svc-*"]).lines();
    assert_eq!(
        Value::from_iter(swept.iter().map(|row| json!([row["repo"], row["result"]]))),
        json!([["acme/svc-a", true], ["acme/svc-b", true]])
    );
    run(&["sweep", "--repos", "acme/nothing"]).is(2, "").says("matches no repository");
    world.call(&[], &same()).is(0, TRUE);
    assert_eq!(world.spent(), 6.0);
    world.write("q/same.py", "print('false')");
    world.run(&["replay"]).succeeds();
}

#[test]
fn questions_only_runs_nothing_but_the_owner_s_text_as_it_was_at_the_start() {
    let world = world(json!({"questions-only": true}));
    world.call(&[], &asking("print('true')")).is(1, ERROR).says("the named questions are same");
    let mut client = serve(&world);
    let tools = client.request("tools/list", json!({}))["tools"].take();
    let names = Value::from_iter(tools.as_array().unwrap().iter().map(|tool| tool["name"].clone()));
    assert_eq!(names, json!(["enclave_ask", "enclave_sweep", "enclave_quote", "enclave_repos"]));
    assert!(tools[0]["description"].as_str().unwrap().contains("- same, 6 bits: Compares"));
    world.write("q/same.py", "print('false')");

    tell(&mut client, SCRIPT, &asking("print('true')")).is_refused("not allowed");
    for (key, value, said) in [
        ("script", json!("print('true')"), "has its own script"),
        ("schema", boolean(), "has its own schema"),
        ("question", json!("other"), "there is no question \"other\""),
        ("arguments", json!({"text": ""}), "\"count\" is missing"),
        ("arguments", json!({"text": "", "count": "3"}), "the argument \"count\""),
    ] {
        let mut request = same();
        request[key] = value;
        tell(&mut client, "enclave_ask", &request).is_refused(said);
    }
    assert_eq!(world.spent(), 0.0);
    tell(&mut client, "enclave_ask", &same()).answers(true);
    let recorded = world.audit().into_iter().find(|line| line["event"] == "question").unwrap();
    assert!(recorded["text"].as_str().unwrap().contains("arguments.json"));
}

#[test]
fn a_named_question_can_be_quoted_as_the_tool_s_own_schema_says() {
    let world = world(json!({"questions-only": true}));
    let mut client = serve(&world);
    let tools = client.request("tools/list", json!({}))["tools"].take();
    assert!(tools[0]["description"].as_str().unwrap().contains("no .git, submodules"));
    let (input, mut request) = (&tools[2]["inputSchema"], same());
    assert_eq!(input["required"], json!(["privateRepo"]));
    assert!(request.as_object().unwrap().keys().all(|key| input["properties"][key].is_object()));

    let quote = client.tool("enclave_quote", &request);
    assert_eq!([&quote["admitted"], &quote["bits"]], [&json!(true), &json!(6)]);
    request["arguments"]["count"] = json!(10);
    let quote = client.tool("enclave_quote", &request);
    assert!(quote["advice"].as_str().unwrap().contains("the argument \"count\""), "{quote}");
    assert_eq!(quote["callsLeft"], json!({"script": 32}));
}

#[test]
fn a_prompt_with_a_string_argument_counts_as_the_asker_s_own() {
    let mut world = World::empty();
    world.repo(REPO, &[]);
    world.workflow(
        "enclaves: [{agent: {model: m}, questions-only: true, repos: [{repo: acme/billing, sensitivity: internal}]}]\n\
         questions: {about: {prompt: Is it about the topic, schema: {type: boolean}, \
         arguments: {topic: {type: string, maxLength: 9}}}}",
    );
    let request = json!({"privateRepo": REPO, "question": "about", "arguments": {"topic": "tax"}});
    world.call(&[], &request).is(1, ERROR).says("counts as a prompt of your own");
    world.run(&["check"]).says("`questions-only` refuses it");
}

#[test]
fn a_sweep_is_one_invocation_and_explains_each_row_that_was_refused() {
    let world = world(json!({"max-invocations": 2}));
    let dear = json!({"type": "array", "length": 59, "items": boolean()});
    world.call(&[], &crate::support::request(REPO, dear, "pass"));
    let mut client = serve(&world);
    let sweep = json!({"repos": ["acme/svc-b", "Acme/b*"], "question": "same", "arguments": same()["arguments"]});
    let told = tell(&mut client, "enclave_sweep", &sweep);
    let rows = json!([{"repo": REPO, "status": "error"}, {"repo": "acme/svc-b", "status": "ok", "result": true}]);
    assert_eq!(told.reply, json!({"rows": rows}));
    assert!(
        told.reason.starts_with("acme/billing: 2 answers cost 6 bits and 0 remain"),
        "{told:?}"
    );
    tell(&mut client, "enclave_ask", &same()).is_refused("all 2 script calls");
}

#[test]
fn check_compiles_every_question_and_prints_its_price() {
    let world = world(json!({}));
    assert_eq!(world.run(&["check", "--json"]).lines()[0]["questions"]["same"]["bits"], 6);
    world.write("q/same.py", "import json\nprint(json.dumps(True)");
    world.run(&["check"]).is(2, "").says("the question same: the script does not compile: line 2");
    world.call(&[], &same()).is(1, ERROR).says("line 2");
    assert_eq!(world.spent(), 0.0);
}

#[test]
fn the_primary_agent_cannot_change_a_question() {
    let world = world(json!({}));
    std::fs::rename(world.path("q"), world.path("work/q")).unwrap();
    std::fs::rename(world.path("workflow.md"), world.path("work/workflow.md")).unwrap();
    let before = std::fs::read(world.path("work/q/same.py")).unwrap();
    let attempts = "echo 1 > q/same.py; rm q/same.py; mv q moved; mkdir -p q; echo 1 > q/same.py; echo 1 > other";
    world.run(&["run", "--workflow", "workflow.md", "--", "sh", "-c", attempts]).succeeds();
    assert_eq!(std::fs::read(world.path("work/q/same.py")).unwrap(), before);
    assert!(world.path("work/other").exists());
}
