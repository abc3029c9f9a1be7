"""Rust: `Cargo.toml` and `Cargo.lock`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from parts.files import Unreadable, read_text
from parts.findings import Declared, Doubt, Ecosystem, Finding, Locked
from parts.semver import cargo_range, semver
from parts.toml import parse_toml


def crate_name(name: str) -> str:
    return name.lower().replace("_", "-")


def cargo_workspace(repo: Path, path: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    named = manifest.get("package", {}).get("workspace")
    for folder in [path.parent / named] if named else path.parents:
        if folder.is_relative_to(repo) and (folder / "Cargo.toml").exists():
            root = parse_toml(read_text(repo, folder / "Cargo.toml"))
            if "workspace" in root:
                return dict(root["workspace"])
    raise Unreadable(f"the workspace of {path} is not in the repository")


def read_cargo_toml(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    manifest = parse_toml(read_text(repo, path))
    entries = [
        entry
        for target in [manifest, *manifest.get("target", {}).values()]
        for key, table in target.items()
        if key.endswith("dependencies")
        for entry in table.items()
    ]
    inherited = None
    for alias, entry in entries:
        if isinstance(entry, dict) and entry.get("workspace"):
            inherited = inherited or cargo_workspace(repo, path, manifest)["dependencies"]
            entry = inherited[alias]
        entry = {"version": entry} if isinstance(entry, str) else entry
        if crate_name(entry.get("package", alias)) == crate_name(package) and "path" not in entry:
            yield Declared(entry.get("version", "*"), manifest.get("package", {}).get("name"))
    for alias, entry in (
        item for table in manifest.get("patch", {}).values() for item in table.items()
    ):
        # The lock file shows such a copy as it shows the workspace's own crates.
        if "path" in entry and crate_name(entry.get("package", alias)) == crate_name(package):
            yield Doubt(f"{path} replaces the crate with a copy")


def read_cargo_lock(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    crates = parse_toml(read_text(repo, path)).get("package", [])
    members = {crate["name"] for crate in crates if "source" not in crate}
    for crate in crates:
        if crate_name(crate["name"]) == crate_name(package) and "source" in crate:
            yield Locked(crate["version"], members)


CARGO = Ecosystem(
    {r"Cargo\.toml": read_cargo_toml, r"Cargo\.lock": read_cargo_lock}, semver, cargo_range
)
