"""A Maven `pom.xml`, with the parents that the repository holds and their properties."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from parts.files import BAD_FILE, Unreadable, read_text, walk


def child_text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


@cache
def parse_pom(repo: Path, path: Path) -> Element:
    try:
        project = ElementTree.fromstring(read_text(repo, path).lstrip())
    except ElementTree.ParseError as error:
        raise Unreadable(f"{path}: {error}") from error
    for element in project.iter():
        element.tag = element.tag.rpartition("}")[2]
    return project


def pom_field(project: Element, name: str) -> str:
    return child_text(project, name) or child_text(project, f"parent/{name}")


@cache
def poms_by_name(repo: Path) -> dict[tuple[str, str], list[Element]]:
    poms: dict[tuple[str, str], list[Element]] = {}
    for path in walk(repo):
        if path.name == "pom.xml":
            try:
                project = parse_pom(repo, path)
            except BAD_FILE:
                continue  # Whatever needs this file finds it missing, and so stays unknown.
            name = pom_field(project, "groupId"), child_text(project, "artifactId")
            poms.setdefault(name, []).append(project)
    return poms


class Pom:
    def __init__(self, repo: Path, project: Element) -> None:
        self.repo = repo
        # The project, its parent, and so on for as long as the repository has them.
        self.lineage = [project]
        while (reference := self.lineage[-1].find("parent")) is not None:
            parent = self.find(reference)
            if parent is None or parent in self.lineage:
                break
            self.lineage.append(parent)

    def find(self, reference: Element) -> Element | None:
        """The repository's one project with the coordinates that `reference` gives."""
        group, artifact = self.name_of(reference)
        version = child_text(reference, "version")
        found = [
            project
            for project in poms_by_name(self.repo).get((group, artifact), [])
            if (own := pom_field(project, "version")) == version or "${" in own + version
        ]
        return found[0] if len(found) == 1 else None

    def name_of(self, reference: Element) -> tuple[str, str]:
        group, artifact = (child_text(reference, name) for name in ("groupId", "artifactId"))
        return self.expand(group), self.expand(artifact)

    def select(self, path: str) -> list[Element]:
        """The elements at `path`, the project's own first and then those that it inherits."""
        return [element for project in self.lineage for element in project.findall(path)]

    def value_of(self, name: str) -> str | None:
        """A property, unless it is unset or a profile gives it another value."""
        prefix, _, field = name.partition(".")
        if prefix in ("project", "pom") and re.fullmatch(r"(parent\.)?(version|\w+Id)", field):
            return pom_field(self.lineage[0], field.replace(".", "/"))
        usual, by_profile = (
            [(element.text or "").strip() for element in self.select(path) if element.tag == name]
            for path in ("properties/*", "profiles/profile/properties/*")
        )
        return usual[0] if usual and set(by_profile) <= {usual[0]} else None

    def expand(self, text: str) -> str:
        """Fills in each `${name}` that has a value. The bounds end a property that holds itself."""
        for _ in range(10):
            if "${" in text and len(text) < 1000:
                text = re.sub(r"\$\{([^}]*)\}", lambda use: self.value_of(use[1]) or use[0], text)
        return text
