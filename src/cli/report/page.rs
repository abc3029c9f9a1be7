//! The owner's report, as one HTML file with no script and nothing to fetch.

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart;
use super::usage::{RepoUsage, Usage};
use crate::disclosure::{Allowance, Price};

/// How many of the coming returns of bits are listed before the last one.
const FIRST_RETURNS: usize = 4;

pub fn render(repos: &[RepoUsage], now: Timestamp) -> Markup {
    let (idle, used): (Vec<_>, Vec<_>) = repos.iter().partition(|repo| repo.is_idle());
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Pinhole: spending against caps" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "Spending against caps" }
                p.private {
                    strong { "For the owner. Do not publish." }
                    " It names every repository and caller, which no one caller may know."
                }
                p {
                    "As of " (time(now.as_millisecond())) "; all times are UTC. A charge counts "
                    "against a cap for one window, and then its bits come back."
                }
                @if used.is_empty() {
                    p { "Nothing has been spent lately." }
                } @else {
                    (overview(&used))
                }
                @for repo in &used { (section(repo)) }
                @if !idle.is_empty() {
                    details {
                        summary { "Repositories with no recent spending: " (idle.len()) }
                        (overview(&idle))
                    }
                }
            }
        }
    }
}

fn overview(repos: &[&RepoUsage]) -> Markup {
    html! {
        table {
            tr { th { "Repository" } th { "Spent" } th { "Cap" } th { "In use" } }
            @for repo in repos {
                @let usage = repo.fullest();
                tr {
                    td {
                        @if repo.is_idle() { (repo.name) }
                        @else { a href={"#" (repo.name)} { (repo.name) } }
                    }
                    td { (usage.spent().bits()) }
                    @if let Some(cap) = &usage.cap {
                        td { (cap) }
                        td { meter value=(usage.fullness()) low="0.75" high="0.9" optimum="0" {} }
                    } @else {
                        td { "none" } td {}
                    }
                }
            }
        }
    }
}

fn section(repo: &RepoUsage) -> Markup {
    html! {
        section id=(repo.name) {
            h2 { (repo.name) }
            @for usage in &repo.overall {
                (figure("All callers", usage))
                div.tables { (callers(usage)) (returns(usage)) }
            }
            @for (caller, usage) in &repo.shares {
                (figure(&format!("The share of {caller}"), usage))
                div.tables { (returns(usage)) }
            }
        }
    }
}

fn figure(whose: &str, usage: &Usage) -> Markup {
    let spent = usage.spent().bits();
    let balance = match usage.cap.as_ref().zip(usage.allowance()) {
        Some((cap, allowance)) => {
            format!("{spent} bits spent and {} left of {cap}", allowance.remaining())
        }
        None => format!("{spent} bits spent in 30 days, with no cap"),
    };
    html! {
        figure {
            figcaption { strong { (whose) } ": " (balance) }
            (chart::draw(usage, &balance))
            div.axis {
                span { (time(usage.now - usage.window)) }
                span { "now" }
                span { (time(usage.now + usage.window)) }
            }
            @if usage.cap.is_some() {
                div.legend {
                    span.past { "in use" }
                    span.future { "if nothing more is asked" }
                    span.cap { "cap" }
                }
            }
        }
    }
}

fn callers(usage: &Usage) -> Markup {
    let rows = usage.by_caller();
    html! {
        @if !rows.is_empty() {
            table {
                tr { th { "Caller" } th { "Calls" } th { "Bits" } }
                @for (caller, calls, spent) in rows {
                    tr {
                        td { (caller.unwrap_or("(outside the service)")) }
                        td { (calls) }
                        td { (spent.bits()) }
                    }
                }
            }
        }
    }
}

fn returns(usage: &Usage) -> Markup {
    let returns = usage.returns();
    let (Some(cap), Some((last, earlier))) = (&usage.cap, returns.split_last()) else {
        return html! {};
    };
    let row = |(at, spent): &(i64, Price)| {
        let left = Allowance { bits: cap.bits, spent: spent.clone() }.remaining();
        html! { tr { td { (time(*at)) } td { (left) } } }
    };
    html! {
        table {
            tr { th { "Bits come back" } th { "Left then" } }
            @for early in earlier.iter().take(FIRST_RETURNS) { (row(early)) }
            @if earlier.len() > FIRST_RETURNS { tr { td { "…" } td {} } }
            (row(last))
        }
    }
}

/// A cap's window may be longer than any calendar.
fn time(milliseconds: i64) -> String {
    Timestamp::from_millisecond(milliseconds)
        .map_or("beyond the calendar".into(), |time| time.strftime("%F %R").to_string())
}
