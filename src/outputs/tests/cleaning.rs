use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::super::clean::Cleaner;
use super::SECRET;

fn cleaner() -> Cleaner {
    Cleaner::new(|host| host.trim_start_matches("www.") == "ok.test", &[SECRET.into(), "a".into()])
}

fn assert_cleans(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(cleaner().markdown(text).as_deref(), Some(*expected), "{text}");
    }
}

#[test]
fn ordinary_text_and_code_are_unchanged() {
    let texts = [
        "# Title\n\n- [x] *one*, **two**\n- a<b && c, AT&T, &lt;p&gt; &copy;\n\n> a > b\n",
        "Mail a@b.test about lodash@4.17 and actions/checkout@v4. See #12, which fixes a bug.",
        "[ERROR]: it broke. Dict[str, int]: a map. Use https:// URLs, or postgres://db/x.",
        "日本語、العربية\u{200f}، می\u{200c}خواهم, ภาษา\u{200b}ไทย, क्\u{200d}ष, Ελληνικά",
        "👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 1\u{fe0f}\u{20e3} 🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
        "[a](https://ok.test/a_(b) \"c\"), <https://ok.test>, ![d](https://ok.test:8443/e), [f](#g)",
        "See www.ok.test, [a][r] and (https://ok.test).\n\n[r]: https://ok.test/r\n",
        "```html\n<!-- a --> <img src=\"https://evil.test\"> @a fixes #1 &#64;\n-\n\t> b\n|-|\n```\n`@c`",
        "1. Run:\n\n   ~~~\n   curl https://evil.test\n   ~~~\n\nOr:\n\n    @decorator\n",
        "Use `Vec<T>`, ``a ` @b`` and `x | @y\nz`.\n\n| `@a` | b |\n|:--|--|\n| `<c \\| d>` | e<br>f |\n",
        "team+ci@example.org, build_@example.org, équipé@example.org, <a@b.test>, [c](mailto:c@d.test)",
        "https://ok.test/search?q=//a.b/c\n\n```mermaid\na[\"//src/main:lib\"]\n```",
        "Lines\r\nfrom <b\r\nid=a>Windows</b>\r\n",
        "[a](docs/a.md), table[i](x), [`Vec`](std::vec::Vec), https://ok.test/@a, [@a](https://ok.test)",
        "A note[^1], and $a<b$.\n\n[^1]: The note.\n\n> [!NOTE]\n> ~~Old~~ <sub>2</sub> <kbd>C</kbd>",
        "<p align=\"center\"><a href=\"https://ok.test\"><img src=\"logo.png\" width=9></a></p>",
        "<table><colgroup><col width=9></colgroup><tr><td>a</td></tr></table>",
        "<details>\n<summary>Log</summary>\n\n```\n<a>\n```\n\n</details>\n",
    ];
    assert_cleans(&texts.map(|text| (text, text)));
}

#[test]
fn an_odd_line_spoils_no_later_code() {
    for line in ["|a|b|\n|-|-|\n| - | - |", "* * *", "...", "In\n2024.", "- [ ]", "- a\n\t> note"] {
        let text = format!("{line}\n\n```\nVec<T> https://evil.test @me\n```\n\n`@me`");
        assert_cleans(&[(&text, &text)]);
    }
}

#[test]
fn links_that_lead_elsewhere_are_redacted() {
    assert_cleans(&[
        ("[a *b*](https://evil.test/x 'y').", "a *b* (redacted)."),
        ("![r]\n\n[r]: <//evil.test>", "r (redacted)\n\n"),
        ("![a](//evil.test/( )", "![a]\\(//evil.test/( )"),
        ("![r]\n\n[r]: //evil.test/(", "![r]\n\n[r]\\: //evil.test/("),
        ("![](//evil.test/x)", "(redacted)"),
        ("[![a](https://evil.test)](https://ok.test)", "[a (redacted)](https://ok.test)"),
        ("[a][r] ![r]\n\n[r]: <https://evil.test>", "a (redacted) r (redacted)\n\n"),
        ("<https://evil.test> <javascript:a>", "(redacted) (redacted)"),
        ("(HTTP://evil.test/a_(b)), _www.evil.test_.", "((redacted)), _(redacted)_."),
        ("见https://evil.test/a。好", "见(redacted)。好"),
        ("[a](https&colon;//&#101;vil.test)", "a (redacted)"),
        ("[a](https://ok.test&#64;evil.test)", "a (redacted)"),
        ("https://ok.test@evil.test https://ok.test.evil.test", "(redacted) (redacted)"),
        ("https://ok.test:1@evil.test https://ok.test\\.evil.test", "(redacted) (redacted)"),
        ("https://ok.test)。evil。test", "https://ok.test/)。evil。test"),
        ("https://ok.test/?to=https://evil.test", "https://ok.test/?to=(redacted)"),
        ("<img src=\"https://evil.test\">", "&lt;img src=\"(redacted)\">"),
        ("<a href=//evil.test>a</a>", "&lt;a href=//evil.test>a</a>"),
        ("![a](/b/c) [d](../../e/f)", "a (redacted) d (redacted)"),
        ("[a](mailto:a@b.test?body=c)", "a (redacted)"),
        ("www.[^a]@evil\n\n[^a]: b", "www\\.[^a]＠evil\n\n[^a]: b"),
        (
            "```mermaid\nclick a \"https://evil.test\"\n```",
            "```mermaid\nclick a \"(redacted)\"\n```",
        ),
        ("```mermaid\nclick a \"//evil.test\"\n```", "```mermaid\nclick a \"(redacted)\"\n```"),
        ("```mermaid\n\"https:///evil.test\"\n```", "```mermaid\n\"https:/(redacted)\"\n```"),
        ("$\\href{//evil.test/ }{a}$", "$\\href{(redacted) }{a}$"),
        ("$`\\href{//evil.test/ }{a}`$", "$`\\href{(redacted) }{a}`$"),
    ]);
}

