//! Which GitHub is meant: github.com, or the server that the operator named.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use url::Url;

use crate::values::RepoName;

const GITHUB: &str = "https://github.com";
const GITHUB_BY_SSH: [&str; 2] = ["git@github.com:", "ssh://git@github.com"];

#[derive(Clone, Debug, Default)]
pub struct Server {
    /// `GITHUB_SERVER_URL`.
    site: Option<String>,
    /// `--github-url`.
    api_option: Option<Url>,
    /// `GITHUB_API_URL`.
    api_variable: Option<String>,
}

impl Server {
    /// `api_url` is the value of `--github-url`.
    pub fn new(api_url: Option<&Url>) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|url| !url.is_empty());
        Self {
            site: variable("GITHUB_SERVER_URL"),
            api_option: api_url.cloned(),
            api_variable: variable("GITHUB_API_URL"),
        }
    }

    /// Where repositories are fetched from, unless `--source` says otherwise.
    pub fn site(&self) -> &str {
        self.site.as_deref().unwrap_or(GITHUB)
    }

    /// The base URL of the REST API: the one that was named, or else that of the site.
    pub fn api(&self) -> Result<Url> {
        let api = match (&self.api_option, &self.api_variable) {
            (Some(url), _) => url.clone(),
            (None, Some(url)) => Url::parse(url).context("GITHUB_API_URL is not a URL")?,
            (None, None) => self.api_of_site()?,
        };
        ensure!(
            matches!(api.scheme(), "http" | "https")
                && (api.username(), api.password(), api.query()) == ("", None, None),
            "GitHub's URL must look like https://HOST/api/v3, without a user or a query"
        );
        Ok(api)
    }

    /// Whether `url` is on this server, and so may be given its token.
    pub fn owns(&self, url: &Url) -> bool {
        let site = match &self.site {
            Some(site) => Url::parse(site).ok(),
            None => self.api().ok().map(|api| site(&api)),
        };
        site.iter().chain(&self.api_option).any(|own| own.origin() == url.origin())
    }

    fn api_of_site(&self) -> Result<Url> {
        // A mirror in a folder is no server, and has no API of its own. Anything else that is no
        // URL may be a mistyped server, whose token must not go to github.com instead.
        let is_folder = self.site().starts_with("file:") || Path::new(self.site()).is_dir();
        let is_github = is_folder || GITHUB_BY_SSH.contains(&self.site().trim_end_matches('/'));
        let site = Url::parse(if is_github { GITHUB } else { self.site() }).ok();
        let site = site.filter(|site| matches!(site.scheme(), "http" | "https"));
        let site = site.context(
            "GITHUB_SERVER_URL must look like https://HOST, or else name the API with --github-url",
        )?;
        Ok(match site.host_str().unwrap_or_default() {
            host if host == "github.com" || host.ends_with(".ghe.com") => {
                Url::parse(&format!("https://api.{host}"))?
            }
            _ => site.join("/api/v3")?,
        })
    }
}

/// The site whose API is at `api`: `api.HOST` and `HOST/api/v3` both belong to `HOST`.
pub(super) fn site(api: &Url) -> Url {
    let origin = api.origin().ascii_serialization();
    let origin = if api.path() == "/" { origin.replacen("://api.", "://", 1) } else { origin };
    origin.parse().unwrap_or_else(|_| api.clone())
}

/// The `owner/name` at the end of a git URL, whether HTTPS or SSH.
pub fn repo_at(url: &str) -> Option<RepoName> {
    let url = url.trim_end_matches('/');
    let mut parts = url.strip_suffix(".git").unwrap_or(url).rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    format!("{owner}/{name}").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTERPRISE: &str = "https://git.acme.example";

    fn server(site: Option<&str>, api_variable: Option<&str>) -> Server {
        let (site, api_variable) = (site.map(String::from), api_variable.map(String::from));
        Server { site, api_option: None, api_variable }
    }

    #[test]
    fn a_token_is_for_one_server() {
        let owners = |server: Server| {
            [GITHUB, ENTERPRISE, "http://git.acme.example", "https://git.acme.example:8443"]
                .map(|site| server.owns(&format!("{site}/a/b.git").parse().unwrap()))
        };
        let (api, enterprise) = (format!("{ENTERPRISE}/api/v3"), [false, true, false, false]);
        assert_eq!(owners(server(None, None)), [true, false, false, false]);
        assert_eq!(owners(server(Some(ENTERPRISE), None)), enterprise);
        assert_eq!(owners(server(Some(ENTERPRISE), Some("https://api.github.com"))), enterprise);
        assert_eq!(owners(server(None, Some(&api))), enterprise);
        assert_eq!(
            owners(Server { api_option: api.parse().ok(), ..Server::default() }),
            enterprise
        );
    }

    #[test]
    fn the_api_is_that_of_the_site_unless_another_is_named() {
        for (site, api) in [
            (None, "https://api.github.com/"),
            (Some("https://github.com/"), "https://api.github.com/"),
            (Some("https://acme.ghe.com"), "https://api.acme.ghe.com/"),
            (Some(ENTERPRISE), "https://git.acme.example/api/v3"),
            (Some("git@github.com:"), "https://api.github.com/"),
            (Some("file:///srv/mirror"), "https://api.github.com/"),
            (Some(env!("CARGO_MANIFEST_DIR")), "https://api.github.com/"),
        ] {
            assert_eq!(server(site, None).api().unwrap().as_str(), api);
        }
    }

    #[test]
    fn a_server_that_is_not_written_as_a_web_url_is_never_taken_for_github_com() {
        for site in [
            "git.acme.example",
            "git.acme.example:8443",
            "git@git.acme.example:",
            "ssh://git.acme.example",
            "https//git.acme.example",
            "https://git acme.example",
        ] {
            let error = server(Some(site), None).api().unwrap_err().to_string();
            assert!(error.starts_with("GITHUB_SERVER_URL must look like"), "{site}: {error}");
            let api = format!("{ENTERPRISE}/api/v3");
            assert_eq!(server(Some(site), Some(&api)).api().unwrap().as_str(), api);
        }
    }
}
