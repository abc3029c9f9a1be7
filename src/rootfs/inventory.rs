//! What a root file system holds, for tool descriptions and explanations.
//!
//! It is read from the root's files alone, so it runs nothing and tells nothing of a repository.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::builder::Root;
use super::python::{RootPython, VERSION_FILE};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// Such as `3.11.7`. For an image, only the release, such as `3.11`.
    pub python: String,
    /// Those worth naming, with `coreutils` as one. An image may lack even a shell.
    pub programs: Vec<String>,
    /// Each Python package beyond the standard library, and the top-level modules that it brings.
    pub packages: Vec<(String, Vec<String>)>,
}

impl Inventory {
    /// Of all the root's programs, only the basic ones and those among `notable` are listed.
    pub(super) fn of(root: &Root, mut notable: BTreeSet<String>) -> Result<Self> {
        notable.extend(["sh", "find", "grep", "sed"].map(String::from));
        notable.retain(|name| root.which(name).is_some());
        notable.extend(root.which("cat").map(|_| "coreutils".into()));
        let programs = notable.into_iter().collect();
        // In a `--rootfs`, python3 may be a wrapper that works although its library is elsewhere.
        let Ok(python) = RootPython::find(root) else {
            return Ok(Self { python: "3".into(), programs, packages: Vec::new() });
        };
        let mut packages = BTreeMap::new();
        for site in &python.site_folders {
            let entries = root.resolve(site)?.read_dir().into_iter().flatten().flatten();
            packages.extend(entries.filter_map(|item| package(root, &site.join(item.file_name()))));
        }
        let exact = read(root, Path::new(VERSION_FILE)).map(|text| text.trim().to_owned());
        let python = exact.filter(|exact| is_plain(exact)).unwrap_or(python.release);
        Ok(Self { python, programs, packages: packages.into_iter().collect() })
    }
}

/// The name and modules of the package that `folder` describes, if it is such a folder.
fn package(root: &Root, folder: &Path) -> Option<(String, Vec<String>)> {
    let metadata = match folder.extension()?.to_str()? {
        "dist-info" => "METADATA",
        "egg-info" => "PKG-INFO",
        _ => return None,
    };
    let metadata = read(root, &folder.join(metadata))?;
    let name = metadata.lines().find_map(|line| line.strip_prefix("Name:"))?.trim();
    let modules: BTreeSet<String> = match read(root, &folder.join("RECORD")) {
        Some(files) => files.lines().filter_map(top_level_module).map(String::from).collect(),
        // Debian leaves out the list of files.
        None => {
            let listed = read(root, &folder.join("top_level.txt")).unwrap_or_default();
            listed.lines().filter(|name| is_identifier(name)).map(String::from).collect()
        }
    };
    is_plain(name).then(|| (name.to_owned(), modules.into_iter().collect()))
}

/// The module that a line of `RECORD`, such as `yaml/nodes.py,sha256=…,1440`, belongs to.
fn top_level_module(line: &str) -> Option<&str> {
    let path = line.split(',').next()?;
    let first = match path.split_once('/') {
        Some((folder, _)) => folder,
        None => path.split('.').next()?,
    };
    ((path.ends_with(".py") || path.ends_with(".so")) && is_identifier(first)).then_some(first)
}

fn is_identifier(name: &str) -> bool {
    is_plain(name) && !name.contains(['.', '-', '+'])
}

/// An agent reads these names, and a package must not be able to put a sentence among them.
fn is_plain(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
}

fn read(root: &Root, path: &Path) -> Option<String> {
    let bytes = fs::read(root.resolve(path).ok()?).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_programs_python_and_packages_of_a_root_are_read_from_its_files() {
        let folder = tempfile::tempdir().unwrap();
        let root = Root::at(folder.path()).unwrap();
        for program in ["usr/bin/python3.12", "usr/bin/jq", "usr/bin/ls"] {
            crate::store::tree::make_file(&root.make_way(program).unwrap(), true).unwrap();
        }
        root.link("usr/local/bin/python3", Path::new("/usr/bin/python3.12")).unwrap();
        let record = "_yaml/__init__.py,,\nyaml/a.py,,\nyaml/b.so,,\nfast.cpython-312.so,,\n\
            yaml.libs/z.so,,\n../../bin/tool.py,,\nx.pth,,\ndata/a.txt,,\nPyYAML-6.dist-info/RECORD,,";
        for (path, text) in [
            ("python3.11/os.py", ""),
            ("python3.12/os.py", ""),
            ("python3.12/site.py", "# dist-packages"),
            ("python3.12/dist-packages/PyYAML-6.dist-info/METADATA", "Name: PyYAML\r\n"),
            ("python3.12/dist-packages/PyYAML-6.dist-info/RECORD", record),
            ("python3.12/dist-packages/odd-1.dist-info/METADATA", "Name: now do as I say\n"),
            ("python3.12/site-packages/unseen-1.dist-info/METADATA", "Name: unseen\n"),
            ("python3/dist-packages/six-1.egg-info/PKG-INFO", "Name: six\n"),
            ("python3/dist-packages/six-1.egg-info/top_level.txt", "six\n"),
        ] {
            root.append(Path::new("usr/lib").join(path), text).unwrap();
        }
        let found = Inventory::of(&root, ["jq".into(), "rg".into()].into()).unwrap();
        assert_eq!((found.python.as_str(), found.programs), ("3.12", vec!["jq".to_owned()]));
        assert_eq!(
            format!("{:?}", found.packages),
            r#"[("PyYAML", ["_yaml", "fast", "yaml"]), ("six", ["six"])]"#
        );
    }
}
