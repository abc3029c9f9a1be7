//! What goes into a root, and in which order.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::builder::{Builder, Root, copy_root, remove};
use super::host::{self, CONTENTS, CONTENTS_TOML};
use super::image::Image;
use super::python::{HostPython, RootPython, WORKER};
use super::{libraries, packages};
use crate::engine;
use crate::store::tree;
use crate::values::{Engine, Tools};

/// Every enclave mounts other file systems over these folders.
const MOUNT_POINTS: [&str; 4] = ["/proc", "/dev", "/tmp", "/query"];
/// An agent's enclave does over these too.
const AGENT_MOUNT_POINTS: [&str; 2] = ["/awf/seed", "/home/agent"];

/// The operator's say in what the root file system holds.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// Programs, files and folders of the host to add, each at the same path.
    pub with: Vec<PathBuf>,
    /// A root file system to copy, instead of building one from the host's python3.
    pub rootfs: Option<PathBuf>,
}

/// All that one root is built from: the operator's recipe, the workflow's tools, and the engine.
pub struct Plan {
    base: Base,
    /// Each program's name, and its path on the host. An image may have one that the host lacks.
    programs: BTreeMap<String, Option<PathBuf>>,
    packages: Vec<String>,
    with: Vec<PathBuf>,
    engine: Option<Engine>,
}

/// What a root starts from.
enum Base {
    Host,
    Folder(PathBuf),
    Image(Image),
}

impl Plan {
    pub fn new(recipe: &Recipe, engine: Option<Engine>, tools: &Tools) -> Result<Self> {
        tools.packages.iter().try_for_each(|requirement| packages::check(requirement))?;
        let base = match (&recipe.rootfs, &tools.image) {
            (None, None) => Base::Host,
            (Some(folder), None) => Base::Folder(folder.clone()),
            (None, Some(reference)) => Base::Image(Image::pin(reference)?),
            (Some(_), Some(_)) => bail!("the workflow names an `image`, so leave out --rootfs"),
        };
        let mut programs = BTreeMap::new();
        if matches!(base, Base::Host) {
            programs.extend(host::usual_tools().map(|(name, path)| (name, Some(path))));
        }
        for name in &tools.programs {
            let is_name = Path::new(name).file_name().is_some_and(|last| last == name.as_str());
            ensure!(is_name, "`programs` takes names, and {name:?} is not one; see --with");
            let found = which::which(name).ok();
            ensure!(found.is_some() || !matches!(base, Base::Host), missing(name));
            programs.insert(name.clone(), found);
        }
        let with = recipe.with.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
        Ok(Self { base, programs, packages: tools.packages.clone(), with, engine })
    }

