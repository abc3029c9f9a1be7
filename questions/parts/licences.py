"""Finds the licences that a repository states at its top: in licence files, and in manifests."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

from parts.files import BAD_FILE, read_text, walk
from parts.folders import SAMPLE_FOLDERS, VENDORED_FOLDERS
from parts.licence_texts import LICENCE_TEXTS, licences_in
from parts.toml import parse_toml

LICENCE_FILE = re.compile(r"(?i)([\w.]+[-_])?((un)?licen[cs]es?|copying\d?)([-_.].*)?")
NOT_OUR_LICENCE = re.compile(r"(?i)third|3rd|\.(py|js|ts|go|rs|sh|rb|java|c|h|json|ya?ml|toml)$")
MANIFEST_TABLES = {
    "package.json": [""],
    "composer.json": [""],
    "Cargo.toml": ["package", "workspace.package"],
    "pyproject.toml": ["project", "tool.poetry"],
}
# Places where a licence may be named in words that are not understood here.
OTHER_STATEMENTS = re.compile(r"(?i)(readme|copyright|notice).*|pom\.xml|setup\..*|.*\.gemspec")
# A manifest can also name a file, or one of PyPI's classifiers.
LICENCE_ELSEWHERE = re.compile(r"License ::|license\W*file")


def spdx_name(name: str) -> str:
    """A licence's text does not say whether later versions apply, so that is left out."""
    return re.sub(r"(-only|-or-later|\+)$", "", name.lower())


def stated_in_manifest(repo: Path, path: Path) -> Iterator[str]:
    text = read_text(repo, path)
    manifest = json.loads(text) if path.suffix == ".json" else parse_toml(text)
    for place in MANIFEST_TABLES[path.name]:
        table = manifest
        for key in filter(None, place.split(".")):
            table = table.get(key, {})
        stated = table.get("license", table.get("licenses", []))
        for one in stated if isinstance(stated, list) else [stated]:
            expression = one if isinstance(one, str) else one.get("type", one.get("text"))
            if expression and expression != "UNLICENSED":
                yield expression


def names_in_expression(expression: str) -> set[str]:
    """The licences of an SPDX expression such as `MIT OR Apache-2.0`, or none if it is prose."""
    known = {name.lower() for name in LICENCE_TEXTS}
    terms = re.split(r" or | and |/", re.sub(r"[()]| with \S+", "", expression.lower()))
    names = {spdx_name(term.strip()) for term in terms}
    identifier = re.compile(r"(?!a?l?gpl|apache|bsd)[a-z-]+-\d\.\d")
    return names if all(name in known or identifier.fullmatch(name) for name in names) else set()


def is_licence_file(path: Path) -> bool:
    return bool(LICENCE_FILE.fullmatch(path.name)) and not NOT_OUR_LICENCE.search(path.name)


def licence_files(repo: Path) -> list[Path]:
    """LICENSES/ is the REUSE convention. Beside a licence file, it holds those of other people."""
    named = sorted(filter(is_licence_file, repo.iterdir()))
    files = [path for path in named if not path.is_dir()]
    return files or [path for folder in named for path in walk(folder)]


def may_state_a_licence(repo: Path, path: Path) -> bool:
    """Whether a file that gave no identifier could still be about a licence."""
    try:
        if path.name in MANIFEST_TABLES:
            is_indirect = LICENCE_ELSEWHERE.search(read_text(repo, path))
            return bool(is_indirect or list(stated_in_manifest(repo, path)))
        if path.parent == repo and OTHER_STATEMENTS.fullmatch(path.name):
            return bool(re.search(r"(?i)licen[cs]e", read_text(repo, path)))
    except BAD_FILE:
        return True
    return is_licence_file(path)


def find_licences(repo: Path) -> tuple[set[str], bool]:
    """SPDX identifiers in lower case, and whether it is certain that there are no others."""
    names: set[str] = set()
    is_complete = True
    for path in licence_files(repo):
        try:
            found, is_whole = licences_in(read_text(repo, path))
        except BAD_FILE:
            found, is_whole = set(), False
        # A licence with further terms is not that licence.
        names |= {name.lower() for name in found if is_whole or len(found) > 1}
        is_complete &= is_whole
    if "lgpl-3.0" in names:
        names.discard("gpl-3.0")  # The LGPL 3 is a supplement to the GPL 3, and ships with it.
    for path in (repo / name for name in MANIFEST_TABLES if (repo / name).exists()):
        try:
            for expression in stated_in_manifest(repo, path):
                found = names_in_expression(expression)
                names |= found
                # Prose such as "BSD License" may describe the licence file. "A or B" adds to it.
                is_complete &= bool(found) or not re.search(
                    r"(?i) (or|and) (?!.*later)", expression
                )
        except BAD_FILE:
            is_complete = False
    if is_complete and not names:
        paths = walk(repo, skip=VENDORED_FOLDERS | SAMPLE_FOLDERS)
        is_complete = not any(may_state_a_licence(repo, path) for path in paths)
    return names, is_complete
