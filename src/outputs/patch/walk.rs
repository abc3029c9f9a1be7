//! Lists the workspace's files that `git add --all` would look at.
//!
//! git applies the ignore rules, in the mirror. The walk goes one level at a time, so it never
//! enters an ignored folder that holds no tracked file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::entry::SUBMODULE;
use super::folder::{Folder, Kind, Status, shown};
use super::index::Index;
use super::mirror::Mirror;

const IGNORE: &str = ".gitignore";
const MAX_DEPTH: usize = 64;
/// The limit on all `.gitignore` and `.gitattributes` files together.
const MAX_RULE_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Listing {
    /// Files and links.
    pub files: Vec<(PathBuf, Status)>,
    /// The folders of submodules, and of other repositories. They are not entered.
    pub repositories: Vec<PathBuf>,
}

/// Fills `mirror` with the folders and the rules. More than `most_new` untracked entries is an
/// error, and with `None` all are passed over. `left_out` gives the content of a file that a sparse
/// checkout does not hold.
pub fn list(
    root: &Folder,
    index: &Index,
    mirror: &Mirror,
    most_new: Option<usize>,
    is_repository: impl Fn(&Path) -> bool,
    left_out: impl Fn(&Path) -> Result<Option<Vec<u8>>>,
) -> Result<Listing> {
    let parents: HashSet<&Path> =
        index.keys().flat_map(|path| path.ancestors().skip(1).take(MAX_DEPTH)).collect();
    let mut room = most_new.map_or(usize::MAX, |most| index.len() + parents.len() + most);
    let mut rule_room = MAX_RULE_BYTES;
    let (mut listing, mut level) = (Listing::default(), vec![PathBuf::new()]);
    // A partial clone lacks the rules that it leaves out.
    let mut without_rules = Vec::new();
    for depth in 0.. {
        if level.is_empty() {
            break;
        }
        ensure!(depth < MAX_DEPTH, "folders are nested more than {MAX_DEPTH} deep");
        let mut entries = Vec::new();
        for folder in std::mem::take(&mut level) {
            let (found, rules) = (root.list(&folder, room - entries.len())?, folder.join(IGNORE));
            match (!found.iter().any(|(path, _)| *path == rules)).then(|| left_out(&rules)) {
                Some(Ok(Some(content))) => mirror.write(&rules, Kind::File, &content[..])?,
                Some(Err(_)) => without_rules.push(folder),
                _ => {}
            }
            entries.extend(found);
        }
        room -= entries.len();
        entries.retain(|(path, _)| !path.ends_with(".git"));
        for (path, status) in &entries {
            let has_rules = path.ends_with(IGNORE) || path.ends_with(".gitattributes");
            if status.kind == Kind::Folder {
                mirror.copy(root, path, status)?;
            } else if has_rules && status.kind != Kind::Link {
                ensure!(status.size <= rule_room, "{} is too large", shown(path));
                rule_room -= status.size;
                mirror.copy(root, path, status)?;
            }
        }
        let is_submodule = |path| index.get(path).is_some_and(|it| it.entry.mode == SUBMODULE);
        let untracked = entries.iter().filter(|(path, status)| match status.kind {
            Kind::Folder => !parents.contains(&**path) && !is_submodule(path),
            _ => !index.contains_key(path),
        });
        let untracked = untracked.map(|(path, _)| &**path);
        let ignored = match most_new {
            Some(_) => mirror.ignored(untracked)?,
            None => untracked.map(Path::to_owned).collect(),
        };
        for (path, status) in entries.iter().filter(|(path, _)| !ignored.contains(path)) {
            if status.kind != Kind::Folder {
                let unknown = without_rules.iter().find(|folder| path.starts_with(folder));
                if let Some(folder) = unknown.filter(|_| !index.contains_key(path)) {
                    bail!(
                        "the clone lacks {}, which may ignore the new file {}; check it out with \
                         `git sparse-checkout add`",
                        shown(&folder.join(IGNORE)),
                        shown(path)
                    );
                }
                listing.files.push((path.clone(), *status));
            } else if is_submodule(path) || (!parents.contains(&**path) && is_repository(path)) {
                listing.repositories.push(path.clone());
            } else {
                level.push(path.clone());
            }
        }
    }
    Ok(listing)
}