    /// Names the root. It changes when the plan does, or a file of the host that the plan names.
    pub fn key(&self) -> Result<String> {
        let Self { base, programs, packages, with, engine } = self;
        let mut inputs = format!("{CONTENTS_TOML}{WORKER}{engine:?}{programs:?}{packages:?}");
        let mut paths: Vec<_> = programs.values().flatten().chain(with).cloned().collect();
        paths.extend(self.engine_parts()?.into_iter().map(|(from, _)| from));
        match base {
            Base::Host => paths.push(HostPython::on_path()?),
            Base::Folder(folder) => paths.push(folder.clone()),
            Base::Image(image) => inputs += image.digest(),
        }
        for path in paths {
            inputs += &tree::fingerprint(&path, |_| true)
                .with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(tree::name_for(inputs.as_bytes()))
    }

    /// The programs that are worth telling an asker about, if the root has them.
    pub fn notable_programs(&self) -> BTreeSet<String> {
        let with = self.with.iter().filter_map(|path| path.file_name()?.to_str().map(String::from));
        CONTENTS.tools.iter().chain(self.programs.keys()).cloned().chain(with).collect()
    }

    /// Fills the empty `folder`. Every process that writes there holds `build_lock`.
    pub fn build(&self, folder: &Path, build_lock: &File) -> Result<()> {
        let root = Root::at(folder)?;
        self.refuse_hidden_paths(&root)?;
        let mut builder = Builder::new(&root);
        match &self.base {
            Base::Host => host::add_base(&mut builder, build_lock)?,
            Base::Folder(base) => copy_root(base, folder)?,
            Base::Image(image) => {
                let unpacked = image.unpack(&root).and_then(|()| RootPython::find(&root));
                unpacked.with_context(|| format!("cannot use the image {image}"))?;
            }
        }
        // Again, since a link in an image or a folder may lead to one of those places.
        self.refuse_hidden_paths(&root)?;
        for point in MOUNT_POINTS.iter().chain(&AGENT_MOUNT_POINTS) {
            // A link in this place would have the host mount something elsewhere.
            if matches!(self.base, Base::Image(_)) {
                remove(&root.entry(point)?)?;
            }
            tree::make_folders(&root.resolve(point)?)?;
        }
        let is_foreign = !matches!(self.base, Base::Host);
        if !self.packages.is_empty() {
            packages::install(&root, &self.packages, is_foreign, build_lock)
                .context("cannot install `packages`")?;
        }
        self.add_from_host(&mut builder)?;

        let mut by_name = CONTENTS.libraries.clone();
        by_name.extend(self.engine.map(engine::libraries).unwrap_or_default());
        if !self.packages.is_empty() && !is_foreign {
            by_name.extend(CONTENTS.wheel_libraries.clone());
        }
        let image_glibc = libraries::glibc(&root).filter(|_| matches!(self.base, Base::Image(_)));
        libraries::add(&mut builder, &by_name)?;
        image_glibc.map_or(Ok(()), |has| libraries::check_glibc(&builder.copied, has))?;
        self.engine.map_or(Ok(()), |engine| engine::finish(engine, root.folder()))
    }

    fn add_from_host(&self, builder: &mut Builder) -> Result<()> {
        let root = builder.root;
        let mut git = root.which("git").map(|path| root.canonical(path)).transpose()?;
        for path in &self.with {
            builder.add(path, path, &[])?;
            if path.is_file() && tree::is_executable(&path.metadata()?) {
                let name = path.file_name().unwrap_or_default();
                root.link(Path::new("/usr/bin").join(name), path)?;
                if name == "git" {
                    git = Some(path.canonicalize()?);
                }
            }
        }
        let mut added = Vec::new();
        for (name, path) in self.programs.iter().filter(|(name, _)| root.which(name).is_none()) {
            let path = path.as_ref().with_context(|| missing(name))?;
            builder.add(path, &host::place(name), &[])?;
            added.push(path);
            if name == "git" {
                git = Some(path.canonicalize()?);
            }
        }
        added.into_iter().try_for_each(|path| host::connect_interpreter(root, path))?;
        git.map_or(Ok(()), |installed| host::configure_git(root, &installed))?;

        for (from, to) in self.engine_parts()? {
            // An engine may be run on the host to unpack itself, so it must not be an image's file.
            remove(&root.entry(&to)?)?;
            builder.add(&from, &to, &[])?;
            root.link(Path::new("/usr/bin").join(to.file_name().unwrap_or_default()), &to)?;
        }
        Ok(())
    }

    fn refuse_hidden_paths(&self, root: &Root) -> Result<()> {
        let for_agent = AGENT_MOUNT_POINTS.iter().filter(|_| self.engine.is_some());
        for point in MOUNT_POINTS.iter().chain(for_agent) {
            for path in &self.with {
                ensure!(
                    !root.canonical(path)?.starts_with(point),
                    "--with {} would be hidden, since an enclave has a {point} of its own; \
                     move it elsewhere",
                    path.display()
                );
            }
        }
        Ok(())
    }

    /// Each path on the host, and its path inside.
    fn engine_parts(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let Some(engine) = self.engine else { return Ok(Vec::new()) };
        Ok([vec![(std::env::current_exe()?, host::place("pinhole"))], engine::parts(engine)?]
            .concat())
    }
}

fn missing(program: &str) -> String {
    format!("`programs` names {program}, which is not on PATH; install it")
}
