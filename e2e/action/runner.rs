//! Plays a runner's part: runs the steps of `action.yml` as they are written.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;

const ACTION: &str = env!("CARGO_MANIFEST_DIR");

/// Stand-ins for the programs that would change this host or take minutes. Each notes its call.
const PROGRAMS: [(&str, &str); 4] = [
    (
        "sudo",
        r#"case $1 in
        install) [ "$3" = /usr/local/bin/pinhole ] && install "$2" "$HOME/installed" ;;
        *) echo XDG_RUNTIME_DIR=/run/user/1001 ;;
        esac"#,
    ),
    (
        "cargo",
        r#"for folder; do :; done
        mkdir -p "$folder/release" && echo "built in $PWD" >"$folder/release/pinhole""#,
    ),
    ("rustup", ""),
    ("pinhole", ""),
];

#[derive(Deserialize)]
struct Action {
    inputs: BTreeMap<String, Input>,
    runs: Runs,
}

#[derive(Deserialize)]
struct Input {
    default: String,
}

#[derive(Deserialize)]
struct Runs {
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    name: String,
    shell: String,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    run: String,
}

/// One job, whose folder is its workspace too.
pub struct Job(tempfile::TempDir);

impl Job {
    pub fn new() -> Self {
        let job = Self(tempfile::tempdir().unwrap());
        for folder in ["bin", "temp"] {
            fs::create_dir(job.path(folder)).unwrap();
        }
        for (name, body) in PROGRAMS {
            let path = job.path("bin").join(name);
            let script = format!("#!/bin/sh\necho \"{name} $*\" >>\"$HOME/calls\"\n{body}\n");
            fs::write(&path, script).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        job
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Empty if nothing wrote the file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The error is what the step that failed printed.
    pub fn run(&self, with: &[(&str, &str)]) -> Result<(), String> {
        let text = fs::read_to_string(format!("{ACTION}/action.yml")).unwrap();
        let action: Action = serde_saphyr::from_str(&text).unwrap();
        let input = |expression: &str| {
            let name = expression.trim_matches(['$', '{', '}', ' ']);
            let name = name.strip_prefix("inputs.").expect(expression);
            let given = with.iter().find(|(key, _)| *key == name);
            given.map_or(action.inputs[name].default.as_str(), |(_, value)| value)
        };
        for step in &action.runs.steps {
            assert!(!step.run.contains("${{"), "{} pastes text into a command", step.name);
            if let Some(condition) = &step.condition {
                let (left, right) = condition.split_once(" != ").expect(condition);
                if input(left) == right.trim_matches('\'') {
                    continue;
                }
            }
            let output = Command::new(&step.shell)
                .args(["--noprofile", "--norc", "-eo", "pipefail", "-c", &step.run])
                .current_dir(&self.0)
                .env_clear()
                .env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()))
                .env("HOME", self.0.path())
                .env("RUNNER_TEMP", self.path("temp"))
                .env("GITHUB_ENV", self.path("variables"))
                .env("GITHUB_ACTION_PATH", ACTION)
                .envs(step.env.iter().map(|(name, value)| (name, input(value))))
                .output()
                .unwrap();
            if !output.status.success() {
                return Err(
                    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()
                );
            }
        }
        Ok(())
    }
}
