use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::metered::RootArgs;
use super::options::Common;
use super::output;
use super::subject::Subject;
use crate::rootfs::{Pool, pin_image};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// The folder to write, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    root: RootArgs,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let used = fs::read_dir(&self.out).is_ok_and(|mut files| files.next().is_some());
        ensure!(!used, "{} is not empty; name a new folder", self.out.display());
        let state = common.state()?;
        let staged = self.subject.stage(common, &state)?;
        let mut tools = staged.entry.tools;
        tools.image = tools.image.as_deref().map(pin_image).transpose()?;
        let pool =
            Pool::open(&state, &self.root.recipe(), staged.job.launch.task.engine(), &tools)?;
        let bundle = staged.job.launch.bundle()?;
        let manifest = bundle.manifest(&pool.digest()?, &tools, &staged.snapshot.digest)?;

        let files =
            bundle.files()?.into_iter().chain([("manifest.json".into(), manifest.bytes()?)]);
        fs::create_dir_all(&self.out)
            .and_then(|()| {
                files
                    .into_iter()
                    .try_for_each(|(name, bytes)| fs::write(self.out.join(name), bytes))
            })
            .with_context(|| format!("cannot write {}", self.out.display()))?;
        output::data(manifest.digest()?)?;
        Ok(true)
    }
}
