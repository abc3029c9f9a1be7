//! The keys that say whose words the agent may see.

use serde::Serialize;

use super::PATH;
use crate::values::is_login;
use crate::workflow::scalars::{names, names_in};
use crate::workflow::yaml::{Map, Node, Result};
use crate::workflow::{Integrity, Settings, Unserved};

const LISTS: [&str; 4] = ["blocked-users", "trusted-users", "approval-labels", "refusal-labels"];

/// Names of users and labels are in lower case.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trust {
    pub min_integrity: Integrity,
    /// Whether the workflow gives `min-integrity`. Without it, gh-aw withholds nothing of a private
    /// repository.
    #[serde(skip)]
    pub is_explicit: bool,
    /// Whether files off the default branch count as anyone's, as they do by gh-aw's defaults.
    #[serde(skip)]
    pub doubts_other_refs: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lockdown: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked_users: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trusted_users: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approval_labels: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refusal_labels: Vec<String>,
}

impl Trust {
    /// `None` if a list cannot be honoured as it is written, which closes the tools.
    pub(super) fn read(
        map: Map,
        settings: &Settings,
        unserved: &mut Unserved,
    ) -> Result<Option<Self>> {
        let mut close = |key: &str, why: String| {
            unserved.close(&format!("{PATH}.{key}"), &format!("{why}, which closes {PATH}"));
            Ok(None)
        };
        if let Some(key) = LISTS.iter().find(|key| map.read(key, names).is_err()) {
            return close(key, "it is not a list of names".into());
        }
        let trust = Self::of_keys(map, settings)?;
        match trust.blocked_users.iter().find(|entry| !is_login(entry)) {
            Some(entry) => close("blocked-users", format!("{entry:?} is no login")),
            None => Ok(Some(trust)),
        }
    }

    fn of_keys(map: Map, settings: &Settings) -> Result<Self> {
        // gh-aw adds a variable of the repository's to each list.
        let list = |key: &str, uses_variable: bool| {
            let mut found = map.read(key, names)?.unwrap_or_default();
            if uses_variable {
                let variable = format!("GH_AW_GITHUB_{}", key.to_uppercase().replace('-', "_"));
                let text = settings.optional_var(&variable).map_err(|why| map.node.error(why))?;
                let named = names_in(&text).map_err(|why| format!("{variable}: {why}"));
                found.extend(named.map_err(|why| map.node.error(why))?);
            }
            Ok(found.iter().map(|name| name.to_lowercase()).collect())
        };
        let lockdown = map.read("lockdown", Node::boolean)?.unwrap_or_default();
        let mut min_integrity = Integrity::read(map)?;
        if lockdown && min_integrity < Integrity::Approved {
            min_integrity = Integrity::Approved;
        }
        Ok(Self {
            min_integrity,
            is_explicit: map.get("min-integrity").is_some(),
            doubts_other_refs: settings.has_defaults,
            lockdown,
            blocked_users: without_at(list("blocked-users", true)?),
            trusted_users: without_at(list("trusted-users", settings.has_defaults)?),
            approval_labels: list("approval-labels", settings.has_defaults)?,
            refusal_labels: list("refusal-labels", true)?,
        })
    }
}

fn without_at(logins: Vec<String>) -> Vec<String> {
    logins.iter().map(|login| login.trim_start_matches('@').to_owned()).collect()
}
