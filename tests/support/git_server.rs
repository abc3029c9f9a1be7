//! A git server on loopback, with the LFS API. Like GitHub with a private repository, it answers
//! 401 until a request has the token. Real git does the serving.

#![allow(dead_code, reason = "each suite uses its own part")]

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::start;

pub const TOKEN: &str = "ghs_token_for_tests";

#[derive(Clone)]
pub struct GitServer {
    pub url: String,
    /// The path of each request, and whether it carried the token.
    requests: Arc<Mutex<Vec<(String, bool)>>>,
    /// Where LFS clients are sent for content, if not to this server.
    storage: Arc<Mutex<Option<String>>>,
}

pub enum Serves {
    /// The repositories at `OWNER/NAME` below this folder, to whoever has the token.
    Private(PathBuf),
    /// The same, to anybody.
    Public(PathBuf),
    /// A redirect to the same path on this server.
    RedirectTo(String),
}

struct Request {
    path: String,
    /// With names in lower case.
    headers: HashMap<String, String>,
    body: String,
}

impl GitServer {
    pub fn start(serves: Serves) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, requests: Arc::default(), storage: Arc::default() };
        let this = server.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let Some(request) = Request::read(&stream) else { continue };
                let (head, body) = this.answer(&serves, &request);
                let head = format!("HTTP/1.0 {head}\r\nContent-Length: {}\r\n\r\n", body.len());
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        server
    }

    pub fn keep_lfs_content_at(&self, storage: &Self) {
        *self.storage.lock().unwrap() = Some(storage.url.clone());
    }

    /// How many requests had `text` in their path.
    pub fn count(&self, text: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|(path, _)| path.contains(text)).count()
    }

    pub fn has_seen_the_token(&self) -> bool {
        self.requests.lock().unwrap().iter().any(|(_, has_token)| *has_token)
    }

    /// The status with any headers, and the body.
    fn answer(&self, serves: &Serves, request: &Request) -> (String, Vec<u8>) {
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("x-access-token:{TOKEN}")));
        let has_token = request.headers.get("authorization") == Some(&login);
        self.requests.lock().unwrap().push((request.path.clone(), has_token));
        let folder = match serves {
            Serves::RedirectTo(url) => {
                return (format!("301 Moved\r\nLocation: {url}{}", request.path), Vec::new());
            }
            Serves::Private(_) if !has_token => {
                return ("401 No\r\nWWW-Authenticate: Basic realm=\"git\"".into(), Vec::new());
            }
            Serves::Private(folder) | Serves::Public(folder) => folder,
        };
        let found = request.path.split_once(".git/").and_then(|(name, rest)| {
            let git_dir = folder.join(&name[1..]).join(".git");
            let git = |kind, option| {
                (format!("x-git-upload-pack-{kind}"), upload_pack(&git_dir, option, request))
            };
            git_dir.exists().then_some(())?;
            Some(match rest {
                "info/refs?service=git-upload-pack" => git("advertisement", "--advertise-refs"),
                "git-upload-pack" => git("result", "--strict"),
                "info/lfs/objects/batch" => {
                    ("vnd.git-lfs+json".into(), self.lfs_batch(name, &git_dir, &request.body))
                }
                _ => {
                    ("octet-stream".into(), lfs_content(&git_dir, rest.strip_prefix("content/")?)?)
                }
            })
        });
        found.map_or(("404 Not Found".into(), Vec::new()), |(kind, body)| {
            (format!("200 OK\r\nContent-Type: application/{kind}"), body)
        })
    }

    fn lfs_batch(&self, name: &str, git_dir: &Path, body: &str) -> Vec<u8> {
        let mut batch: Value = serde_json::from_str(body).unwrap();
        assert_eq!(batch["operation"], "download");
        let storage = self.storage.lock().unwrap().clone().unwrap_or(self.url.clone());
        for object in batch["objects"].as_array_mut().unwrap() {
            let id = object["oid"].as_str().unwrap().to_owned();
            if lfs_content(git_dir, &id).is_some() {
                let href = format!("{storage}{name}.git/content/{id}");
                object["actions"] = json!({"download": {"href": href}});
            } else {
                object["error"] = json!({"code": 404, "message": "Object does not exist"});
            }
        }
        json!({"transfer": "basic", "objects": batch["objects"]}).to_string().into()
    }
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok);
        let path = lines.next()?.split(' ').nth(1)?.to_owned();
        let header = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers: HashMap<_, _> = lines.map_while(header).collect();
        let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
        let mut body = String::new();
        reader.take(length).read_to_string(&mut body).ok()?;
        Some(Self { path, headers, body })
    }
}

fn upload_pack(git_dir: &Path, option: &str, request: &Request) -> Vec<u8> {
    let mut git = Command::new("git");
    git.args(["upload-pack", "--stateless-rpc", option]).arg(git_dir);
    git.env("GIT_PROTOCOL", &request.headers["git-protocol"]);
    start(&mut git, &request.body).wait_with_output().unwrap().stdout
}

fn lfs_content(git_dir: &Path, id: &str) -> Option<Vec<u8>> {
    std::fs::read(git_dir.join(format!("lfs/objects/{}/{}/{id}", id.get(..2)?, id.get(2..4)?))).ok()
}
