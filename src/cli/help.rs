//! The list of commands in `pinhole --help`, grouped by who uses them.

use std::fmt::Write;

use clap::builder::StyledStr;
use clap::error::ErrorKind::{
    DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand, MissingSubcommand,
};
use clap::{Command, CommandFactory, Parser};

use super::Cli;

const GROUPS: [(&str, &[&str]); 6] = [
    ("For a first look", &["demo", "doctor"]),
    ("For whoever asks questions", &["quote", "call", "sweep"]),
    ("For whoever runs an agent", &["run", "apply"]),
    (
        "For the owner of the repositories",
        &["init", "check", "try", "serve", "token", "approvals", "approve", "deny"],
    ),
    (
        "For whoever looks after the state directory",
        &["stage", "clean", "runs", "report", "backup", "recover"],
    ),
    ("For a reviewer", &["audit", "bundle", "replay"]),
];
/// The heading of every command that no group names.
const OTHERS: &str = "For packagers and other programs";

/// Parses the command line, or prints help or an error and exits.
///
/// Every launch of an enclave comes this way, so the groups are laid out only when there is
/// something to print.
pub fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        // clap takes a `PINHOLE_*` variable for an argument, and then prints no help.
        if error.kind() == MissingSubcommand && std::env::args_os().len() == 1 {
            anstream::eprint!("{}", grouped().render_help().ansi());
            std::process::exit(error.exit_code());
        }
        let is_help =
            matches!(error.kind(), DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand);
        let regrouped = is_help.then(|| grouped().try_get_matches().err()).flatten();
        regrouped.unwrap_or(error).exit()
    })
}

/// clap has one heading for all commands. So its own list is hidden, and it lays out each group
/// as if that were a program.
fn grouped() -> Command {
    let mut whole = Cli::command();
    whole.build();
    let (header, usage) = (*whole.get_styles().get_header(), whole.render_usage());
    let mut others = Vec::from_iter(whole.get_subcommands());
    let mut list = StyledStr::new();
    let mut add = |heading: &str, commands: Vec<&Command>| {
        let commands = commands.into_iter().cloned().enumerate();
        let mut group = Command::new("pinhole")
            .subcommands(commands.map(|(place, command)| command.display_order(place)))
            .disable_help_subcommand(true)
            .max_term_width(100)
            .help_template("{subcommands}");
        let _ = write!(list, "\n {header}{heading}{header:#}\n{}", group.render_help().ansi());
    };
    for (heading, names) in GROUPS {
        others.retain(|command| !names.contains(&command.get_name()));
        add(heading, names.iter().filter_map(|name| whole.find_subcommand(name)).collect());
    }
    add(OTHERS, others);

    let (usage, list) = (usage.ansi(), list.ansi());
    Cli::command().mut_subcommands(|command| command.hide(true)).help_template(format!(
        "{{about}}\n\n{usage}\n\n{header}Commands:{header:#}\n{list}\n{{all-args}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_listed_once() {
        let (cli, help) = (Cli::command(), grouped().render_help().to_string());
        for command in cli.get_subcommands() {
            let rows = help.matches(&format!("\n  {} ", command.get_name())).count();
            assert_eq!(rows, usize::from(!command.is_hide_set()), "{command} in {help}");
        }
        for name in GROUPS.iter().flat_map(|(_, names)| *names) {
            assert!(cli.find_subcommand(name).is_some(), "there is no command {name}");
        }
    }
}
