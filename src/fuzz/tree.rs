//! A second reading of what an image's layers mean: a tree in memory, with no file system.

use std::collections::BTreeMap;

type Path = Vec<String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Folder,
    File(String),
    Link(String),
}

/// One entry of a layer.
pub struct Item<'a> {
    pub kind: tar::EntryType,
    pub path: &'a str,
    /// A file's content, or what a link names.
    pub text: &'a str,
}

/// Each node, and whether the present layer has touched it.
#[derive(Default)]
pub struct Tree(BTreeMap<Path, (Node, bool)>);

impl Tree {
    /// The nodes that `layers` leave, by path, or `None` if an entry makes no sense.
    pub fn of(layers: &[Vec<Item>]) -> Option<BTreeMap<String, Node>> {
        let mut tree = Self::default();
        for layer in layers {
            tree.0.values_mut().for_each(|(_, is_new)| *is_new = false);
            layer.iter().try_for_each(|item| tree.add(item))?;
        }
        Some(tree.0.into_iter().map(|(path, (node, _))| (path.join("/"), node)).collect())
    }

    fn add(&mut self, &Item { kind, path, text }: &Item) -> Option<()> {
        let at = self.locate(path)?;
        let Some((name, folder)) = at.split_last() else { return Some(()) };
        let above = (1..at.len()).map(|length| at[..length].to_vec());
        if let Some(hidden) = name.strip_prefix(".wh.") {
            let mut hidden_at = folder.to_vec();
            match hidden {
                "" | "." | ".." => return None,
                ".wh..opq" => above.for_each(|path| {
                    self.0.entry(path).and_modify(|(_, is_new)| *is_new = true);
                }),
                _ => hidden_at.push(hidden.into()),
            }
            self.0.retain(|path, (_, is_new)| *is_new || !path.starts_with(&hidden_at));
            return Some(());
        }

        self.0.extend(above.map(|path| (path, (Node::Folder, true))));
        let is_folder = kind.is_dir() || (kind.is_file() && path.ends_with('/'));
        if !is_folder {
            self.0.retain(|path, _| !path.starts_with(&at));
        }
        let node = match kind {
            _ if is_folder => Node::Folder,
            _ if kind.is_file() => Node::File(text.into()),
            _ if kind.is_fifo() => return Some(()),
            _ if text.is_empty() => return None,
            _ if kind.is_symlink() => Node::Link(text.into()),
            _ => self.node(&self.locate(text)?).filter(|node| **node != Node::Folder)?.clone(),
        };
        self.0.insert(at, (node, true));
        Some(())
    }

    fn node(&self, path: &Path) -> Option<&Node> {
        self.0.get(path).map(|(node, _)| node)
    }

    /// Where `path` is for a process whose root is the tree. A link in the last place stays.
    fn locate(&self, path: &str) -> Option<Path> {
        let mut pending: Vec<_> = names(path).rev().collect();
        if pending.contains(&"..") {
            return None;
        }
        let (mut at, mut links) = (Path::new(), 0);
        while let Some(name) = pending.pop() {
            if name == ".." {
                at.pop();
                continue;
            }
            at.push(name.into());
            match self.node(&at).filter(|_| !pending.is_empty()) {
                None | Some(Node::Folder) => {}
                // Linux follows no more links than this in one path.
                Some(Node::Link(target)) if links < 40 => {
                    links += 1;
                    at.truncate(if target.starts_with('/') { 0 } else { at.len() - 1 });
                    pending.extend(names(target).rev());
                }
                Some(_) => return None,
            }
        }
        Some(at)
    }
}

fn names(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}
