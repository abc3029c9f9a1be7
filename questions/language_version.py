"""How does the oldest version of `language` that the repository accepts compare with `version`?

The answer is `older`, `same` or `newer`, to as many places as `version` has: 3.9.2 is the same as
3.9. It is `mixed` if the repository's projects differ in that, and `unstated` if none says.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from parts.files import BAD_FILE, Unreadable, read_text, walk
from parts.folders import SAMPLE_FOLDERS, VENDORED_FOLDERS
from parts.pep440 import python_range
from parts.pom import Pom, child_text, parse_pom
from parts.query import UNKNOWN, run
from parts.semver import npm_range
from parts.toml import parse_toml

Numbers = tuple[int, ...]
# Gives each version or range that a file states.
Statements = Callable[[Path, Path], Iterator[str]]


def keys(*places: str) -> Statements:
    """Reads dotted keys of a TOML or JSON file."""

    def read(repo: Path, path: Path) -> Iterator[str]:
        text = read_text(repo, path)
        document = json.loads(text) if path.suffix == ".json" else parse_toml(text)
        for place in places:
            value = document
            for key in place.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            if isinstance(value, str):
                yield value

    return read


def lines(pattern: str) -> Statements:
    return lambda repo, path: iter(re.findall(pattern, read_text(repo, path), re.MULTILINE))


def maven_release(repo: Path, path: Path) -> Iterator[str]:
    pom = Pom(repo, parse_pom(repo, path))
    plugins = pom.select("build//plugin[artifactId='maven-compiler-plugin']")
    for setting in "release", "target", "source":
        stated = [child_text(plugin, f"configuration/{setting}") for plugin in plugins]
        if pom.select(f"properties/maven.compiler.{setting}"):
            stated.append(f"${{maven.compiler.{setting}}}")
        if any(stated):
            yield pom.expand(next(filter(None, stated)))
            return
    if pom.select("properties/java.version"):  # Spring Boot's parent reads this one.
        yield pom.expand("${java.version}")
    elif pom.lineage[-1].find("parent") is not None:
        raise Unreadable(f"a parent of {path} is not in the repository")


FIRST_WORDS = lines(r"^([^\s#]+)")
GRADLE = lines(
    r"^(?:(?!//).)*?\b(?:(?:source|target)Compatibility|JavaLanguageVersion\.of|jvmToolchain)"
    r"[\s=('\"]*(?:JavaVersion\.VERSION_)?([\w.]+)"
)
REQUIREMENTS: dict[str, dict[str, Statements]] = {
    "python": {
        "pyproject.toml": keys("project.requires-python", "tool.poetry.dependencies.python"),
        "setup.cfg": lines(r"^python[_-]requires\s*=\s*([^#\n]+)"),
        "setup.py": lines(r"^[^#\n]*\bpython_requires['\"]?\s*[=:]\s*['\"]?([^'\"\n]+)"),
    },
    "node": {"package.json": keys("engines.node")},
    "go": {"go.mod": lines(r"^go\s+(\S+)")},
    "rust": {"Cargo.toml": keys("package.rust-version", "workspace.package.rust-version")},
    "java": {"pom.xml": maven_release, "build.gradle": GRADLE, "build.gradle.kts": GRADLE},
}
# The version that developers use. It counts only if no manifest states a requirement.
PINS: dict[str, dict[str, Statements]] = {
    "python": {
        ".python-version": FIRST_WORDS,
        "Pipfile": keys("requires.python_version"),
        "runtime.txt": lines(r"^python-(\S+)"),
        ".tool-versions": lines(r"^python\s+(\S+)"),
    },
    "node": {
        ".nvmrc": FIRST_WORDS,
        ".node-version": FIRST_WORDS,
        "package.json": keys("volta.node"),
        ".tool-versions": lines(r"^node(?:js)?\s+(\S+)"),
    },
    "go": {".go-version": FIRST_WORDS, ".tool-versions": lines(r"^go(?:lang)?\s+(\S+)")},
    "rust": {
        "rust-toolchain.toml": keys("toolchain.channel"),
        "rust-toolchain": lines(r"^(?:channel\s*=\s*['\"])?([\w.-]+)['\"]?\s*$"),
        ".tool-versions": lines(r"^rust\s+(\S+)"),
    },
    "java": {".java-version": FIRST_WORDS, ".tool-versions": lines(r"^java\s+(?:[a-z]+-)*(\S+)")},
}


def release_numbers(language: str, text: str) -> Numbers:
    found = re.match(r"v?(\d+(?:[._]\d+)*)(?![\d.])", text)
    if not found:
        raise ValueError(f"{text!r} is no version")
    numbers = tuple(map(int, re.split(r"[._]", found[1])))
    return numbers[1:] if language == "java" and numbers[0] == 1 else numbers  # 1.8 is Java 8.


def oldest_accepted(language: str, stated: str) -> Numbers:
    if language not in ("python", "node"):
        return release_numbers(language, stated)
    lows = [span.low for span in (python_range if language == "python" else npm_range)(stated)]
    if None in lows:
        raise ValueError(f"{stated!r} has no lower bound")
    return tuple(min(lows)[1 if language == "python" else 0])


def compare(needed: Numbers, asked: Numbers) -> str:
    needed = (needed + (0,) * len(asked))[: len(asked)]
    return "older" if needed < asked else "same" if needed == asked else "newer"


def answer(repo: Path, language: str, version: str) -> str:
    asked = release_numbers(language, version)
    paths = list(walk(repo, skip=VENDORED_FOLDERS | SAMPLE_FOLDERS))
    results = set()
    for readers in REQUIREMENTS[language], PINS[language]:
        for path in (path for path in paths if path.name in readers):
            try:
                for stated in readers[path.name](repo, path):
                    if stated != "*":
                        results.add(compare(oldest_accepted(language, stated), asked))
            except BAD_FILE:
                results.add(UNKNOWN)
        if len(results - {UNKNOWN}) > 1:
            return "mixed"
        if results:
            return UNKNOWN if UNKNOWN in results else results.pop()
    return "unstated"


if __name__ == "__main__":
    run(answer)
