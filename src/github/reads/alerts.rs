//! The tools that read code scanning alerts.

use anyhow::{Context, Result};
use serde_json::Value;

use super::Reading;
use super::arguments::Arguments;
use super::route::{fetch, present};
use crate::github::Error;
use crate::toolsets::{Origin, Route};

/// GitHub's description of this route has neither a severity nor the state `closed`, so each page
/// is filtered for those here.
pub async fn list(
    reading: &mut Reading<'_>,
    route: &'static Route,
    arguments: &mut Arguments,
) -> Result<Value> {
    check_ref(reading, &arguments.text("ref")?.unwrap_or_default()).await?;
    let severity = arguments.get("severity")?;
    let wants_closed = arguments.require("state")? == "closed";
    if wants_closed {
        // A parameter that is false is not sent.
        arguments.derive("state", false);
    }
    let mut fetched = fetch(reading, route, arguments).await?;
    fetched.body.as_array_mut().ok_or(Error::Garbled)?.retain(|alert| {
        let levels = [&alert["rule"]["severity"], &alert["rule"]["security_severity_level"]];
        severity.as_ref().is_none_or(|severity| levels.contains(&severity))
            && !(wants_closed && alert["state"] == "open")
    });
    present(reading, route, fetched).await
}

pub async fn one(
    reading: &mut Reading<'_>,
    route: &'static Route,
    arguments: &Arguments,
) -> Result<Value> {
    let fetched = fetch(reading, route, arguments).await?;
    let name = fetched.body["most_recent_instance"]["ref"].as_str().unwrap_or_default();
    check_ref(reading, name).await?;
    present(reading, route, fetched).await
}

/// An alert quotes paths and code, so one in a pull request is no more open than that is.
async fn check_ref(reading: &mut Reading<'_>, name: &str) -> Result<()> {
    let Some(rest) = name.trim_start_matches("refs/").strip_prefix("pull/") else { return Ok(()) };
    let number = rest.split('/').next().and_then(|number| number.parse::<u64>().ok());
    let number = number.context("write a pull request's `ref` as refs/pull/NUMBER/merge")?;
    let pull = reading.get(&format!("pulls/{number}")).await?;
    reading.demand(&pull, Origin::Author, "the pull request is").await.map(drop)
}
