//! The settings that act on `apply` as a whole: tokens, staging and metered repositories.

use super::*;

const VAULT: &str = "acme/vault";

#[test]
fn a_staged_run_is_shown_and_needs_no_token() {
    let job = Job::new();
    let noop = json!({"kind": "noop", "body": "Fine"});
    job.export("{add-comment: {staged: true}, noop: {}}", [comment("A"), noop]);
    run(job.command().env_remove("GITHUB_TOKEN").env_remove("GH_TOKEN"))
        .is(0, "Staged comment on #1\n  │ A\nThe agent's noop report\n  │ Fine");
    assert!(job.requests().is_empty());
}

#[test]
fn each_output_is_written_with_its_own_token() {
    let job = Job::new();
    let outputs = "{github-token: '${{ secrets.ALL }}', add-comment: {}, \
                   create-issue: {github-token: '${{ secrets.OWN }}'}, \
                   mentions: {github-token: '${{ secrets.LISTS }}'}}";
    job.export(outputs, [comment("@a token-of-issues"), issue("A")]);
    run(job.command().env("ALL", "token-of-all")).is(2, "").says("github-token");
    assert!(job.requests().is_empty());

    let tokens = [("ALL", "token-of-all"), ("OWN", "token-of-issues"), ("LISTS", "token-of-lists")];
    run(job.command().envs(tokens)).succeeds();
    let mut used = Vec::from_iter(job.requests().iter().map(|it| it["authorization"].clone()));
    used.dedup();
    assert_eq!(used, ["Bearer token-of-lists", "Bearer token-of-all", "Bearer token-of-issues"]);
    assert!(job.comments()[0]["body"].as_str().unwrap().ends_with("＠a ***"));
}

#[test]
fn a_variable_is_masked_if_the_last_word_of_its_name_says_that_it_is_secret() {
    let (job, path) = (Job::new(), "/usr/local/bin:/usr/bin:/bin");
    job.export("{add-comment: {}}", [comment(&format!("a-personal-token in {path}"))]);
    run(job.command().env("DEPLOY_PAT", "a-personal-token").env("PATH", path)).succeeds();
    let body = job.comments()[0]["body"].as_str().unwrap().to_owned();
    assert!(body.ends_with(&format!("*** in {path}")), "{body}");
}

#[test]
fn what_a_metered_repository_holds_changes_nothing_that_is_public() {
    let outputs = "{create-issue: {target-repo: acme/vault, deduplicate-by-title: true}, \
                   add-comment: {max: 2, allowed-repos: [acme/vault]}}\n\
                   enclaves: [{script: null, repos: [{repo: acme/vault, sensitivity: confidential}]}]";
    let observe = |issues: Vec<Value>| {
        let job = Job::new();
        job.github.world().repos.insert(VAULT.into(), Repo { issues, ..Repo::default() });
        let mut probes = [comment("Is it there?"), issue("A guess"), comment("It is #aw_guess")];
        (probes[0]["repo"], probes[1]["temporaryId"]) = (VAULT.into(), "aw_guess".into());
        job.export(outputs, probes);
        let ran = job.apply();
        let text = format!("{} {} {}", ran.code, ran.stdout, ran.stderr);
        ((text.replace(&job.github.url, ""), job.comments()), job)
    };
    let (empty, _) = observe(vec![]);
    let (held, job) = observe(vec![json!({"title": "A guess"})]);
    assert_eq!(empty, held);
    assert_eq!(job.github.world().repos[VAULT].comments.len(), 1);
    prints(run(job.command().arg("--show-metered")), 0, "#1 has that title");
}
