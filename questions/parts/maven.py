"""Java: the dependencies of a Maven project. A package is `group/artifact`, or just `artifact`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from parts.findings import Declared, Ecosystem, Finding
from parts.maven_version import maven_range, maven_version
from parts.pom import Pom, child_text, parse_pom

MANAGED = "dependencyManagement/dependencies/dependency"
IN_PROFILE = "profiles/profile/"


def managed_versions(pom: Pom, depth: int = 0) -> dict[tuple[str, str], str]:
    """What `dependencyManagement` sets. The project wins over its parents, and both over imports."""
    versions: dict[tuple[str, str], str] = {}
    for entry in pom.select(MANAGED):
        versions.setdefault(pom.name_of(entry), pom.expand(child_text(entry, "version")))
    is_hidden = False
    for entry in pom.select(MANAGED):
        if child_text(entry, "scope") == "import":
            imported = pom.find(entry)
            if imported is None or depth > 4:
                # The first import wins, and this one could set any version.
                is_hidden = True
                continue
            for name, version in managed_versions(Pom(pom.repo, imported), depth + 1).items():
                versions.setdefault(name, "" if is_hidden else version)
    return versions


def read_pom(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    pom = Pom(repo, parse_pom(repo, path))
    group, _, artifact = package.replace(":", "/").rpartition("/")

    def declare(name: tuple[str, str], version: str, is_certain: bool) -> Iterator[Finding]:
        # A property without a value could stand for any part of a name.
        its_group, its_artifact = (re.sub(r"\$\{.*?\}", "*", part).lower() for part in name)
        if fnmatchcase(artifact, its_artifact) and (not group or fnmatchcase(group, its_group)):
            is_named = "*" not in its_artifact + (group and its_group)
            yield Declared(version, if_needed=not (is_certain and is_named))

    managed = managed_versions(pom)
    seen = set()
    used = [
        *pom.select("dependencies/dependency"),
        *pom.select(f"{IN_PROFILE}dependencies/dependency"),
        *pom.select(f"{MANAGED}[scope='import']"),
        *pom.select("parent"),
    ]
    inherited = set(pom.select("dependencies/dependency")) - set(pom.lineage[0].iter())
    for entry in used:
        name = pom.name_of(entry)
        is_overridden = entry in inherited and name in seen
        seen.add(name)
        if not is_overridden and pom.find(entry) is None:
            version = pom.expand(child_text(entry, "version")) or managed.get(name, "")
            yield from declare(name, version, is_certain=True)

    # A managed version also applies to what the dependencies bring in, which no file records.
    # Those of a parent are judged with the modules that inherit them.
    if not pom.lineage[0].findall("modules/module"):
        for name in managed.keys() - seen:
            yield from declare(name, managed[name], is_certain=False)
    for entry in pom.select(IN_PROFILE + MANAGED):
        version = pom.expand(child_text(entry, "version"))
        yield from declare(pom.name_of(entry), version, is_certain=False)
    # Plugins and their own dependencies may or may not run.
    for entry in pom.select("build//*[artifactId]") + pom.select(
        f"{IN_PROFILE}build//*[artifactId]"
    ):
        its_group, its_artifact = pom.name_of(entry)
        name = its_group or "org.apache.maven.plugins", its_artifact
        if entry.tag != "exclusion":
            yield from declare(name, pom.expand(child_text(entry, "version")), is_certain=False)


MAVEN = Ecosystem({r"pom\.xml": read_pom}, maven_version, maven_range)
