"""Finds the licences that a repository states at its top: in licence files, and in manifests."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

from parts.files import BAD_FILE, read_text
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


def find_licences(repo: Path) -> tuple[set[str], bool]:
    """SPDX identifiers in lower case, and whether it is certain that there are no others."""
    names: set[str] = set()
    is_complete, is_mentioned = True, False
    top = sorted(repo.iterdir())
    named = [path for path in top if LICENCE_FILE.fullmatch(path.name)]
    # LICENSES/ is the REUSE convention. Beside a licence file, it holds those of other people.
    files = [path for path in named if not path.is_dir()]
    files = files or [path for folder in named for path in sorted(folder.iterdir())]
    for path in top + [path for path in files if path not in top]:
        try:
            if path in files and not NOT_OUR_LICENCE.search(path.name):
                found, is_whole = licences_in(read_text(repo, path))
                # A licence with further terms is not that licence.
                names |= {name.lower() for name in found if is_whole or len(found) > 1}
                is_complete &= is_whole
            elif path.name in MANIFEST_TABLES:
                for expression in stated_in_manifest(repo, path):
                    found = names_in_expression(expression)
                    names |= found
                    is_mentioned |= not found
            elif OTHER_STATEMENTS.fullmatch(path.name) and path.is_file():
                is_mentioned |= bool(re.search(r"(?i)licen[cs]e", read_text(repo, path)))
        except BAD_FILE:
            is_complete = False
    if "lgpl-3.0" in names:
        names.discard("gpl-3.0")  # The LGPL 3 is a supplement to the GPL 3, and ships with it.
    return names, is_complete and (bool(names) or not is_mentioned)
