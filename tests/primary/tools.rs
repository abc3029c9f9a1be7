use serde_json::json;

use crate::support::github::{Github, Repo};
use crate::support::provider::{Provider, Reply};
use crate::support::{eventually, finish, host, start};
use crate::{REPO, agent, passes, world};

#[test]
fn the_agent_asks_an_enclave_and_each_boundary_is_logged_in_order() {
    let world = world("");
    let provider = Provider::start(|_| Reply::Text("hello".into()));
    let script = "
assert tools() == ['enclave_run_script', 'enclave_quote', 'enclave_repos', 'enclave_rehearse']
assert post(os.environ['PINHOLE_MCP_URL'], {}, {})[0] == 401
assert json.load(open(os.environ['PINHOLE_MCP_CONFIG']))['mcpServers']['pinhole']['timeout'] > 61000
chat = os.environ['OPENAI_BASE_URL'] + '/chat/completions'
status, text = post(chat, {'model': 'any', 'messages': [{'role': 'user', 'content': 'words'}]}, {})
assert status == 200 and 'hello' in text, text
assert post(chat, {'model': 'any', 'messages': [], 'tools': [{'type': 'web_search'}]}, {})[0] == 400
reply = call('enclave_run_script', privateRepo='acme/billing', schema={'type': 'boolean'}, script='print(\"true\")')
assert reply['structuredContent'] == {'status': 'ok', 'result': True}
proxied('CONNECT', 'denied.test:443')";
    let mut command = agent(&world, &["--model-url", &provider.url("openai")], script);
    let ran = finish(start(
        command.env("PINHOLE_PRIMARY_API_KEY", "primary-key").env("OPENAI_API_KEY", "enclave-key"),
        "",
    ));
    assert!(!ran.succeeds().stderr.contains("PINHOLE_PRIMARY_API_KEY"));
    let [request] = &provider.requests()[..] else { panic!("one request reaches the provider") };
    assert_eq!(
        (&request.body["model"], &*request.headers["authorization"]),
        (&json!("any"), "Bearer primary-key")
    );

    let audit = world.audit();
    // Without a cgroup, the shim adds its warning.
    let events = audit.iter().map(|line| &line["event"]);
    let events: Vec<_> = events.filter(|event| *event != "shim").collect();
    assert_eq!(events, ["model", "model", "tool", "admit", "settle", "network"]);
    assert!(!json!(audit).to_string().contains("words"));
    assert_eq!(world.spent(), 6.0);
}

#[test]
fn a_metered_repository_is_not_read_whatever_allowed_repos_says() {
    let world = world("tools: {github: {allowed-repos: [acme/site, ACME/billing, 'acme/*']}}");
    let github = Github::start();
    let issue = |body: &str, author: &str| json!({"body": body, "author_association": author});
    for repo in ["acme/site", REPO] {
        let issues = vec![issue("from a member", "MEMBER"), issue("from a stranger", "NONE")];
        github.world().repos.insert(repo.into(), Repo { issues, ..Repo::default() });
    }
    let script = "
public = str(call('list_issues', owner='acme', repo='site'))
assert 'from a member' in public and 'from a stranger' not in public and 'integrity' in public, public
for tool, more in [('list_issues', {}), ('issue_read', dict(method='get', issue_number=1)), ('get_file_contents', dict(path='README.md'))]:
    assert call(tool, owner='acme', repo='billing', **more)['isError'], tool";
    let ran = passes(&world, &["--github-url", github.url.as_str()], script);
    ran.says("acme/billing is metered");
    assert!(!format!("{:?}", github.world().requests).contains("billing"));
}

#[test]
fn the_github_tools_read_with_the_workflows_token_which_no_proposal_may_hold() {
    let world = world(
        "tools: {github: {toolsets: [search], github-token: '${{ secrets.READER }}'}}\n\
         permissions: {issues: read}\nsafe-outputs: {create-issue: }",
    );
    let github = Github::start();
    let issues =
        vec![json!({"body": "a bug"}), json!({"body": "a bug", "user": {"login": "spam"}})];
    github.world().repos.insert("acme/site".into(), Repo { issues, ..Repo::default() });
    let run = |script: &str, token: &str| {
        let mut command = agent(&world, &["--github-url", &github.url, "--run", "r"], script);
        command.envs([("GITHUB_REPOSITORY", "acme/site"), ("GITHUB_TOKEN", "the-jobs-token")]);
        command.env("PINHOLE_VARS", r#"{"GH_AW_GITHUB_BLOCKED_USERS": "spam"}"#);
        finish(start(command.env("READER", token), ""))
    };
    run("assert 'search_issues' not in tools()", "").succeeds().says("want of its github-token");
    let script = "
assert 'search_code' not in tools()
found = json.loads(call('search_issues', query='bug')['content'][0]['text'])
assert [item['number'] for item in found['items']] == [1], found
assert not call('create_issue', title='Found', body='with the-readers-token').get('isError')";
    run(script, "the-readers-token").succeeds().says("no private repository for a public one");
    let requests = json!(github.world().requests).to_string();
    assert!(requests.contains("Bearer the-readers-token") && !requests.contains("the-jobs-token"));
    let export = world.path("export.json");
    let mut apply = world.pinhole(&["apply", "--run", "r", "--export", export.to_str().unwrap()]);
    finish(start(&mut apply, "")).succeeds();
    let export = std::fs::read_to_string(export).unwrap();
    assert!(export.contains("Found") && !export.contains("the-readers-token"), "{export}");
}

#[test]
fn an_mcp_server_keeps_its_secret_and_its_failures_to_itself() {
    let server = |allowed: &[&str]| {
        let env = json!({"KEY": "key=${{ secrets.SERVER_KEY }}"});
        json!({"command": "python3", "args": ["-c", include_str!("server.py")], "env": env, "allowed": allowed})
    };
    let servers = json!({
        "good": server(&["knows_secret", "enclave_quote"]),
        "frail": server(&["crash"]),
        "slow": server(&["hang"]),
        "absent": {"command": "/nonexistent", "allowed": ["*"]},
    });
    let world = world(&format!("mcp-servers: {servers}"));
    let script = "
import threading
assert tools()[4:] == ['knows_secret', 'good_enclave_quote', 'crash', 'hang'], tools()
threading.Thread(target=call, args=['hang'], daemon=True).start()
assert call('crash')['isError'] and call('crash')['isError'] and call('forbidden')['code'] == -32602
assert call('knows_secret')['content'][0]['text'] == call('good_enclave_quote')['content'][0]['text'] == 'True'
assert 'server-secret' not in str(os.environ) + open(os.environ['PINHOLE_MCP_CONFIG']).read()";
    let mut command = agent(&world, &[], script);
    finish(start(&mut command, "")).is(2, "").says("set the variable SERVER_KEY");
    let ran = finish(start(command.env("SERVER_KEY", "server-secret").env("GH_TOKEN", "t"), ""));
    ran.succeeds().says("the MCP server absent is not available");
    let workplace = format!("HOME={}", world.path("home").display());
    eventually("the servers end", || {
        host::processes_with("environ", &workplace).is_empty().then_some(())
    });
}
