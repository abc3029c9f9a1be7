"""Does a manifest or lock file name `package` at a version below `below`?

A lock file gives the version, of indirect dependencies too. Without one, a range answers `yes` if
all of it is below, `no` if none of it is, and otherwise `unknown`.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from parts.cargo import CARGO
from parts.files import BAD_FILE, read_text, walk
from parts.findings import Doubt, Ecosystem, Finding
from parts.folders import SAMPLE_FOLDERS, VENDORED_FOLDERS
from parts.gomod import GO
from parts.maven import MAVEN
from parts.npm import NPM
from parts.pypi import PYPI
from parts.query import NO, UNKNOWN, any_of, run

# Manifests that nothing here parses. One that mentions the package rules out `no`.
OTHER_MANIFESTS = re.compile(
    r"""Gemfile(\.lock)? | .*\.gemspec | composer\.(json|lock) | .*\.gradle(\.kts)? | build\.sbt
    | .*\.versions\.toml | gradle\.lockfile | ivy\.xml | (deps|project)\.(edn|clj)
    | .*\.(cs|fs|vb)proj | packages\.(config|lock\.json) | Directory\.Packages\.props
    | bun\.lockb? | deno\.(jsonc?|lock) | bower\.json | package\.(json5|yaml)
    | environment\.ya?ml | conda-lock\.yml | pixi\.(toml|lock) | Gopkg\.(toml|lock) | glide\.lock
    | mix\.(exs|lock) | pubspec\.(yaml|lock) | Package\.(swift|resolved) | Podfile(\.lock)?
    | conanfile\.(txt|py) | vcpkg\.json | MODULE\.bazel | .*\.cabal""",
    re.VERBOSE,
)


def may_mention(repo: Path, path: Path, package: str) -> bool:
    try:
        words = set(re.findall(r"[a-z\d]+", read_text(repo, path).lower()))
    except BAD_FILE:
        return True
    return words.issuperset(re.findall(r"[a-z\d]+", package))


def findings_in(
    repo: Path, paths: list[Path], ecosystem: Ecosystem, package: str
) -> Iterator[tuple[Path, Finding]]:
    for pattern, reader in ecosystem.readers.items():
        is_for_reader = re.compile(rf"/({pattern})\Z").search
        for path in (path for path in paths if is_for_reader(str(path))):
            try:
                yield from ((path.parent, finding) for finding in reader(repo, path, package))
            except BAD_FILE as error:
                print(f"{path}: {error!r}", file=sys.stderr)
                if not is_sample(repo, path) or may_mention(repo, path, package):
                    yield path.parent, Doubt(f"{path} cannot be read")


def is_sample(repo: Path, path: Path) -> bool:
    return not SAMPLE_FOLDERS.isdisjoint(path.parts[len(repo.parts) :])


def answers_of(repo: Path, paths: list[Path], package: str, below: str) -> Iterator[str]:
    for ecosystem in NPM, PYPI, CARGO, GO, MAVEN:
        yield ecosystem.answer(list(findings_in(repo, paths, ecosystem, package)), below)
    for path in paths:
        if OTHER_MANIFESTS.fullmatch(path.name) and may_mention(repo, path, package):
            yield UNKNOWN


def answer(repo: Path, package: str, below: str) -> str:
    package = package.lower()
    own: list[Path] = []
    samples: list[Path] = []
    for path in walk(repo, skip=VENDORED_FOLDERS):
        (samples if is_sample(repo, path) else own).append(path)
    result = any_of(answers_of(repo, own, package, below))
    if result == NO and any_of(answers_of(repo, samples, package, below)) != NO:
        return UNKNOWN
    return result


if __name__ == "__main__":
    run(answer)
