//! The `list_code_scanning_alerts` tool. GitHub's description of this route has neither a severity
//! nor the state `closed`, so each page is filtered for those here.

use anyhow::Result;
use serde_json::Value;

use super::Reading;
use super::arguments::Arguments;
use super::route::{fetch, present};
use crate::github::Error;
use crate::toolsets::Route;

pub async fn list(
    reading: &mut Reading<'_>,
    route: &'static Route,
    arguments: &mut Arguments,
) -> Result<Value> {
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
