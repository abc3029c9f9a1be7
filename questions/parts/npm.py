"""JavaScript: `package.json`, and the lock files of npm, pnpm and Yarn."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from parts.files import Unreadable, read_text
from parts.findings import Declared, Ecosystem, Finding, Locked
from parts.semver import npm_range, semver


def npm_split(descriptor: str) -> tuple[str, str]:
    """`@scope/name@^1` is the name `@scope/name` and the range `^1`."""
    name, _, rest = descriptor[1:].partition("@")
    return descriptor[:1] + name, rest


def npm_unalias(name: str, wanted: str) -> tuple[str, str]:
    """`"old": "npm:lodash@^3"` installs lodash. Yarn also writes a plain range as `npm:^3`."""
    if wanted.startswith("npm:"):
        wanted = wanted.removeprefix("npm:")
        if "@" in wanted or re.match(r"(?!v\d|x\b)[A-Za-z]", wanted):
            name, wanted = npm_split(wanted)
    return name.lower(), wanted


def read_package_json(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    manifest = json.loads(read_text(repo, path))
    for table in "dependencies", "devDependencies", "optionalDependencies", "peerDependencies":
        for alias, written in (manifest.get(table) or {}).items():
            name, wanted = npm_unalias(alias, written)
            if name == package and not wanted.startswith(("workspace:", "link:")):
                # npm and pnpm list a workspace's folders. Yarn lists the ranges that it resolved.
                above = [folder for folder in path.parents if folder.is_relative_to(repo)]
                has_yarn = any((folder / "yarn.lock").exists() for folder in above)
                project = (name, wanted) if has_yarn else path.parent
                yield Declared(wanted, project, if_needed=table == "peerDependencies")


def read_package_lock(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    lock = json.loads(read_text(repo, path))
    if "packages" not in lock:
        yield from read_package_tree(lock, package)
        return
    installed = {place for place in lock["packages"] if "node_modules" in place.split("/")}
    members = {path.parent / place for place in lock["packages"].keys() - installed}
    for place in installed:
        entry = lock["packages"][place]
        if entry.get("name", place.rpartition("node_modules/")[2]).lower() == package:
            yield Locked(None if entry.get("link") else entry.get("version", ""), members)


def read_package_tree(parent: dict[str, Any], package: str) -> Iterator[Finding]:
    """Version 1 of npm's lock file nests as `node_modules` does."""
    for alias, entry in parent.get("dependencies", {}).items():
        name, version = npm_unalias(alias, entry.get("version", ""))
        if name == package:
            yield Locked(version)
        yield from read_package_tree(entry, package)


def lock_entries(text: str, indent: str = "") -> Iterator[tuple[str, str]]:
    """The keys at one indentation of a lock file that is laid out as YAML, each with its body."""
    if re.search(r"^(<{7}|>{7})", text, re.MULTILINE):
        raise Unreadable("the lock file has a merge conflict")
    entry = rf"^{indent}(?:\? )?([^\s#:].*?)(?::(?: \{{\}})?|\n{indent}:(.*)) *$"
    for found in re.finditer(rf"{entry}((?:\n{indent} .*|\n(?=\n))*)", text, re.MULTILINE):
        yield found[1].strip("'\""), found[3]


def lock_field(body: str, indent: str, name: str) -> str:
    found = re.search(rf"^{indent}\"?{name}\"?:? +(.*)", body, re.MULTILINE)
    return found[1].strip("'\" ") if found else ""


def read_pnpm_lock(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    text = read_text(repo, path)
    if not re.search(r"^(lockfile|shrinkwrap)Version:", text, re.MULTILINE):
        raise Unreadable(f"{path} is no lock file of pnpm")

    def section(name: str) -> list[tuple[str, str]]:
        bodies = [body for key, body in lock_entries(text) if key == name]
        return [entry for body in bodies for entry in lock_entries(body, "  ")]

    members = {path.parent / folder for folder, _ in section("importers")}
    for key, body in section("packages"):
        # `/name/1.0.0_peer` up to version 5, `/name@1.0.0(peer)` in 6, and `name@1.0.0` in 9.
        # What comes from outside the registry has its name or version in the body.
        found = re.match(r"/?((?:@[^/]+/)?[^/@]+)[/@]([^_(]*)", key)
        name, version = found.groups() if found else ("", "")
        if (lock_field(body, "    ", "name") or name).lower() == package:
            yield Locked(lock_field(body, "    ", "version") or version, members)


def read_yarn_lock(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    text = read_text(repo, path)
    entries = list(lock_entries(text))
    if not entries and re.search(r"^[^\s#]", text, re.MULTILINE):
        raise Unreadable(f"{path} is no lock file of Yarn")
    for key, body in entries:
        asked = [npm_unalias(*npm_split(one.strip('" '))) for one in key.split(",")]
        # Only Yarn 2 and later record a resolution.
        name, source = npm_split(lock_field(body, "  ", "resolution"))
        if package in ([name.lower()] if name else [name for name, _ in asked]):
            is_own = source.startswith(("workspace:", "link:"))
            yield Locked(None if is_own else lock_field(body, "  ", "version"), asked)


NPM = Ecosystem(
    {
        r"package\.json": read_package_json,
        r"package-lock\.json|npm-shrinkwrap\.json": read_package_lock,
        r"pnpm-lock\.yaml|shrinkwrap\.yaml": read_pnpm_lock,
        r"yarn\.lock": read_yarn_lock,
    },
    semver,
    npm_range,
)
