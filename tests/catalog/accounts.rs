//! A GitHub on loopback that knows who owns, and who may see, each repository: lists, renames, a
//! GitHub App, and git over HTTP.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use ring::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::{Value, json};

use crate::support::github::git;
use crate::support::github::openapi::Referee;
use crate::support::issuer::rsa_der;

/// The one owner that is a user. Every other is an organisation.
pub const USER: &str = "mona";
/// The user's token, which sees everything.
pub const TOKEN: &str = "ghp_mona";
/// Its key is `rsa_der(0)`.
pub const APP_ID: u64 = 4242;

pub struct Github {
    pub url: String,
    site: Arc<Mutex<Site>>,
    _referee: Referee,
}

#[derive(Default)]
pub struct Site {
    /// The ID of each is its place here, plus 1000.
    pub repos: Vec<Repo>,
    /// The owners that have installed the App. An installation's ID is its place here.
    pub installed: Vec<&'static str>,
    /// The tokens that the App was given. Each is `ghs_` and its place here.
    pub issued: Vec<Issued>,
    /// How long the next token lasts.
    pub lifetime: SignedDuration,
    /// Requests whose line holds this text get this status.
    pub fault: Option<(&'static str, u16)>,
    /// Such as `GET /orgs/acme/repos?page=2`.
    pub requests: Vec<String>,
    /// What every repository holds.
    content: PathBuf,
}

pub struct Repo {
    pub name: String,
    pub is_public: bool,
    earlier_names: Vec<String>,
}

pub struct Issued {
    pub owner: &'static str,
    pub permissions: Value,
    pub expires: Timestamp,
}

#[derive(Clone, Copy)]
enum Viewer<'a> {
    Anonymous,
    User,
    Installation(&'a Issued),
}

struct Call<'a> {
    origin: String,
    path: &'a str,
    query: HashMap<String, String>,
    token: Option<String>,
    body: &'a [u8],
}

type Answer = Result<Response, u16>;

impl Github {
    pub fn start(content: PathBuf) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let site = Site { content, lifetime: SignedDuration::from_hours(1), ..Site::default() };
        let site = Arc::new(Mutex::new(site));
        let router = axum::Router::new().fallback(serve).with_state(Arc::clone(&site));
        let referee = Referee::default();
        let router = referee.watch(router);
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
            })
        });
        Self { url, site, _referee: referee }
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }
}

async fn serve(
    State(site): State<Arc<Mutex<Site>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let (mut site, line) = (site.lock().unwrap(), format!("{method} {uri}"));
    site.requests.push(line.clone());
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
    let token = header("authorization").map(|value| match value.split_once(' ').unwrap() {
        ("Basic", login) => String::from_utf8(BASE64_STANDARD.decode(login).unwrap())
            .unwrap()
            .replace("x-access-token:", ""),
        (_, token) => token.to_owned(),
    });
    let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let (origin, query) =
        (format!("http://{}", header("host").unwrap()), query.into_owned().collect());
    let call = Call { origin, path: uri.path(), query, token, body: &body };
    let answer = match site.fault.filter(|(text, _)| line.contains(text)) {
        Some((_, status)) => Err(status),
        None if header("user-agent").is_none() => Err(403),
        None => site.answer(method.as_str(), &call),
    };
    answer.unwrap_or_else(|status| {
        let status = StatusCode::from_u16(status).unwrap();
        let challenge = [("www-authenticate", "Basic realm=\"GitHub\"")];
        (status, challenge, axum::Json(json!({"message": status.canonical_reason()})))
            .into_response()
    })
}

impl Site {
    /// Adds a private repository.
    pub fn create(&mut self, name: &str) -> &mut Repo {
        self.repos.push(Repo { name: name.into(), is_public: false, earlier_names: Vec::new() });
        self.repos.last_mut().unwrap()
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        let repo = self.repos.iter_mut().find(|repo| repo.name == old).unwrap();
        repo.earlier_names.push(std::mem::replace(&mut repo.name, new.into()));
    }

    fn answer(&mut self, method: &str, call: &Call) -> Answer {
        let route: Vec<_> = call.path.split('/').skip(1).collect();
        match (method, &route[..]) {
            ("GET", [kind, owner, "installation"]) => {
                check_app(call)?;
                let id = self.installed.iter().position(|installed| installed == owner);
                ok(
                    json!({"id": id.filter(|_| (*kind == "users") == (*owner == USER)).ok_or(404u16)?}),
                )
            }
            ("POST", ["app", "installations", id, "access_tokens"]) => {
                check_app(call)?;
                let owner = self.installed.get(id.parse::<usize>().unwrap()).ok_or(404u16)?;
                let permissions =
                    serde_json::from_slice::<Value>(call.body).unwrap()["permissions"].take();
                let (token, expires) =
                    (format!("ghs_{}", self.issued.len()), Timestamp::now() + self.lifetime);
                self.issued.push(Issued { owner, permissions, expires });
                let issued = json!({"token": token, "expires_at": format!("{expires:.0}")});
                Ok((StatusCode::CREATED, axum::Json(issued)).into_response())
            }
            _ => self.read(&route, call),
        }
    }

