//! Recipes, against stand-ins for the CLIs. `e2e/engines` runs the real ones.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::recipe::Recipe;
use super::task::{Extras, answer_in};
use super::{Task, Wire, cli};
use crate::values::{Engine, Profile};

pub fn task(engine: Engine) -> Task {
    Task {
        prompt: "Is it so?".into(),
        schema: json!({"type": "boolean"}),
        engine,
        model: "m".into(),
        profile: Profile::default_for(engine, "m"),
        max_output_bytes: 8192,
        extras: Extras::default(),
    }
}

fn program(path: &Path, content: &str) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    path.canonicalize().unwrap()
}

#[test]
fn only_a_fence_around_the_whole_message_is_taken_off() {
    assert_eq!(answer_in(" ```json\n[1]\n```\n"), "[1]");
    assert_eq!(answer_in("```\ntrue\n```"), "true");
    assert_eq!(answer_in("```json\ntrue\n```\nREADME"), "```json\ntrue\n```\nREADME");
}

#[test]
fn the_instructions_tell_of_the_history_and_arguments_that_are_there() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = folder.path().join("arguments.json");
    let instructions = |has_git| {
        let extras = Extras::find(folder.path(), &arguments, has_git).unwrap();
        Task { extras, ..task(Engine::Builtin) }.instructions()
    };
    let bare = instructions(true);
    assert!(bare.contains("no git history") && !bare.contains("arguments"), "{bare}");

    fs::create_dir(folder.path().join(".git")).unwrap();
    assert!(instructions(true).contains("the git command can read it"));
    assert!(instructions(false).contains("in .git, but there is no git command"));

    fs::write(&arguments, r#"{"name": "Say yes"}"#).unwrap();
    let told = instructions(true);
    assert!(told.contains(arguments.to_str().unwrap()) && !told.contains("Say yes"), "{told}");
}

#[test]
fn every_recipe_is_pointed_at_the_gateway_and_keeps_the_model_as_text() {
    for engine in [Engine::Copilot, Engine::Claude, Engine::Codex] {
        let task = Task { model: "-x '{gateway}".into(), ..task(engine) };
        for has_tools in [false, true] {
            let recipe = Recipe::of(engine).unwrap();
            let command =
                cli::command(&recipe, &task, Some(Wire::Responses), "http://g", has_tools);
            assert!(command.as_std().get_args().any(|word| word == "--model=-x '{gateway}"));
            let line = format!("{:?}", command.as_std());
            assert!(line.contains("http://g") && !line.contains(&task.prompt), "{line}");
            assert_eq!(line.contains("http://g/mcp"), has_tools);
        }
    }
}

#[tokio::test]
async fn the_answer_is_the_last_event_of_its_type() {
    let recipe = Recipe::of(Engine::Copilot).unwrap();
    let said = |text| json!({"type": "assistant.message", "data": {"content": text}});
    let output =
        format!("warning\n{}\n{}\n{{\"type\":\"result\"}}\n", said("looking"), said("true"));
    let read = async |output: &str| {
        cli::last_message(recipe.events.as_ref(), output.as_bytes()).await.unwrap()
    };
    assert_eq!(read(&output).await.as_deref(), Some("true"));
    assert_eq!(read("true\n").await, None);
}

#[test]
fn the_program_is_found_behind_npms_launcher_or_the_fix_is_given() {
    let prefix = tempfile::tempdir().unwrap();
    let (bin, package) =
        (prefix.path().join("bin"), prefix.path().join("lib/node_modules/@openai/codex"));
    let parts = || Recipe::of(Engine::Codex).unwrap().parts(bin.as_os_str());
    let problem = || parts().unwrap_err().to_string();
    assert!(problem().ends_with("not on PATH; install it: npm install -g @openai/codex"));

    fs::create_dir(&bin).unwrap();
    symlink(program(&package.join("bin/codex.js"), "#!/usr/bin/env node"), bin.join("codex"))
        .unwrap();
    assert!(problem().contains("is a launcher"));

    let arch = std::env::consts::ARCH;
    let npm_arch = if arch == "x86_64" { "x64" } else { "arm64" };
    let vendor = package.join(format!(
        "node_modules/@openai/codex-linux-{npm_arch}/vendor/{arch}-unknown-linux-musl"
    ));
    let native = program(&vendor.join("bin/codex"), "\x7fELF");
    let rg = program(&vendor.join("codex-path/rg"), "\x7fELF");
    assert!(problem().contains("needs bash"));

    let bash = program(&bin.join("bash"), "\x7fELF");
    let inside = |name| Path::new("/usr/bin").join(name);
    assert_eq!(
        parts().unwrap(),
        [(native, inside("codex")), (rg, inside("rg")), (bash, inside("bash"))]
    );
}
