//! Hides the logins that lie in a toolchain. Relies on their files having one of the names here.

use std::path::Path;

use walkdir::WalkDir;

use crate::bundle::HostView;
use crate::input;

/// Where programs keep logins, or variables and data that may hold one.
const CREDENTIALS: &str = ".bunfig.toml .condarc .credentials .env .mambarc .netrc .npmrc .pypirc \
    .yarnrc .yarnrc.yml NuGet.Config activate activate.d auth.json bunfig.toml conda-meta condarc \
    config.toml credentials credentials.toml gemrc gradle.properties init.d npmrc pip.conf pkgs \
    postactivate settings-security.xml uv.toml var vars";
/// npm's own settings, which lie among its code.
const NPM_SETTINGS: &str = "lib/node_modules/npm/npmrc";
/// Settings that a toolchain needs, among which a line may hold a login.
const MIXED: &str = "go.env net.properties";
/// A toolchain's own code, which is large and is not searched for credentials.
const CODE: &str = ".git include lib lib64 libexec node_modules pkg share src test";
/// Enough for `installs/nodejs/20/etc/npmrc` in a version manager's folder.
const SETTINGS_DEPTH: usize = 5;
const MAX_SETTINGS_BYTES: usize = 1 << 20;

pub fn mask_credentials(view: &mut HostView, installation: &Path) {
    let is_in = |names: &str, path: &Path| names.split(' ').any(|name| path.ends_with(name));
    let mut entries = WalkDir::new(installation).max_depth(SETTINGS_DEPTH).into_iter();
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        let path = entry.path();
        let is_secret = is_in(CREDENTIALS, path) && !view.workspace.starts_with(path);
        if path.ends_with("conf/settings.xml") {
            // Maven does not start if this file is empty.
            cover(view, path, Some("<settings/>\n".into()));
        } else if is_in(MIXED, path) {
            cover(view, path, input::prose(path, MAX_SETTINGS_BYTES).ok().map(without_logins));
        } else if is_secret {
            cover(view, path, None);
        } else if path.ends_with("lib") {
            cover(view, &path.with_file_name(NPM_SETTINGS), None);
        }
        if entry.file_type().is_dir() && (is_secret || is_in(CODE, path) || path == view.workspace)
        {
            entries.skip_current_dir();
        }
    }
}

/// Has what `path` leads to read as `content`, or as empty, unless that is the workspace's own.
fn cover(view: &mut HostView, path: &Path, content: Option<String>) {
    let Ok(real) = path.canonicalize() else { return };
    let is_workspace = real.starts_with(&view.workspace) || view.workspace.starts_with(&real);
    if view.shows(&real) && !is_workspace {
        match content {
            Some(content) => drop(view.made_up.insert(real, content)),
            None => view.masked.push(real.to_string_lossy().into_owned()),
        }
    }
}

fn without_logins(settings: String) -> String {
    let has_login = |line: &&str| line.contains('@') || line.to_lowercase().contains("password");
    settings.split_inclusive('\n').filter(|line| !has_login(line)).collect()
}
