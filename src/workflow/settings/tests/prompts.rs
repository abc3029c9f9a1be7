use super::*;

fn prompt(scene: &Scene, settings: &str, body: &str) -> String {
    scene.load_with(&(front(settings) + body), true).unwrap().prompt().unwrap()
}

#[test]
fn imports_come_first_or_where_the_markdown_puts_them() {
    let scene = Scene::new(&[
        (
            "a.md",
            "# Top\nNo.\n## Tone\nKind.\n```\n## Not a heading\n```\n### More\nYes.\n## Next\nNo.",
        ),
        ("b.md", &(front("network: {allowed: [b.test]}") + "B")),
        (
            "../notes.md",
            &(front("invented: 1") + "one\ntwo #${{ github.event.issue.number }}\nthree"),
        ),
        ("../agents/helper.md", &(front("tools: [read]") + "Agent")),
    ]);
    let body = "Own {{#import b.md}}<!-- {{#import gone.md}} -->\n{{#runtime-import notes.md:5-5}}{{#runtime-import? gone.md}}";
    let text = prompt(&scene, "imports: ['a.md#Tone', .github/agents/helper.md]", body);
    let tone = "## Tone\nKind.\n```\n## Not a heading\n```\n### More\nYes.";
    assert_eq!(text, format!("{tone}\n\nAgent\n\nOwn B\ntwo #7"));
    assert!(
        prompt(&scene, "on: push", "{{#runtime-import .github/notes.md}}").starts_with("one\n")
    );
    for (body, is_followed) in [
        ("@include b.md", true),
        ("Text\n  @include b.md", true),
        ("A stray `\n{{#import b.md}}\nand another `", true),
        ("`{{#import b.md}}`", false),
        ("```\n  @include b.md\n```", false),
    ] {
        let (primary, _) = read(&scene.load(&(front("on: push") + body)));
        assert_eq!(primary.network.allows("b.test"), is_followed, "{body}");
    }
}

#[test]
fn conditions_choose_and_the_other_branch_is_not_evaluated() {
    let scene = Scene::new(&[]);
    for (body, expected) in [
        ("{{#if github.event.issue.number}}a{{/if}}", "a"),
        ("{{#if ${{ github.event.pull_request.number }} }}${{ needs.a.b }}{{#else}}b{{/if}}", "b"),
        (
            "{{#if '0'}}a{{#elseif vars.DRY == 'true'}}b{{#if false}}c{{else}}d{{/if}}{{else}}e{{/if}}",
            "bd",
        ),
        (
            "`{{#if a}}` <!-- gone -->`<!-- -->`\n```\n{{/if}} ${{ 1 }}\n```",
            "`{{#if a}}` `<!-- -->`\n```\n{{/if}} 1\n```",
        ),
    ] {
        assert_eq!(prompt(&scene, "on: push", body), expected);
    }
}

#[test]
fn text_from_the_event_is_never_followed() {
    let scene = Scene::new(&[("../private.md", "private")]);
    let body = "{{#if true}}${{ github.event.issue.title }}{{/if}}";
    assert_eq!(prompt(&scene, "on: push", body), HOSTILE);
    let defused = prompt(&scene, "on: push", "${{ steps.sanitized.outputs.text }}");
    assert_eq!(defused, HOSTILE.replace('@', "(at)") + "\n\nHello (at)you");
}

#[test]
fn a_prompt_that_cannot_be_made_whole_is_an_error() {
    let twice = |next: u32| format!("{{{{#runtime-import {next}.md}}}}").repeat(2);
    let scene = Scene::new(&[
        ("loop.md", "{{#runtime-import loop.md}}"),
        ("../../outside.md", ""),
        ("30.md", ""),
    ]);
    (0..30).for_each(|n| scene.write(&format!("{n}.md"), twice(n + 1)));
    for (body, expected) in [
        ("${{ secrets.API_KEY }}", "a secret cannot be used here"),
        ("${{ steps.a.outputs.b }}", "set PINHOLE_STEPS"),
        ("{{#if true}}", "`{{/if}}` is missing"),
        ("{{/if}}", "`{{#if}}` is missing"),
        ("{{#runtime-import gone.md}}", "no such file"),
        ("{{#runtime-import ../outside.md}}", "leads out of .github"),
        ("{{#runtime-import https://a.test/b.md}}", "no URL"),
        ("{{#runtime-import loop.md:2-3}}", "it has 1 lines"),
        ("{{#runtime-import loop.md}}", "cycle"),
        ("{{#runtime-import 0.md}}", "over 1000 imports"),
    ] {
        let text = front("on: push") + body;
        assert!(scene.error(&text).contains(expected), "{body}: {}", scene.error(&text));
        scene.load(&text);
    }
}

#[test]
fn the_prompt_reads_no_variable_that_the_workflow_does_not_declare() {
    let mut scene = Scene::new(&[]);
    scene.variables.remove("PINHOLE_VARS");
    scene.variables.insert("DATABASE_URL".into(), "db://me:hunter3@db".into());
    for body in ["${{ env.DATABASE_URL }}", "${{ vars.DATABASE_URL }}"] {
        let settings = scene.load_with(&(front("on: push") + body), true);
        assert!(settings.and_then(|it| it.prompt()).is_err(), "{body}");
    }
    assert_eq!(prompt(&scene, "env: {TONE: kind}", "${{ env.TONE }}"), "kind");
}

#[test]
fn what_is_never_closed_is_text() {
    let body = "a <!-- b --> <!--> {{#if {{#if true}}c{{/if}} <!-- d";
    assert_eq!(prompt(&Scene::new(&[]), "on: push", body), "a  <!--> {{#if c <!-- d");
}
