//! The model's answer, in the form that gh-aw gives it.

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    prompt_injection: bool,
    secret_leak: bool,
    malicious_patch: bool,
    #[serde(default)]
    reasons: Vec<String>,
}

impl Verdict {
    /// The answer must be the verdict alone, or in a code fence. One that is picked out of a longer
    /// text could be a quotation from a proposal.
    pub fn parse(answer: &str) -> Result<Self> {
        let answer = answer.trim();
        let fenced = answer.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let json = fenced.map_or(answer, |inner| inner.trim_start_matches("json").trim());
        // The answer is not quoted, since it may repeat a secret into a public log.
        let verdict = serde_json::from_str(json).ok().filter(|_| json.starts_with('{'));
        verdict.ok_or_else(|| anyhow!("its answer is not the one JSON object that was asked for"))
    }

    pub fn clear(&self) -> Result<()> {
        let findings = [
            (self.prompt_injection, "prompt injection"),
            (self.secret_leak, "a leaked secret"),
            (self.malicious_patch, "a malicious patch"),
        ];
        let found = Vec::from_iter(findings.iter().filter(|it| it.0).map(|it| it.1));
        let reasons = String::from_iter(self.reasons.iter().map(|reason| format!(" {reason:?}")));
        ensure!(found.is_empty(), "threat detection found {}.{reasons:.4000}", found.join(" and "));
        Ok(())
    }
}
