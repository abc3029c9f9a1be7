"""Lays out a registry for each language as plain files."""

import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

SITE = "registry.example.test"


def publish(root: Path, tools: Path) -> None:
    put(root / "hello", "hello")
    for wheel in (tools / "wheels").iterdir():
        project = wheel.name.split("-")[0].lower().replace("_", "-")
        put(root / "pypi" / project / wheel.name, wheel.read_bytes())
    (root / "maven").symlink_to(tools / "debian/usr/share/maven-repo")
    publish_npm(root / "npm")
    publish_go(root / "go")
    publish_crate(root / "cargo")


def publish_npm(root: Path) -> None:
    about = {"name": "greeting", "version": "1.0.0"}
    files = {"package.json": json.dumps(about), "index.js": "module.exports = 'hello'"}
    archive = tarball("package", files)
    put(root / "greeting.tgz", archive)
    dist = {
        "tarball": f"https://{SITE}/npm/greeting.tgz",
        "shasum": hashlib.sha1(archive).hexdigest(),
    }
    versions = {"1.0.0": {**about, "dist": dist}}
    index = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    put(root / "greeting", json.dumps(index))


def publish_go(root: Path) -> None:
    module = "example.test/greeting"
    folder = root / module / "@v"
    put(folder / "v1.0.0.info", '{"Version": "v1.0.0"}')
    put(folder / "v1.0.0.mod", f"module {module}\n")
    with zipfile.ZipFile(folder / "v1.0.0.zip", "w") as archive:
        archive.writestr(f"{module}@v1.0.0/go.mod", f"module {module}\n")
        archive.writestr(f"{module}@v1.0.0/text.go", 'package greeting\nconst Text = "hello"\n')


def publish_crate(root: Path) -> None:
    files = {
        "Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": 'pub const TEXT: &str = "hello";\n',
    }
    archive = tarball("greeting-1.0.0", files)
    put(root / "crates/greeting/1.0.0/download", archive)
    put(root / "config.json", json.dumps({"dl": f"https://{SITE}/cargo/crates"}))
    checksum = hashlib.sha256(archive).hexdigest()
    entry = {"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    put(root / "gr/ee/greeting", json.dumps(entry))


def tarball(top: str, files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def put(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
