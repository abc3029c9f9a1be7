use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;

use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};
use tar::EntryType::{self, Char, Directory, Fifo, Link, Regular, Symlink};
use walkdir::WalkDir;

use super::*;

const TAR: &str = "application/vnd.oci.image.layer.v1.tar";
const HERE: &str = if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" };

/// An entry's type, its path, and its content or what it links to.
type Item<'a> = (EntryType, &'a str, &'a str);

/// A layout, a root to unpack it into, and beside them a folder `outside` with one file.
struct Scene(tempfile::TempDir);

fn header(kind: EntryType, path: &str, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    // The library's own setters refuse `..`.
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_mode(if path.ends_with("suid") { 0o4750 } else { 0o600 });
    header.set_mtime(1234);
    header.set_size(size);
    header.set_cksum();
    header
}

fn archive(items: &[Item]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(kind, path, text) in items {
        let content = if kind == Regular { text } else { "" };
        let mut header = header(kind, path, content.len() as u64);
        if kind == Link || kind == Symlink {
            header.set_link_name_literal(text).unwrap();
            header.set_cksum();
        }
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

impl Scene {
    fn new() -> Self {
        let scene = Self(tempfile::tempdir().unwrap());
        for folder in ["layout/blobs/sha256", "root", "outside"] {
            fs::create_dir_all(scene.path(folder)).unwrap();
        }
        fs::write(scene.path("outside/file"), "kept").unwrap();
        scene
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file_of(&self, blob: &Value) -> PathBuf {
        self.path("layout/blobs/sha256").join(hex_of(blob["digest"].as_str().unwrap()).unwrap())
    }

    fn blob(&self, media_type: &str, bytes: &[u8]) -> Value {
        let digest = digest_of(bytes).unwrap();
        let blob = json!({"mediaType": media_type, "digest": digest, "size": bytes.len()});
        fs::write(self.file_of(&blob), bytes).unwrap();
        blob
    }

    fn document(&self, kind: &str, content: Value) -> Value {
        let media_type = format!("application/vnd.oci.image.{kind}.v1+json");
        self.blob(&media_type, content.to_string().as_bytes())
    }

    fn manifest(&self, architecture: &str, layers: &[Value]) -> Value {
        let platform = json!({"os": "linux", "architecture": architecture});
        let config = self.document("config", platform.clone());
        let content = json!({"schemaVersion": 2, "config": config, "layers": layers});
        let mut manifest = self.document("manifest", content);
        manifest["platform"] = platform;
        manifest
    }

    fn tag(&self, tagged: &[(&str, &Value)]) {
        let entries = tagged.iter().map(|&(tag, entry)| {
            let mut entry = entry.clone();
            entry["annotations"] = json!({"org.opencontainers.image.ref.name": tag});
            entry
        });
        let index = json!({"schemaVersion": 2, "manifests": Value::from_iter(entries)});
        fs::write(self.path("layout/index.json"), index.to_string()).unwrap();
    }

    fn reference(&self, suffix: &str) -> String {
        format!("oci:{}{suffix}", self.path("layout").display())
    }

    /// The files and links of the root, as `path=content` and `path->target`, or else the error.
    fn unpack(&self, manifest: &Value) -> String {
        self.tag(&[("only", manifest)]);
        let root = Root::at(&self.path("root")).unwrap();
        if let Err(error) = Image::pin(&self.reference("")).and_then(|image| image.unpack(&root)) {
            return format!("{error:#}");
        }
        let entries = WalkDir::new(root.folder()).sort_by_file_name().into_iter().flatten();
        let shown = entries.filter(|entry| !entry.file_type().is_dir()).map(|entry| {
            let name = entry.path().strip_prefix(root.folder()).unwrap().display();
            match fs::read_link(entry.path()) {
                Ok(target) => format!("{name}->{}", target.display()),
                Err(_) => format!("{name}={}", fs::read_to_string(entry.path()).unwrap()),
            }
        });
        shown.collect::<Vec<_>>().join(" ")
    }

    fn unpack_blobs(&self, layers: &[Value]) -> String {
        self.unpack(&self.manifest(HERE, layers))
    }

    fn unpack_layers(&self, layers: &[&[Item]]) -> String {
        self.unpack_blobs(&Vec::from_iter(
            layers.iter().map(|items| self.blob(TAR, &archive(items))),
        ))
    }
}

#[test]
fn a_whiteout_removes_only_what_earlier_layers_made() {
    let file = |path| (Regular, path, "1");
    let first = ["gone", "tree/a", "opaque/old", "opaque/deep/old", "both", "./stays"].map(file);
    let second = [
        "opaque/deep/new",
        "opaque/.wh..wh..opq",
        "opaque/later",
        ".wh.gone",
        "./.wh.tree",
        "both",
        ".wh.both",
        "absent/.wh.nothing",
    ];
    assert_eq!(
        Scene::new().unpack_layers(&[&first, &second.map(|path| (Regular, path, "2"))]),
        "both=2 opaque/deep/new=2 opaque/later=2 stays=1"
    );
}

#[test]
fn an_entry_takes_the_place_of_one_of_another_type_and_leaves_its_hard_links_alone() {
    let first = [(Regular, "a/x", "1"), (Regular, "b", "1"), (Link, "c", "b"), (Symlink, "d", "a")];
    let second =
        [(Regular, "a", "2"), (Regular, "b", "2"), (Directory, "d", ""), (Regular, "d/y", "2")];
    assert_eq!(Scene::new().unpack_layers(&[&first, &second]), "a=2 b=2 c=1 d/y=2");
}

#[test]
fn files_keep_their_age_and_lose_their_privileges_and_devices_are_left_out() {
    let scene = Scene::new();
    let items = [(Regular, "suid", ""), (Regular, "own", ""), (Char, "null", ""), (Fifo, "p", "")];
    assert_eq!(scene.unpack_layers(&[&items]), "own= suid=");
    let status =
        |name| scene.path(name).metadata().map(|s| (s.mode() & 0o7777, s.mtime())).unwrap();
    assert_eq!([status("root/suid"), status("root/own")], [(0o755, 1234), (0o644, 1234)]);
}

#[test]
fn no_layer_reaches_outside_its_root() {
    let attempts: [(&[Item], &str); 11] = [
        (&[(Regular, "../outside/file", "x")], "has `..`"),
        (&[(Regular, "OUTSIDE/file", "x")], "outside/file=x"),
        (&[(Symlink, "s", "OUTSIDE"), (Regular, "s/file", "x")], "outside/file=x"),
        (&[(Symlink, "s", "../outside"), (Regular, "s/new", "x")], "outside/new=x"),
        (&[(Symlink, "s", "../outside/file"), (Regular, "s", "x")], "s=x"),
        (&[(Link, "h", "../outside/file")], "has `..`"),
        (&[(Symlink, "s", "OUTSIDE"), (Link, "h", "s/file")], "No such file"),
        (&[(Symlink, "s", "../outside/file"), (Link, "h", "s")], "h->../outside/file"),
        (&[(Symlink, "s", "OUTSIDE"), (Regular, "s/.wh.file", "")], "s->"),
        (&[(Symlink, "s", "../outside"), (Regular, "s/.wh..wh..opq", "")], "s->"),
        (&[(Regular, ".wh...", "")], "whiteout of nothing"),
    ];
    for (items, expected) in attempts {
        let scene = Scene::new();
        let fill = |text: &str| text.replace("OUTSIDE", scene.path("outside").to_str().unwrap());
        let layer = |&(kind, path, text): &Item| {
            scene.blob(TAR, &archive(&[(kind, &fill(path), &fill(text))]))
        };
        let result = scene.unpack_blobs(&Vec::from_iter(items.iter().map(layer)));
        assert!(result.contains(expected), "{items:?}: {result}");
        let file = scene.path("outside/file");
        assert_eq!(fs::read_to_string(&file).unwrap(), "kept", "{items:?}");
        let others = fs::read_dir(scene.path("outside")).unwrap().count();
        assert_eq!((file.metadata().unwrap().nlink(), others), (1, 1), "{items:?}");
    }
}

#[test]
fn what_is_too_large_is_refused_before_it_is_written() {
    let refusal = |bytes: &[u8]| {
        let scene = Scene::new();
        let said = scene.unpack_blobs(&[scene.blob(TAR, bytes)]);
        assert_eq!(fs::read_dir(scene.path("root")).unwrap().count(), 0);
        said
    };
    assert!(refusal(header(Regular, "huge", MAX_BYTES + 1).as_bytes()).contains("more than 4 GiB"));
    let long_name = header(EntryType::GNULongName, "././@LongLink", 2 << 20);
    assert!(refusal(&[long_name.as_bytes(), &vec![b'a'; 2 << 20][..]].concat()).contains("1 MiB"));

    let scene = Scene::new();
    let mut announced = scene.blob(TAR, b"");
    announced["size"] = json!(MAX_BYTES + 1);
    assert!(scene.unpack_blobs(&[announced]).contains("larger than 4096 MiB"));
}

#[test]
fn layers_may_be_gzip_or_zstd_in_several_parts() {
    let gzip = |part: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(part).unwrap();
        encoder.finish().unwrap()
    };
    let zstd = |part: &[u8]| compress_to_vec(part, CompressionLevel::Fastest);
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab".to_vec();
    let [a, b] = ["a", "b"].map(|name| archive(&[(Regular, name, "text")]));
    let scene = Scene::new();
    let docker = "application/vnd.docker.image.rootfs.diff.tar.gzip";
    let frames = [skippable.clone(), zstd(&b[..514]), skippable, zstd(&b[514..])].concat();
    let layers = [
        scene.blob(docker, &[gzip(&a[..514]), gzip(&a[514..])].concat()),
        scene.blob(&format!("{TAR}+zstd"), &frames),
    ];
    assert_eq!(scene.unpack_blobs(&layers), "a=text b=text");
    let encrypted = scene.blob(&format!("{TAR}+gzip+encrypted"), b"");
    assert!(scene.unpack_blobs(&[encrypted]).contains("not tar, gzip or zstd"));
    assert!(scene.unpack_blobs(&[scene.blob(TAR, &a[..514])]).contains("cut short"));
}

#[test]
fn a_changed_layer_or_manifest_is_refused() {
    for changed in 0..2 {
        let scene = Scene::new();
        let layer = scene.blob(TAR, &archive(&[(Regular, "a", "good")]));
        let manifest = scene.manifest(HERE, std::slice::from_ref(&layer));
        let evil = archive(&[(Regular, "a", "evil")]);
        fs::write(scene.file_of([&layer, &manifest][changed]), evil).unwrap();
        assert!(scene.unpack(&manifest).contains("does not match the digest"));
        assert!(!scene.path("root/a").exists());
    }
    let astray = json!({"mediaType": TAR, "digest": "sha256:../../../outside/file", "size": 4});
    assert!(Scene::new().unpack_blobs(&[astray]).contains("not a SHA-256 digest"));
}

#[test]
fn the_variant_for_this_machine_is_chosen() {
    let scene = Scene::new();
    let variant = |on| scene.manifest(on, &[scene.blob(TAR, &archive(&[(Regular, "for", on)]))]);
    let index = |all: Value| scene.document("index", json!({"schemaVersion": 2, "manifests": all}));
    assert!(scene.unpack(&variant("s390x")).contains("it is for linux/s390x"));
    assert!(scene.unpack(&index(json!([variant("s390x")]))).contains("no variant"));
    let both = index(json!([variant("s390x"), variant(HERE)]));
    assert_eq!(scene.unpack(&both), format!("for={HERE}"));
}

#[test]
fn a_pinned_reference_names_a_digest_and_pins_to_itself() {
    let scene = Scene::new();
    let [one, two] = [HERE, "s390x"].map(|architecture| scene.manifest(architecture, &[]));
    scene.tag(&[("one", &one), ("two", &two)]);
    let pinned = pin_image(&scene.reference(":two")).unwrap();
    assert_eq!(pinned, scene.reference(&format!("@{}", two["digest"].as_str().unwrap())));
    let error = |reference: &str| format!("{:#}", pin_image(reference).unwrap_err());
    assert!(error(&scene.reference("")).contains(r#"several images; the tags are ["one", "two"]"#));
    assert!(error(&scene.reference(":three")).contains("no such image"));
    assert!(error("Not A Name").contains("expected a name such as"));

    scene.tag(&[("two", &one)]);
    assert_eq!(pin_image(&pinned).unwrap(), pinned);
    let remote = format!("127.0.0.1:1/tools@{}", one["digest"].as_str().unwrap());
    assert_eq!(pin_image(&remote).unwrap(), remote);
}
