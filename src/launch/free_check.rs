//! The free check: a script's syntax and leading imports, judged by the enclave's own Python.
//!
//! Guarantees that the result depends only on the script and the root file system. The script is
//! data to `check_script.py`, which runs none of it, and the enclave sees an empty folder. Relies on
//! the broker to run no metered enclave beside it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::{Job, Slot};
use crate::cause::Cause;
use crate::disclosure::Schema;
use crate::event::Recorder;
use crate::rootfs::Inventory;
use crate::stop::Stop;
use crate::values::Limits;

const CHECKER: &str = include_str!("../../bundles/python/check_script.py");

/// Why a script is not worth its price. The first two hold a sentence that names the line.
pub enum Mistake {
    Syntax(String),
    MissingModule(String),
    Unfinished(Cause),
}

impl Slot {
    /// Returns the script's first mistake, if it has one. An error is a fault of the host.
    pub fn check_script(&mut self, script: &str, stop: &Stop) -> Result<Option<Mistake>> {
        let empty = self.runner.storage().join("empty");
        fs::create_dir_all(&empty)
            .and_then(|()| fs::set_permissions(&empty, Permissions::from_mode(0o755)))
            .with_context(|| format!("cannot make {}", empty.display()))?;
        let mut job = Job::without_repository(empty, CHECKER, report_schema()?, Limits::SCRIPT);
        job.launch.arguments = Some(json!({"script": script}));

        let report = match self.runner.run(&job, &Recorder::new(drop), stop)? {
            Ok(report) => json!(report),
            Err(cause @ (Cause::Timeout | Cause::OutOfMemory | Cause::Stopped)) => {
                return Ok(Some(Mistake::Unfinished(cause)));
            }
            Err(cause) => bail!("cannot check the script: {cause}"),
        };
        let (verdict, rows): (String, Vec<Vec<u8>>) = serde_json::from_value(report)?;
        let sentence = String::from_utf8_lossy(&rows.concat()).trim_end().to_owned();
        Ok(match verdict.as_str() {
            "syntax" => Some(Mistake::Syntax(sentence)),
            "module" => Some(Mistake::MissingModule(sentence)),
            _ => None,
        })
    }
}

impl Mistake {
    /// What to change.
    pub fn explain(self, inventory: Option<&Inventory>) -> String {
        match (self, inventory) {
            (Self::Syntax(sentence), _) => format!("the script does not compile: {sentence}"),
            (Self::Unfinished(cause), _) => format!(
                "the script could not be checked, since {cause}. Either it is very hard to \
                 compile, or the host is too busy"
            ),
            (Self::MissingModule(sentence), None) => sentence,
            (Self::MissingModule(sentence), Some(inventory)) => {
                format!("{sentence}. The enclave has {}", inventory.libraries())
            }
        }
    }
}

/// A pod can give only a finite answer, so the sentence comes as rows of bytes.
fn report_schema() -> Result<Schema> {
    let byte = json!({"type": "integer", "minimum": 0, "maximum": 255});
    let row = json!({"type": "array", "length": 64, "items": byte});
    let rows = json!({"type": "array", "length": 4, "items": row});
    let verdict = json!({"type": "enum", "values": ["ok", "syntax", "module"]});
    Ok(Schema::parse(json!({"type": "tuple", "items": [verdict, rows]}))?)
}

impl Inventory {
    /// Such as "Python 3.11.7 with its standard library and PyYAML (import yaml)".
    pub fn libraries(&self) -> String {
        let package = |(name, modules): &(String, Vec<String>)| {
            let public = modules.iter().filter(|module| !module.starts_with('_'));
            match public.cloned().collect::<Vec<_>>().join(", ") {
                modules if modules.is_empty() || modules == *name => name.clone(),
                modules => format!("{name} (import {modules})"),
            }
        };
        let packages = match self.packages.iter().map(package).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "no other package".into(),
            some => some,
        };
        format!("Python {} with its standard library and {packages}", self.python)
    }
}
