//! Shared by the suites: a scratch world in which to run the real program.

#![allow(dead_code, reason = "each suite uses its own part")]

pub mod actions;
pub mod github;
pub mod host;
pub mod issuer;
pub mod mcp;
pub mod owner;
pub mod provider;
pub mod relay;
pub mod service;

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const ERROR: &str = r#"{"status":"error"}"#;
pub const TRUE: &str = r#"{"status":"ok","result":true}"#;
/// In the README of every repository that [`World::repo`] makes.
pub const CANARY: &str = "canary-7f3a9c51e2";

pub fn boolean() -> Value {
    json!({"type": "boolean"})
}

/// Whether the enclaves of [`entry`] and of the confinement suite run under gVisor, as
/// `e2e/gvisor/run` asks.
pub fn is_gvisor() -> bool {
    std::env::var_os("PINHOLE_TEST_GVISOR").is_some()
}

pub fn program() -> PathBuf {
    let elsewhere =
        std::env::var_os("PINHOLE_BIN").map(|folder| Path::new(&folder).join("pinhole"));
    elsewhere.unwrap_or(env!("CARGO_BIN_EXE_pinhole").into())
}

/// Root file systems take seconds to build, so worlds share them until the program is rebuilt.
static POOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    let user = nix::unistd::geteuid();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let ours = target.metadata().is_ok_and(|status| status.uid() == user.as_raw());
    let all = if ours { target.to_owned() } else { std::env::temp_dir() }
        .join(format!("pinhole-pools-{user}"));
    let current = all.join(program().metadata().unwrap().mtime().to_string());
    fs::create_dir_all(&current).unwrap();
    for old in fs::read_dir(&all).unwrap().flatten().filter(|entry| entry.path() != current) {
        let _ = fs::remove_dir_all(old.path());
    }
    current
});

/// A temporary folder with a state directory, a workflow and repositories.
pub struct World {
    folder: tempfile::TempDir,
    sources: Vec<String>,
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    /// Without the last newline.
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub fn empty() -> Self {
        let world = Self { folder: tempfile::tempdir().unwrap(), sources: Vec::new() };
        for name in ["state", "tmp", "home", "work"] {
            fs::create_dir(world.path(name)).unwrap();
        }
        fs::set_permissions(world.path("state"), fs::Permissions::from_mode(0o700)).unwrap();
        fs::write(world.path("state/pinhole-state-1"), "").unwrap();
        symlink(&*POOLS, world.path("state/rootfs")).unwrap();
        world
    }