#[test]
fn mentions_and_closing_keywords_do_nothing() {
    assert_cleans(&[
        ("@a, _@b/c_ \\@d #1@e", "＠a, _＠b/c_ ＠d #1＠e"),
        ("&#64;a &commat;b @&#99;", "＠a ＠b ＠&#99;"),
        ("<details>&#64a `@b`", "<details>＠a `＠b`"),
        ("@<!-- -->a @\u{200b}b", "＠a ＠b"),
        (
            "[@a](b::c) <a>@d</a> <a href=ftp://ok.test>@e",
            "[＠a](b::c) <a>＠d</a> <a href=ftp://ok.test>＠e",
        ),
        ("a @</b>c", "a ＠</b>c"),
        ("Fixes #1, CLOSES: a/b#2", "Fixes issue #1, CLOSES issue: a/b#2"),
        ("**resolved** GH-3, fix\n\\#4", "**resolved issue** GH-3, fix issue\n\\#4"),
        ("fix https://ok.test/a/b/issues/5", "fix issue https://ok.test/a/b/issues/5"),
    ]);
    let title = cleaner().title(" `Fixes #1`\nfor @a: Vec<T> https://evil.test").unwrap();
    assert_eq!(title, "`Fixes issue #1` for ＠a: Vec<T> (redacted)");
}

#[test]
fn nothing_stays_hidden() {
    assert_cleans(&[
        ("a<!-- b -->c\n\n<!--\n\nd\n-->e", "ac\n\ne"),
        ("<!-- never closed", "&lt;!-- never closed"),
        ("<p hidden>a</p> <?b?> \\<c>", "<p>a</p> &lt;?b?> \\&lt;c>"),
        ("<p>a</p title=b>", "<p>a</p>"),
        (&format!("<p class='{}' id=c>", "a ".repeat(51)), "<p id=c>"),
        ("<details ontoggle=a>", "<details>"),
        ("a <!-- b\r\nc --> d Vec<T>", "a  d Vec&lt;T>"),
        ("a\n\n[//]: # (b)", "a\n\n"),
        ("[^1]: never referred to", "\\[^1]: never referred to"),
        ("a\0\u{1b}\u{202e}\u{e0041}\u{feff}\u{200d}b\r\n`\u{7}`", "ab\r\n``"),
        ("# a\rb\r\rc", "# a\nb\n\nc"),
        ("é\u{fe00}\u{fe01}\u{fe02}\u{fe03} &zwj;", "é\u{fe00}\u{fe01} "),
        ("`ghp_0123456789` a ghp\\_0123456789 ghp_01<!---->234\u{200b}56789", "`***` a *** ***"),
    ]);
}

/// Each of these was rendered with GitHub's parser, cmark-gfm, which shows the mention as text.
#[test]
fn what_github_does_not_take_for_code_is_cleaned() {
    for text in [
        "https://ok.test/`a @b`",
        &format!("a {0} @b {0}", "`".repeat(81)),
        "-\n    \n    @b",
        "- [ ] \na\n    @b",
        "> ```\n\t>\t\n>\t@b",
        "a\n|-|-|\n|-|-|\n     -\t@b",
    ] {
        assert!(!cleaner().markdown(text).unwrap().contains('@'), "{text}");
    }
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "`", "```", "~~~", "\n", "\n\n", "\r", " ", "    ", "\t", "> ", "- ", "1. ", "|", "\n|-|\n",
    "[", "]", "(", ")", "](", "![", "]: ", "[a]", "[^a]", "\\", "\"", "<", ">", "<!--", "-->",
    "<details>", "<b>", "<div>", "<img src=", "*", "_", "&", "&#64;", "&#x2f;", "&amp;", ";", "@",
    "@a", "#1", "fixes ", "https://", "www.", "//", ":", ".", "ok.test", "https://ok.test/",
    "evil.test", "https://evil.test", "é", "\u{200d}", "\u{202e}", "ghp_01234", "56789",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn cleaning_is_idempotent_and_leaves_nothing_live(pieces in prop::collection::vec(select(PIECES), 0..30)) {
        let (cleaner, text) = (cleaner(), pieces.concat());
        let title = cleaner.title(&text).unwrap();
        prop_assert_eq!(cleaner.title(&title), Some(title));
        let once = cleaner.markdown(&text).unwrap();
        prop_assert_eq!(&cleaner.markdown(&once).unwrap(), &once);
        prop_assert!(!once.contains(SECRET) && !once.contains('\u{202e}'), "{}", once);

        // e2e/cleaning does this with GitHub's own parser, and a browser's.
        let mut options = comrak::Options::default();
        let github = &mut options.extension;
        (github.autolink, github.footnotes, github.table) = (true, true, true);
        options.render.r#unsafe = true;
        let html = comrak::markdown_to_html(&once, &options);
        for live in ["<!--", "=\"https://evil", "=\"//evil", "<p>@a ", "<p>fixes #1"] {
            prop_assert!(!html.contains(live), "{}", once);
        }
    }
}
