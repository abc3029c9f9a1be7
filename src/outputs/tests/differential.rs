//! Random repositories and edits, each proposed and also given to git itself. The two patches must
//! be the same, byte for byte. `SEEDS=1000` in the environment tries more of them, and
//! `FIRST_SEED` says where to start.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use super::*;

#[rustfmt::skip]
const PATHS: &[&[u8]] = &[
    b"a.txt", b"b.txt", b"A.TXT", b"c.c", b"e.log", b"w.u16", b"d", b"d/a.txt", b"d/c.c", b"d/e.log",
    b"d/e", b"d/e/b.txt", b"build/a.txt", b"build/x/c.c", b"with space.txt", b"-dash", b":(top)x",
    b"caf\xe9.txt", "é/日本.txt".as_bytes(), b"q\"\t\n\\*.txt", b".hidden", b"module",
];
#[rustfmt::skip]
const CONTENTS: &[&[u8]] = &[
    b"", b"one\ntwo\n", b"one\r\ntwo\r\n", b"one\r\ntwo\nthree\r", b"no end", b"\0\x01\r\n\xff",
    b"$Id$\n", b"$Id: 12ab $\r\n", b"caf\xe9\n", b"\xef\xbb\xbfmark\r\n", b"space \n\n\n",
    b"-- a\n++ b\n\\ c\n", b"int f()\n{\n1;\n2;\n3;\n4;\n5;\n6;\n7;\n8;\n9;\n}\n",
];
const UTF_16: &[&[u8]] = &[b"\xff\xfea\0\n\0", b"\xff\xfeb\0\r\0\n\0", b"\xfe\xff\0c\0\n"];
const PATTERNS: &[&str] =
    &["*", "*", "*.txt", "*.txt", "*.c", "/a.txt", "d/**", "[ab].*", "\"with space.txt\""];
#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "text", "-text", "!text", "text=auto", "text=auto eol=crlf", "eol=crlf", "eol=lf", "crlf",
    "-crlf", "crlf=input", "binary", "ident", "diff", "-diff", "diff=cpp", "filter=unknown", "dos",
    "working-tree-encoding=ISO-8859-1", "merge=union conflict-marker-size=9", "-delta",
    "export-ignore export-subst", "whitespace=trailing-space", "encoding=UTF-8",
];
const ATTRIBUTE_LINES: &[&str] =
    &["[attr]dos text eol=crlf ident", "*.u16 text working-tree-encoding=UTF-16", "# A comment"];
const IGNORED: &[&str] =
    &["*.log", "!e.log", "build/", "/build/*", "!x/", "d", "e/", "**/c.c", "*.TXT", ".*", "\\-*"];
const SETTINGS: &[&str] = &[
    "core.autocrlf=false",
    "core.autocrlf=true",
    "core.autocrlf=input",
    "core.eol=crlf",
    "core.filemode=false",
    "core.symlinks=false",
    "index.version=4",
];

struct Case {
    scene: Scene,
    /// The state of a linear congruential generator.
    random: u64,
    /// What has been done, for the message of a failure.
    steps: Vec<String>,
}