    /// With a script entry for `repos`, given as name and sensitivity. `settings` are YAML lines of
    /// that entry.
    pub fn new(repos: &[(&str, &str)], settings: &str) -> Self {
        let mut world = Self::empty();
        for (name, _) in repos {
            world.repo(name, &[]);
        }
        world.workflow(&format!("enclaves:\n{}", entry("script: {}", repos, settings)));
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn workflow(&self, front_matter: &str) {
        self.write("workflow.md", format!("---\n{front_matter}\n---\n# A workflow\n"));
    }

    /// Makes a git repository at `repos/NAME`, and names it as that repository's source.
    pub fn repo(&mut self, name: &str, files: &[(&str, &str)]) -> PathBuf {
        let readme = format!("# Private\n{CANARY}\n");
        for (file, content) in [("README.md", readme.as_str())].iter().chain(files) {
            self.write(&format!("repos/{name}/{file}"), content);
        }
        let path = self.path(&format!("repos/{name}"));
        git(&path, &["init", "-q", "-b", "main"]);
        commit(&path);
        self.source(name, path.to_str().unwrap());
        path
    }

    /// The last source given for a repository is the one that counts.
    pub fn source(&mut self, name: &str, location: &str) {
        self.sources.push(format!("{name}={location}"));
    }

    /// The program, in a clean environment that names this world. Every URL leads to a closed port.
    pub fn pinhole(&self, args: &[&str]) -> Command {
        let mut command = Command::new(program());
        command.args(args).current_dir(self.path("work")).env_clear();
        command.envs(std::env::vars().filter(|(name, _)| {
            name == "PATH" || name == "XDG_RUNTIME_DIR" || name.starts_with("PYENV")
        }));
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command
            .env("PINHOLE_STATE", self.path("state"))
            .env("PINHOLE_WORKFLOW", self.path("workflow.md"));
        for name in ["GITHUB_SERVER_URL", "PINHOLE_GITHUB_URL", "PINHOLE_MODEL_URL"] {
            command.env(name, "http://127.0.0.1:1");
        }
        if !self.sources.is_empty() {
            command.env("PINHOLE_SOURCE", self.sources.join("\n"));
        }
        // Where the user has a cgroup, this changes nothing.
        command.env("PINHOLE_ALLOW_UNLIMITED", "1");
        command
    }

    /// A shell in the same environment, in which the program is `$0`.
    pub fn shell(&self, script: &str) -> Command {
        let inner = self.pinhole(&[]);
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script])
            .arg(inner.get_program())
            .current_dir(self.path("work"))
            .env_clear();
        shell.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        finish(start(&mut self.pinhole(args), ""))
    }

    pub fn start_call(&self, options: &[&str], request: &Value) -> Child {
        start(self.pinhole(&["call"]).args(options), &request.to_string())
    }

    pub fn call(&self, options: &[&str], request: &Value) -> Ran {
        finish(self.start_call(options, request))
    }

    /// The rows of the latest run's report.
    pub fn report(&self) -> Vec<Value> {
        self.run(&["report", "--format", "jsonl"]).lines()
    }

    /// The bits charged in the latest run.
    pub fn spent(&self) -> f64 {
        self.report().iter().map(|row| row["bits"].as_f64().unwrap()).sum()
    }

    pub fn audit(&self) -> Vec<Value> {
        self.run(&["audit", "--json"]).lines()
    }

    /// The live processes whose mounts come from this world.
    pub fn enclave_processes(&self) -> Vec<u32> {
        host::processes_mounting(self.folder.path().file_name().unwrap().to_str().unwrap())
    }
}

/// One item of `enclaves:`. `kind` is its first line, such as `agent: {model: m}`.
pub fn entry(kind: &str, repos: &[(&str, &str)], settings: &str) -> String {
    let repos =
        repos.iter().map(|(repo, sensitivity)| json!({"repo": repo, "sensitivity": sensitivity}));
    let runtime = if is_gvisor() { "runtime: gvisor\n    " } else { "" };
    format!(
        "  - {kind}\n    repos: {}\n    {runtime}{}\n",
        Value::from_iter(repos),
        settings.replace('\n', "\n    ")
    )
}

pub fn request(repo: &str, schema: Value, script: &str) -> Value {
    json!({"privateRepo": repo, "schema": schema, "script": script})
}

pub fn start(command: &mut Command, input: &str) -> Child {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A command that refuses its input may not read all of it.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child
}

pub fn finish(child: Child) -> Ran {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned();
    Ran { code: status.code().unwrap_or(-1), stdout: text(&stdout), stderr: text(&stderr) }
}

impl Ran {
    #[track_caller]
    pub fn is(&self, code: i32, stdout: &str) -> &Self {
        assert_eq!((self.code, self.stdout.as_str()), (code, stdout), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        assert_eq!(self.code, 0, "{self:#?}");
        self
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        assert_ne!(self.code, 2, "{self:#?}");
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn git(folder: &Path, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]).args(args);
    finish(start(&mut git, "")).succeeds().stdout.clone()
}

pub fn commit(folder: &Path) -> String {
    git(folder, &["add", "-A", "--force"]);
    git(folder, &["commit", "-q", "--no-verify", "-m", "change"]);
    git(folder, &["rev-parse", "HEAD"])
}

/// Waits until `check` gives a value. The limit is only there to end a test that would hang.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_secs(300), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