    fn read(&self, route: &[&str], call: &Call) -> Answer {
        let viewer = self.viewer(call)?;
        let seen = || self.repos.iter().zip(1000u64..).filter(|(repo, _)| viewer.sees(repo));
        let list = |keep: &dyn Fn(&Repo) -> bool| {
            seen().filter(|(repo, _)| keep(repo)).map(describe).collect()
        };
        let find = |name: String| {
            let present = seen().find(|(repo, _)| repo.name.eq_ignore_ascii_case(&name));
            present.or_else(|| seen().find(|(repo, _)| repo.earlier_names.contains(&name)))
        };
        match (route, viewer) {
            (["orgs", owner, "repos"], _)
                if *owner != USER && self.repos.iter().any(|repo| repo.is_of(owner)) =>
            {
                call.page(list(&|repo| repo.is_of(owner)), None)
            }
            (["users", USER, "repos"], _) => {
                call.page(list(&|repo| repo.is_of(USER) && repo.is_public), None)
            }
            (["user" | "installation", _], Viewer::Anonymous) => Err(401),
            (["user", "repos"], Viewer::User) => call.page(list(&|_| true), None),
            (["installation", "repositories"], Viewer::Installation(issued)) => {
                call.page(list(&|repo| repo.is_of(issued.owner)), Some("repositories"))
            }
            (["user" | "installation", _], _) => Err(403),
            (["repos", owner, name], _) => match find(format!("{owner}/{name}")).ok_or(404u16)? {
                found if found.0.name.eq_ignore_ascii_case(&format!("{owner}/{name}")) => {
                    ok(describe(found))
                }
                (_, id) => {
                    let url = format!("{}/repositories/{id}", call.origin);
                    let body = json!({"message": "Moved Permanently", "url": url});
                    Ok((StatusCode::MOVED_PERMANENTLY, [("location", url)], axum::Json(body))
                        .into_response())
                }
            },
            ([owner, name, step @ ..], _) if name.ends_with(".git") => {
                let missing: u16 = if call.token.is_none() { 401 } else { 404 };
                find(format!("{owner}/{}", name.trim_end_matches(".git"))).ok_or(missing)?;
                match viewer {
                    Viewer::Installation(issued) if issued.permissions["contents"].is_null() => {
                        Err(403)
                    }
                    _ => Ok(self.upload(step == ["info", "refs"], call.body)),
                }
            }
            _ => Err(404),
        }
    }

    fn viewer(&self, call: &Call) -> Result<Viewer<'_>, u16> {
        let issued =
            |token: &str| self.issued.get(token.strip_prefix("ghs_")?.parse::<usize>().ok()?);
        match call.token.as_deref() {
            None => Ok(Viewer::Anonymous),
            Some(TOKEN) => Ok(Viewer::User),
            Some(token) => issued(token)
                .filter(|issued| Timestamp::now() < issued.expires)
                .map(Viewer::Installation)
                .ok_or(401),
        }
    }

    /// Git's smart protocol: the advertisement, or the answer to a request.
    fn upload(&self, advertise: bool, request: &[u8]) -> Response {
        let (kind, head, option) = if advertise {
            ("advertisement", "001e# service=git-upload-pack\n0000", "--advertise-refs")
        } else {
            ("result", "", "--no-strict")
        };
        let pack = git(&self.content, &["upload-pack", "--stateless-rpc", option, "."], request);
        let kind = format!("application/x-git-upload-pack-{kind}");
        ([("content-type", kind)], [head.as_bytes(), &pack.unwrap()].concat()).into_response()
    }
}

impl Repo {
    fn is_of(&self, owner: &str) -> bool {
        self.name.split_once('/').unwrap().0.eq_ignore_ascii_case(owner)
    }
}

impl Viewer<'_> {
    fn sees(self, repo: &Repo) -> bool {
        match self {
            Self::Anonymous => repo.is_public,
            Self::User => true,
            Self::Installation(issued) => repo.is_public || repo.is_of(issued.owner),
        }
    }
}

impl Call<'_> {
    /// `key` is where the items go, in a list that comes wrapped in an object.
    fn page(&self, items: Vec<Value>, key: Option<&str>) -> Answer {
        let number = |name, default| self.query.get(name).map_or(default, |n| n.parse().unwrap());
        let (size, page): (usize, usize) = (number("per_page", 30).min(100), number("page", 1));
        let next = format!(
            "<{}{}?per_page={size}&page={}>; rel=\"next\"",
            self.origin,
            self.path,
            page + 1
        );
        let link = (page * size < items.len()).then_some(("link", next));
        let shown = json!(items.chunks(size).nth(page - 1).unwrap_or_default());
        let body = key.map_or(shown.clone(), |key| json!({"total_count": items.len(), key: shown}));
        Ok((AppendHeaders(link), axum::Json(body)).into_response())
    }
}

/// The App signs in with RS256, dated in the past, for at most ten minutes more.
fn check_app(call: &Call) -> Result<(), u16> {
    let check = || {
        let (message, signature) = call.token.as_ref()?.rsplit_once('.')?;
        let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let pair = RsaKeyPair::from_der(&rsa_der(0)).unwrap();
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, pair.public_key());
        key.verify(message.as_bytes(), &decode(signature)?).ok()?;
        let json = |part| serde_json::from_slice::<Value>(&decode(part)?).ok();
        let (header, claims) = message.split_once('.')?;
        let (header, claims, now) = (json(header)?, json(claims)?, Timestamp::now().as_second());
        let is_current =
            claims["iat"].as_i64()? <= now && (now..=now + 600).contains(&claims["exp"].as_i64()?);
        (header["alg"] == "RS256" && claims["iss"] == APP_ID && is_current).then_some(())
    };
    check().ok_or(401)
}

fn describe((repo, id): (&Repo, u64)) -> Value {
    json!({"id": id, "full_name": repo.name, "private": !repo.is_public, "default_branch": "main"})
}

fn ok(value: Value) -> Answer {
    Ok(axum::Json(value).into_response())
}