impl Case {
    fn below(&mut self, count: usize) -> usize {
        self.random =
            self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.random >> 33) as usize % count
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn path(&mut self) -> &'static Path {
        Path::new(OsStr::from_bytes(self.pick(PATHS)))
    }

    /// git reads a file that is no older than its index again, so its result would depend on the
    /// clock. An index from the future rules that out.
    fn git(&mut self, command: &str) -> Option<Vec<u8>> {
        self.steps.push(format!("git {command}"));
        if let Ok(index) = File::open(self.scene.work.join(".git/index")) {
            index.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
        }
        mock::git(&self.scene.work, &command.split(' ').collect::<Vec<_>>(), b"")
    }

    /// Removes whatever is at `path` or in its way, and returns its place.
    fn clear(&mut self, path: &Path) -> PathBuf {
        self.steps.push(format!("clear {path:?}"));
        for part in Vec::from_iter(path.ancestors()).into_iter().rev().skip(1) {
            let _ = fs::remove_file(self.scene.work.join(part));
        }
        let place = self.scene.work.join(path);
        let _ = fs::remove_dir_all(&place);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        place
    }

    /// Each write gets a time of its own, by which git notices it.
    fn write(&mut self, path: &Path, content: &[u8]) {
        let place = self.clear(path);
        self.steps.push(format!("write {}", content.escape_ascii()));
        fs::write(&place, content).unwrap();
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(self.steps.len() as u64);
        File::open(place).unwrap().set_modified(time).unwrap();
    }

    fn create_file(&mut self) {
        let path = self.path();
        let content = self.pick(if path.ends_with("w.u16") { UTF_16 } else { CONTENTS });
        self.write(path, content);
    }

    fn write_rules(&mut self) {
        let (folder, is_ignore) = (self.pick(&["", "", "d/"]), self.below(3) == 0);
        let line = |case: &mut Self| match case.below(4) {
            _ if is_ignore => case.pick(IGNORED).to_owned(),
            0 => case.pick(ATTRIBUTE_LINES).to_owned(),
            _ => format!("{} {}", case.pick(PATTERNS), case.pick(ATTRIBUTES)),
        };
        let lines: Vec<_> = (0..self.below(5)).map(|_| line(self)).collect();
        let name = format!("{folder}.git{}", if is_ignore { "ignore" } else { "attributes" });
        let text = lines.join(self.pick(&["\n", "\r\n"]));
        self.write(name.as_ref(), text.as_bytes());
    }

    fn edit(&mut self) {
        let path = self.path();
        let place = self.scene.work.join(path);
        let is_file = place.canonicalize().is_ok_and(|real| real == place && real.is_file());
        match (self.below(12), is_file.then(|| fs::read(&place).unwrap())) {
            (0, _) => drop(self.clear(path)),
            (1, _) => symlink(self.pick(&["a.txt", "d", "../gone\r\n"]), self.clear(path)).unwrap(),
            (2, _) => fs::create_dir(self.clear(path)).unwrap(),
            (3 | 4, Some(_)) => {
                self.steps.push(format!("chmod {path:?}"));
                let mode = self.pick(&[0o755, 0o744, 0o655, 0o600]);
                fs::set_permissions(place, PermissionsExt::from_mode(mode)).unwrap();
            }
            (5 | 6, Some(content)) => {
                let to = self.path();
                self.clear(path);
                self.write(to, &content);
            }
            (7, Some(content)) => self.write(path, &content),
            (8..=10, Some(content)) => {
                let more = self.pick(CONTENTS);
                self.write(path, &[&content, more].concat());
            }
            _ => self.create_file(),
        }
    }

    fn point_submodule(&mut self) {
        fs::create_dir(self.clear("module".as_ref())).unwrap();
        let commit = self.pick(&["1", "2", "3"]).repeat(40);
        self.git(&format!("update-index --add --replace --cacheinfo 160000,{commit},module"));
    }

    /// Rules that are committed after the files leave those as they were, as in many a repository.
    fn make_clone(&mut self) {
        (0..14).for_each(|_| self.create_file());
        (0..6).for_each(|_| self.edit());
        if self.below(2) == 0 {
            self.git("add --all");
        }
        (0..3).for_each(|_| self.write_rules());
        self.git("add --all");
        if self.below(3) == 0 {
            self.point_submodule();
        }
        self.git("commit --allow-empty -m Second").unwrap();
        let (first, second) = (self.pick(SETTINGS), self.pick(SETTINGS));
        // By a file's `ctime`, git would notice a `chmod` only if the second had changed meanwhile.
        let usual = "-c core.trustctime=false -c core.autocrlf=false";
        self.git(&format!("clone {usual} -c {first} -c {second} . ../clone")).unwrap();
        self.scene.work = self.scene.work.canonicalize().unwrap().with_file_name("clone");
    }

    /// Returns whether there was a patch to compare.
    fn compare(&mut self) -> bool {
        self.make_clone();
        let had_submodule = self.scene.git("ls-files --stage module").starts_with("160000");
        let tools = self.scene.start();
        (0..self.below(3)).for_each(|_| self.write_rules());
        (0..self.below(16)).for_each(|_| self.edit());
        if had_submodule && self.below(2) == 0 {
            self.point_submodule();
        }
        for command in ["add --force e.log", "rm --cached b.txt", "add --all", "commit -am Mine"] {
            if self.below(4) == 0 {
                self.git(command);
            }
        }
        let ours = self.scene.propose(&tools);
        let added = self.git("add --all");
        // A clean clone of the result would have only the attributes that are in the index.
        fs::create_dir(self.scene.work.with_file_name("empty")).unwrap();
        let clean = "-C ../empty --git-dir=../clone/.git --work-tree=.";
        let diff = format!("{clean} diff --cached --binary --find-renames origin/main");
        let theirs = added.and(self.git(&diff));
        let steps = self.steps.join("\n");
        match (ours, theirs) {
            (Ok(ours), Some(theirs)) => {
                let show = |diff: &[u8]| diff.escape_ascii().to_string().replace("\\n", "\n");
                assert!(ours == theirs, "{steps}\nOurs:\n{}git's:\n{}", show(&ours), show(&theirs));
                return true;
            }
            (Err(refusal), None) if refusal.contains("git cannot add") => {}
            (Err(refusal), Some(theirs)) if theirs.is_empty() && refusal.contains("no changes") => {
            }
            (ours, theirs) => panic!("{steps}\n{:?}, but git: {}", ours.err(), theirs.is_some()),
        }
        false
    }
}

#[test]
fn the_patch_is_gits_own() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (first, seeds) = (number("FIRST_SEED", 0), number("SEEDS", 40));
    let compare = |seed: &u64| {
        println!("Seed {seed}");
        Case { scene: Scene::new(&[]), random: *seed, steps: Vec::new() }.compare()
    };
    let compared = (first..first + seeds).filter(compare).count() as u64;
    println!("{compared} of {seeds} gave a patch");
    assert!(compared > seeds / 2);
}
