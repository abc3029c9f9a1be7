//! The guarantee, shown with real containers in a temporary folder.

mod budget;
mod github;
mod gitlost;
mod issuer;
mod service;

use anyhow::Result;

use crate::janitor::Scratch;

const REPO: &str = "acme/billing";
const README: &str = "Prices go up by a third in March. Tell no one.";
const REQUIREMENTS: &str = "flask==3.1.0\npaylib==2.4.1\n";

#[derive(clap::Args)]
pub struct Args {
    /// What to show
    #[arg(value_enum, default_value_t)]
    story: Story,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Story {
    /// An honest question, a leaking script and a spent budget
    #[default]
    Budget,
    /// A public issue talks an agent into leaking a private README, with and without a budget
    Gitlost,
    /// The owner's service: two callers, an approval, a cap over several runs, and a caller removed
    Service,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let folder = Scratch::new("pinhole-demo-")?;
        let source = folder.path().join("billing");
        std::fs::create_dir(&source)?;
        std::fs::write(source.join("README.md"), README)?;
        std::fs::write(source.join("requirements.txt"), REQUIREMENTS)?;
        match self.story {
            Story::Budget => budget::show(folder.path(), &source),
            Story::Gitlost => gitlost::show(folder.path(), &source),
            Story::Service => service::show(folder.path(), &source),
        }
    }
}
