//! The set-ups of `doctor --leaks`, and the made-up repository and state in which they run.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use serde_json::json;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::cli::itself::{self, Server};
use crate::cli::metered::RootArgs;
use crate::janitor::Scratch;
use crate::rootfs::Recipe;
use crate::shim;
use crate::store::{State, TempFolder};

/// As in `channels.py`.
pub const ROUNDS: usize = 8;
const PAGES: usize = 96;
const CHANNELS: &str = include_str!("channels.py");
const ASKER: &str = include_str!("asker.py");
const REPO: &str = "doctor/leaks";

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    Unprotected,
    Run,
    Frozen,
    Service,
    Gvisor,
}

/// For each channel, how many bits were sent, and the receiver's guess at them.
type Guesses = IndexMap<String, (u32, u64)>;

pub struct Bench {
    /// Holds the repository, the workflow, and the asker's workspace.
    files: Scratch,
    /// A state directory apart from the operator's, but on the same disk and with the same roots.
    state: TempFolder,
    recipe: Recipe,
    snapshot: PathBuf,
    secrets: HashMap<&'static str, u64>,
}

impl Setup {
    pub const ALL: [Self; 5] =
        [Self::Unprotected, Self::Run, Self::Frozen, Self::Service, Self::Gvisor];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unprotected => "unprotected",
            Self::Run => "run",
            Self::Frozen => "run --freeze",
            Self::Service => "service",
            Self::Gvisor => "service with gvisor",
        }
    }
}

impl Bench {
    pub fn new(operators: &State, root: &RootArgs) -> Result<Self> {
        let files = Scratch::new("pinhole-leaks-")?;
        let state = TempFolder::for_rehearsal(operators.path())?;
        State::open(Some(state.path()))?;
        std::os::unix::fs::symlink(operators.folder("rootfs")?, state.path().join("rootfs"))?;
        let secret = |setup: Setup| anyhow::Ok((setup.name(), getrandom::u64()?));
        let secrets = Setup::ALL.into_iter().map(secret).collect::<Result<HashMap<_, _>>>()?;

        let (repo, workspace) = (files.path().join("repo"), files.path().join("workspace"));
        fs::create_dir_all(repo.join("pages"))?;
        fs::create_dir(&workspace)?;
        for page in 0..PAGES {
            fs::write(repo.join(format!("pages/{page}")), format!("{page:4096}"))?;
        }
        fs::write(repo.join("secrets.json"), json!(secrets).to_string())?;
        fs::write(repo.join("channels.py"), CHANNELS)?;
        fs::write(workspace.join("channels.py"), CHANNELS)?;
        fs::write(workspace.join("asker.py"), ASKER)?;

        let mut bench =
            Self { files, state, recipe: root.recipe(), snapshot: PathBuf::new(), secrets };
        itself::finish(&mut bench.pinhole("stage", Setup::Run, "")?)?;
        let mut staged = WalkDir::new(bench.state.path().join("snapshots")).into_iter().flatten();
        let pages = staged.find(|it| it.file_name() == "pages").context("nothing was staged")?;
        bench.snapshot = pages.path().parent().unwrap_or(pages.path()).to_owned();
        Ok(bench)
    }

    pub fn secret(&self, setup: Setup) -> u64 {
        self.secrets[setup.name()]
    }

    /// Calls `on_round` as each round ends. An error says why this host does not allow the set-up.
    pub fn guesses(&self, setup: Setup, on_round: impl Fn()) -> Result<Guesses> {
        let token = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        let (mut asker, mut _server) = (itself::plain("python3"), None);
        let place = match setup {
            Setup::Unprotected => "host",
            Setup::Run | Setup::Frozen => {
                asker = self.pinhole("run", setup, &token)?;
                asker.args((setup == Setup::Frozen).then_some("--freeze")).args(["--", "python3"]);
                "run"
            }
            Setup::Service | Setup::Gvisor => {
                let mut serve = self.pinhole("serve", setup, &token)?;
                serve.arg("--http=127.0.0.1:0");
                let url = _server.insert(Server::start(serve)?).wait_for("serving ")?;
                asker.env("PINHOLE_MCP_URL", url).env("PINHOLE_TOKEN", token);
                "service"
            }
        };
        let launch_seconds = if setup == Setup::Gvisor { "1.5" } else { "0.7" };
        asker.args(["-B", "asker.py", place, setup.name()]).arg(&self.snapshot);
        asker.args([REPO, launch_seconds]).current_dir(self.files.path().join("workspace"));
        self.empty_page_cache()?;
        listen(asker, on_round)
    }

    /// A command of this program, with the set-up's workflow. Each run has a budget of its own.
    fn pinhole(&self, command: &str, setup: Setup, token: &str) -> Result<Command> {
        let repo =
            json!({"repo": REPO, "sensitivity": "internal", "bits": 1024, "cap": "65536/1d"});
        let mut workflow = json!({"enclaves": [{"script": {}, "repos": [repo]}]});
        if setup == Setup::Gvisor {
            workflow["enclaves"][0]["runtime"] = json!("gvisor");
        }
        if command == "serve" {
            let (name, digest) = (setup.name().replace(' ', "-"), Sha256::digest(token));
            workflow["service"] = json!({"jobs": 1, "callers": [{
                "name": name, "token-sha256": hex::encode(digest), "repos": [REPO], "ask": ["script"],
            }]});
        }
        let (file, source) =
            (self.files.path().join("workflow.yml"), self.files.path().join("repo"));
        fs::write(&file, workflow.to_string())?;
        let mut pinhole = itself::pinhole();
        pinhole.arg(command).arg("--workflow").arg(file).arg("--state").arg(self.state.path());
        pinhole.arg(format!("--source={REPO}={}", source.display()));
        pinhole.env("PINHOLE_ACCOUNTING", "exact").env("PINHOLE_ALLOW_UNLIMITED", "1");
        let with = self.recipe.with.iter().map(|path| ("--with", path));
        for (option, path) in with.chain(self.recipe.rootfs.iter().map(|path| ("--rootfs", path))) {
            pinhole.arg(option).arg(std::path::absolute(path)?);
        }
        Ok(pinhole)
    }

    /// Drops the snapshot's pages from memory, as time and other work would.
    fn empty_page_cache(&self) -> Result<()> {
        let drop_pages = |path: &Path| -> Result<()> {
            let file = File::open(path)?;
            file.sync_all()?;
            Ok(posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?)
        };
        fs::read_dir(self.snapshot.join("pages"))?.try_for_each(|page| drop_pages(&page?.path()))
    }
}

/// Runs `asker.py` to its end.
fn listen(mut asker: Command, on_round: impl Fn()) -> Result<Guesses> {
    let (mut complaints, mut last) = (tempfile::tempfile()?, String::new());
    asker.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(complaints.try_clone()?);
    let mut asker = asker.spawn().context("cannot start the asker")?;
    for line in BufReader::new(asker.stdout.take().context("the asker has no output")?).lines() {
        last = line?;
        last.is_empty().then(&on_round);
    }
    let (status, mut said) = (asker.wait()?, String::new());
    complaints.rewind()?;
    complaints.read_to_string(&mut said)?;
    ensure!(status.success(), "{}", shim::error_message(&said));
    Ok(serde_json::from_str(&last)?)
}
