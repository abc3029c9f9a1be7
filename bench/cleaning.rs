//! Cleaning takes time linear in the text: ten times the largest comment takes ten times as long.

#[path = "../src/outputs/clean/mod.rs"]
mod clean;
#[path = "../src/terminal.rs"]
#[allow(dead_code, unused_imports, reason = "cleaning uses one function of it")]
mod terminal;

use std::hint::black_box;
use std::time::Duration;

use nix::time::ClockId;

const LARGEST_COMMENT: usize = 65536;

/// Each is repeated. All but the first aim at a place where a search could start over.
const SHAPES: [(&str, &str); 22] = [
    (
        "a report",
        "Fixes #1, @a: see [this](https://b.test/c) and `d`.\n\n```\ne\n```\n<!-- f -->\n",
    ),
    ("one word", "a"),
    ("open brackets", "["),
    ("open links", "[a]("),
    ("open images", "![["),
    ("labels", "[a]:"),
    ("escaped labels", "\\]:"),
    ("definitions", "[a]: https://b.test\n"),
    ("references", "[a][b] "),
    ("open tags", "<a "),
    ("open comments", "a<!--"),
    ("open autolinks", "<https://example.com/"),
    ("code spans", "`a`"),
    ("emphasis", "*a_ "),
    ("entities", "&#64;&amp"),
    ("hosts", "www."),
    ("URLs", "https://example.com)"),
    ("mentions", "a@"),
    ("keywords", "fix:fix-"),
    ("quotes", "> "),
    ("table rows", "|a|b|\n|-|-|\n"),
    ("joiners", "é\u{200d}\u{202e}"),
];

fn main() {
    let cleaner = clean::Cleaner::new(|host| host == "example.com", &["a-secret-token".into()]);
    let time = |text: &str| {
        let once = |_| {
            let start = processor_time();
            black_box((cleaner.markdown(text), cleaner.title(text), cleaner.count_secrets(text)));
            processor_time() - start
        };
        (0..5).map(once).min().unwrap_or(Duration::MAX).as_secs_f64() * 1000.0
    };
    let ratios = SHAPES.map(|(name, shape)| {
        let text = shape.repeat(LARGEST_COMMENT / shape.len());
        (time(&text.repeat(10)) / time(&text), name)
    });
    let (worst, name) = ratios.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("a shape");
    let what = "Cleaning 640 KiB against 64 KiB, worst of 22 kinds of text";
    println!("| {what} | {worst:.1} ({name}) | 10 is linear, 100 quadratic |");
}

/// Unlike the clock on the wall, it does not count what else the machine is doing.
fn processor_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has this clock").into()
}
