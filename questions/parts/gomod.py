"""Go: `go.mod`, with `go.work` and `go.sum`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from parts.files import Unreadable, read_text
from parts.findings import Declared, Doubt, Ecosystem, Finding, Locked
from parts.semver import npm_range, semver


def go_directives(text: str, verb: str) -> list[list[str]]:
    """The words of each directive with this verb, whether it stands alone or in a block."""
    found, block = [], []
    for line in text.split("\n"):
        words = re.findall(r"=>|[()]|[^\s()\"`]+", line.partition("//")[0])
        if words[-1:] == ["("]:
            block = words[:1]
        elif words[-1:] == [")"]:
            block = []
        elif words and (block + words)[0] == verb:
            found.append((block + words)[1:])
    return found


def is_go_module(module: str, package: str) -> bool:
    """A package named without a major version, such as `/v2`, stands for all of them."""
    return package in (module.lower(), re.sub(r"[/.]v\d+$", "", module.lower()))


def go_work_replacements(repo: Path, module: Path) -> list[list[str]]:
    for folder in [module, *module.parents]:
        if folder.is_relative_to(repo) and (folder / "go.work").exists():
            text = read_text(repo, folder / "go.work")
            used = [os.path.normpath(folder / words[0]) for words in go_directives(text, "use")]
            return go_directives(text, "replace") if str(module) in used else []
    return []


def go_replacement(replacements: list[list[str]], module: str, version: str) -> list[str]:
    """A replacement of one version wins over a replacement of all."""
    for left in [module, version, "=>"], [module, "=>"]:
        for words in replacements:
            if words[: len(left)] == left:
                return words[len(left) :]
    return []


def read_go_mod(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    text = read_text(repo, path)
    if not go_directives(text, "module") and re.search(r"^\s*[^\s/]", text, re.MULTILINE):
        raise Unreadable(f"{path} names no module")
    required, excluded = go_directives(text, "require"), go_directives(text, "exclude")
    replacements = [go_work_replacements(repo, path.parent), go_directives(text, "replace")]
    for module, version in required:
        targets = (go_replacement(table, module, version) for table in replacements)
        target = next(filter(None, targets), [module, version])
        if is_go_module(target[0], package) and target not in excluded:
            yield Locked(target[1])
        elif is_go_module(module, package):
            yield Doubt(f"{path} excludes the version, or replaces it with a fork or a folder")

    # Before Go 1.17, go.mod left out most indirect dependencies. go.sum has them, and stale ones.
    language = re.search(r"^go\s+1\.(\d+)", text, re.MULTILINE)
    is_complete = language and int(language[1]) >= 17
    sums = path.with_name("go.sum")
    if not is_complete and sums.exists():
        listed = {module for module, _ in required}
        for module, version in re.findall(
            r"^(\S+) ([^\s/]+) ", read_text(repo, sums), re.MULTILINE
        ):
            if is_go_module(module, package) and module not in listed:
                yield Declared(version, if_needed=True)


GO = Ecosystem({r"go\.mod": read_go_mod}, semver, npm_range)
