use std::cell::OnceCell;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::choices;
use super::metered::HostArgs;
use super::options::Common;
use super::output;
use crate::bundle::{Bundle, Workload};
use crate::disclosure::{Kind, MAX_REQUEST_BYTES, Reply, Schema};
use crate::launch::memory_file;
use crate::rootfs::{self, Pool};
use crate::shim::{self, Ahead, Enclave, Launch, Transcript};
use crate::values::{Limits, Runtime};
use crate::{doctor, input};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run the launch on standard input and print its reply, with no ledger and no waiting
    Run(Run),
    /// Start an enclave that sees no repository, to learn whether this host can
    #[command(hide = true)]
    Check {
        #[arg(value_parser = choices::kind())]
        kind: Kind,
        #[arg(long)]
        pool: PathBuf,
        #[arg(long)]
        gvisor: bool,
    },
    /// Build an enclave inside gVisor's sandbox
    #[command(hide = true)]
    Guest,
    /// Run the probes of `doctor`
    #[command(hide = true)]
    Probe {
        #[arg(value_parser = choices::kind())]
        kind: Kind,
        count: usize,
        targets: String,
        #[arg(long)]
        pool: PathBuf,
        #[arg(long)]
        gvisor: bool,
    },
    /// Run the container of `run`
    #[command(hide = true)]
    Primary { socket: PathBuf, root: PathBuf },
}

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    host: HostArgs,
    /// A copy of the root file system that the broker has leased
    #[arg(long = "root", hide = true)]
    leased: Option<PathBuf>,
    #[arg(long, hide = true)]
    show_stderr: bool,
    /// Give the enclave the lowest CPU weight
    #[arg(long)]
    low_priority: bool,
    /// Build the enclave, and wait for the broker to send its call
    #[arg(long, hide = true)]
    ahead: bool,
    /// Look for damage in the root file system before the enclave starts
    #[arg(long, hide = true)]
    check_first: bool,
}

impl Command {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        if !matches!(self, Self::Guest) {
            shim::close_inherited()?;
        }
        let status = match self {
            Self::Run(run) => (!run.run(common)?).into(),
            Self::Check { kind, pool, gvisor } => {
                check(kind, runtime(gvisor), &Pool::at(pool)).map(|()| 0)?
            }
            Self::Guest => shim::gvisor::guest::run().map(|()| 0)?,
            Self::Probe { kind, count, targets, pool, gvisor } => {
                let found = doctor::probe(kind, runtime(gvisor), count, &targets, &Pool::at(pool));
                output::data(found?).map(|()| 0)?
            }
            Self::Primary { socket, root } => shim::primary::run(&socket, &root)? as u8,
        };
        Ok(ExitCode::from(status))
    }
}

impl Run {
    fn run(self, common: &Common) -> Result<bool> {
        let ahead = self.ahead.then(Ahead::from_stdin).transpose()?;
        let launch = match &ahead {
            Some(ahead) => ahead.launch.clone(),
            None => Launch::parse(&input::text(Path::new("-"), MAX_REQUEST_BYTES)?)
                .context("bad launch")?,
        };
        let cause_file = launch.cause_file.as_deref().map(create_private).transpose()?;
        // A script has no effect but its reply. So to save time its root is looked at for damage
        // while Python starts, and if there is any, the launch begins again.
        let is_silent = launch.task.engine().is_none() && !launch.transcribe && !self.show_stderr;
        let checks_late = is_silent && !self.check_first;
        let (root, _occupied, leased) = match self.leased {
            Some(root) => (root.clone(), Some(rootfs::occupy(&root)?), None),
            None => {
                let (state, recipe) = (common.state()?, self.host.root.recipe());
                let pool =
                    Pool::for_leases(&state, &recipe, launch.task.engine(), &Default::default())?;
                let lease = if checks_late { Pool::lease_unchecked } else { Pool::lease };
                let lease = lease(&pool, launch.sensitivity.into())?;
                (lease.root.clone(), None, Some((pool, lease, state)))
            }
        };
        let (unchecked, is_sound) = (leased.as_ref().filter(|_| checks_late), OnceCell::new());
        let is_sound = || {
            *is_sound.get_or_init(|| unchecked.is_none_or(|(pool, lease, _)| pool.is_sound(lease)))
        };

        let mut transcript = launch.transcribe.then(Transcript::default);
        let mut bundle = launch.bundle()?;
        if self.low_priority {
            bundle.lower_priority()?;
        }
        let mut enclave = Enclave::new(bundle, &root, &launch.snapshot, &launch.limits);
        enclave.proxy = launch.proxy_socket.as_deref();
        enclave.allow_unlimited = self.host.allow_unlimited || !launch.sensitivity.is_metered();
        enclave.show_stderr = self.show_stderr;
        enclave.transcript = transcript.as_mut();
        enclave.may_go_on = Some(&is_sound);
        let ran = match ahead {
            Some(ahead) => enclave.run_ahead(ahead),
            None => enclave.run(&launch.schema),
        };
        if !is_sound() {
            let mut again = std::process::Command::new("/proc/self/exe");
            again.arg0("pinhole").args(std::env::args_os().skip(1)).arg("--check-first");
            let failure = again.stdin(memory_file::holding(launch.to_json()?.as_bytes())?).exec();
            return Err(failure).context("the root file system is damaged");
        }
        let verdict = ran?;

        // The enclave has run, so whatever fails from here on, the status is that of the reply.
        if let Some(transcript) = transcript {
            let line = crate::terminal::clean_json(&format!("{}\n", json!(transcript)));
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
        if let (Err(cause), Some(mut file)) = (&verdict, cause_file) {
            let _ = file.write_all(format!("{cause}\n").as_bytes());
        }
        let reply = Reply::from(verdict.ok());
        Ok(output::reply(&reply).is_ok() && reply.is_ok())
    }
}

fn create_private(path: &Path) -> Result<File> {
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.with_context(|| format!("cannot write the causeFile {}", path.display()))
}

fn runtime(is_gvisor: bool) -> Runtime {
    if is_gvisor { Runtime::Gvisor } else { Runtime::Native }
}

fn check(kind: Kind, runtime: Runtime, pool: &Pool) -> Result<()> {
    let (limits, root) =
        (if kind == Kind::Agent { Limits::AGENT } else { Limits::SCRIPT }, pool.original());
    let command = ["python3", "-S", "-c", "print(0)"].map(String::from).to_vec();
    let bundle = Bundle::enclave(Workload::Command(kind.into(), command), &limits)?
        .under(runtime, &limits)?;
    let nothing = root.join("tmp");
    let mut enclave = Enclave::new(bundle, &root, &nothing, &limits);
    enclave.allow_unlimited = true;
    let verdict = enclave.run(&Schema::parse(json!({"const": 0}))?)?;
    verdict
        .map(drop)
        .map_err(|cause| anyhow!("python3 does not start from the root file system: {cause}"))
}
