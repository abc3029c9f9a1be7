//! What comes from a repository's git history: files, references, and git over HTTP.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Call, Repo, ok};

pub fn answer(repo: &mut Repo, route: &[&str], call: &Call) -> Option<Response> {
    Some(match (call.method, route) {
        ("GET", []) => ok(json!({
            "full_name": call.name, "private": repo.private, "default_branch": "main",
        })),
        ("GET", ["contents", path @ ..]) => ok(repo.contents(&path.join("/"), call)?),
        ("GET", ["git", "ref", name @ ..]) => {
            let name = format!("refs/{}", name.join("/"));
            let sha = repo.git(&["show-ref", "--verify", "--hash", &name])?;
            ok(json!({"ref": name, "object": {"sha": sha.trim()}}))
        }
        ("GET", ["compare", range @ ..]) => {
            let counts = repo.git(&["rev-list", "--count", "--left-right", &range.join("/")])?;
            ok(json!({"status": match counts.trim().split_once('\t')? {
                ("0", "0") => "identical",
                (_, "0") => "behind",
                ("0", _) => "ahead",
                _ => "diverged",
            }}))
        }
        ("GET", ["info", "refs"]) => repo.transfer(call.query.get("service")?, None)?,
        ("POST", [service]) => repo.transfer(service, Some(call.body))?,
        _ => return None,
    })
}

/// Runs git in `dir` without the user's configuration. `None` if it fails.
pub fn git(dir: &Path, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    let mut child = Command::new("git")
        .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
        .args(arguments)
        .current_dir(dir)
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    output.status.success().then_some(output.stdout)
}

impl Repo {
    pub fn git(&self, arguments: &[&str]) -> Option<String> {
        String::from_utf8(git(self.git.as_ref()?, arguments, b"")?).ok()
    }

    fn contents(&self, path: &str, call: &Call) -> Option<Value> {
        let object = format!("{}:{path}", call.query.get("ref").map_or("main", String::as_str));
        let sha = self.git(&["rev-parse", "--verify", &object])?;
        if let Some(names) = self.git(&["ls-tree", "--name-only", &object]) {
            let entry = |name| json!({"type": "file", "path": Path::new(path).join(name), "size": 0, "sha": ""});
            return Some(names.lines().map(entry).collect());
        }
        let bytes = git(self.git.as_ref()?, &["cat-file", "blob", &object], b"")?;
        let lines: String =
            bytes.chunks(45).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
        Some(json!({
            "type": "file", "path": path, "size": bytes.len(), "sha": sha.trim(),
            "encoding": "base64", "content": lines,
            "download_url": format!("{}/raw/{path}?token=download-token", call.origin),
        }))
    }

    /// Git's smart protocol: the advertisement, or the answer to a request.
    fn transfer(&self, service: &str, request: Option<&[u8]>) -> Option<Response> {
        let program = service.strip_prefix("git-").filter(|name| name.ends_with("-pack"))?;
        let mut arguments =
            vec!["-c", "uploadpack.allowAnySHA1InWant=true", program, "--stateless-rpc", "."];
        let (mut body, mut kind) = (Vec::new(), "result");
        if request.is_none() {
            arguments.push("--advertise-refs");
            write!(body, "{:04x}# service={service}\n0000", service.len() + 15).unwrap();
            kind = "advertisement";
        }
        body.extend(git(self.git.as_ref()?, &arguments, request.unwrap_or_default())?);
        Some(([("content-type", format!("application/x-{service}-{kind}"))], body).into_response())
    }
}
