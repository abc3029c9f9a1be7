//! Cleans Markdown for `check.py`. Each line in and out is a JSON string, or null for a refusal.
//! The arguments are the allowed hosts; with none, all are allowed.

#[path = "../../src/outputs/clean/mod.rs"]
#[allow(dead_code, reason = "titles are not Markdown")]
mod clean;
#[path = "../../src/terminal.rs"]
#[allow(dead_code, reason = "cleaning uses one function of it")]
mod terminal;

fn main() -> std::io::Result<()> {
    let hosts: Vec<String> = std::env::args().skip(1).collect();
    let allows = move |host: &str| hosts.is_empty() || hosts.iter().any(|it| it == host);
    let cleaner = clean::Cleaner::new(allows, &[]);
    for line in std::io::stdin().lines() {
        let text: String = serde_json::from_str(&line?)?;
        println!("{}", serde_json::json!(cleaner.markdown(&text)));
    }
    Ok(())
}
