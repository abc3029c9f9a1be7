//! Commands, flags and their variables.

use serde_json::{Map, Value, json};

use crate::support::World;
use crate::{pinned, set};

/// The options that every command takes.
const COMMON: [&str; 7] =
    ["--workflow", "--state", "--source", "--model-url", "--github-url", "--run", "--help"];

/// The text after `[label: `, up to the bracket that closes it.
fn note<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("[{label}: "))?.1.split_once(']')?.0)
}

/// What the help of one flag or argument promises. `text` starts with its names.
fn promises(text: &str) -> Value {
    let members = [
        ("variable", note(text, "env").and_then(|text| text.split('=').next()).map(Value::from)),
        ("values", note(text, "possible values").map(|values| set(values.split(", ")))),
        // A default of several words is an explanation, which may be put better.
        ("default", note(text, "default").filter(|text| !text.contains(' ')).map(Value::from)),
    ];
    members.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The flags in the short help of a command, and its subcommands.
fn read_help(help: &str) -> (Map<String, Value>, Vec<&str>) {
    let (mut items, mut commands, mut heading) = (Vec::<String>::new(), Vec::new(), "");
    for line in help.lines() {
        let indent = line.len() - line.trim_start().len();
        match (indent, line.split_whitespace().next()) {
            (0, Some(word)) => heading = word,
            (2, Some(word)) if heading == "Commands:" => commands.push(word),
            (2 | 6, Some(word)) if word.starts_with(['-', '[', '<']) => items.push(line.into()),
            (1.., Some(_)) if heading != "Commands:" => {
                items.last_mut().into_iter().for_each(|item| *item += &format!(" {}", line.trim()));
            }
            _ => {}
        }
    }
    let mut flags = Map::new();
    for (position, item) in items.iter().map(|item| item.trim()).enumerate() {
        let names = item.split([' ', ',']).filter(|word| !word.is_empty());
        let names = Vec::from_iter(names.take_while(|word| word.starts_with('-')));
        let mut promises = promises(item);
        if names.is_empty() {
            flags.insert(format!("argument {position}"), promises);
            continue;
        }
        let after = item.split_once(names[names.len() - 1]).unwrap().1;
        promises["takes a value"] = after.starts_with(" <").into();
        flags.extend(names.into_iter().map(|name| (name.to_owned(), promises.clone())));
    }
    (flags, commands)
}

#[test]
fn every_command_keeps_its_flags_with_their_variables_values_and_defaults() {
    let world = World::empty();
    let (mut seen, mut waiting) = (Map::new(), vec![String::new()]);
    while let Some(command) = waiting.pop() {
        let args = Vec::from_iter(command.split_whitespace().chain(["-h"]));
        let help = world.run(&args).succeeds().stdout.clone();
        let (flags, commands) = read_help(&help);
        let commands = commands.into_iter().filter(|&name| name != "help");
        waiting.extend(commands.map(|name| format!("{command} {name}")));
        seen.insert(
            format!("pinhole{command}"),
            json!(COMMON.iter().all(|&flag| flags.contains_key(flag))),
        );
        let own = flags.into_iter().filter(|(flag, _)| {
            command.is_empty() || !(COMMON.contains(&flag.as_str()) || flag == "-h")
        });
        seen.extend(own.map(|(flag, promises)| (format!("pinhole{command} {flag}"), promises)));
    }
    pinned("flags", seen.into());
}
