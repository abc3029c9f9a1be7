//! Outputs: writes to GitHub that the primary agent proposes, and that `apply` checks again and
//! carries out after the run. `kinds` has what differs from one kind of output to the next.

#![forbid(unsafe_code)]

mod allowed;
mod clean;
mod conclusion;
mod defaults;
mod detection;
mod discussions;
mod export;
mod heading;
mod hiding;
mod items;
mod journal;
mod keys;
mod kinds;
mod marks;
mod mentions;
mod messages;
mod older;
mod patch;
mod plan;
mod proposal;
mod reading;
mod repos;
mod rules;
mod step;
mod style;
mod tally;
mod target;
#[cfg(test)]
mod tests;
mod tools;
mod tracking;
mod wording;
mod writer;
mod writers;

pub use allowed::Allowed;
pub use export::Export;
pub use keys::sections;
pub use plan::Plan;
pub use step::Step;
pub use tools::begin;
pub use writer::Applied;
pub use writers::Writers;

/// A stranger's Markdown without mentions, links and hidden text, for a prompt.
pub fn defuse(text: &str) -> String {
    let cleaned = clean::Cleaner::new(|_| false, &[]).markdown(text);
    cleaned.unwrap_or_else(|| "(This text is too tangled to show.)".into())
}
