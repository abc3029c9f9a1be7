//! `pinhole clean`.

use std::path::PathBuf;

use anyhow::Result;

use super::options::Common;
use crate::rootfs;
use crate::store::{Ledger, TempFolder};

#[derive(clap::Args)]
pub struct Args {
    /// Remove only the copies that no process or recent run needs; works beside a live server
    #[arg(long)]
    unused: bool,
    /// With --unused, also remove from the volume of --kubernetes, which is mounted here
    #[arg(long, value_name = "DIR", env = "PINHOLE_SNAPSHOTS")]
    snapshots: Option<PathBuf>,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<bool> {
        let state = common.state()?;
        if !self.unused {
            if let Some(volume) = self.snapshots {
                tracing::warn!("only --unused removes snapshots from {}", volume.display());
            }
            return state.clean().map(|()| true);
        }
        let keep = Ledger::open(&state)?.commits_in_use()?;
        let mut removed = common.staging(&state, None)?.prune(&keep)?;
        if let Some(volume) = &self.snapshots {
            removed += common.staging(&state, Some(volume))?.prune(&keep)?;
        }
        rootfs::remove_unused(&state)?;
        TempFolder::remove_abandoned(&state)?;
        state.empty_trash()?;
        tracing::info!("unused snapshots removed: {removed}");
        Ok(true)
    }
}
