"""What manifests and lock files say about one package, and the answer that follows from it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Union

from parts.query import NO, UNKNOWN, YES, any_of
from parts.spans import Span, Version


class Locked(NamedTuple):
    """A lock file installs this version, or with `None` the repository's own copy of the package.

    It serves the manifests in its own folder, and those below whose `project` is in `projects`.
    """

    version: str | None
    projects: Collection[object] = ()


class Declared(NamedTuple):
    """A manifest asks for the package. With `if_needed`, it only constrains the version."""

    requirement: str
    project: object = None
    if_needed: bool = False


class Doubt(NamedTuple):
    """The package may be used, at a version that no lock file can settle."""

    reason: str


Finding = Union[Locked, Declared, Doubt]
# Takes the repository, one of its files and the package's name.
Reader = Callable[[Path, Path, str], Iterator[Finding]]


class Ecosystem(NamedTuple):
    readers: dict[str, Reader]  # by a regular expression for the end of the file's path
    version: Callable[[str], Version]
    spans: Callable[[str], list[Span]]

    def judge(self, finding: Finding, locks: Sequence[Locked], below: str) -> str:
        """Whether the finding is of a version under `below`. `locks` are those that serve it."""
        try:
            if isinstance(finding, Locked):
                own = finding.version is None
                is_below = not own and self.version(str(finding.version)) < self.version(below)
                return YES if is_below else NO
            if isinstance(finding, Declared):
                return self.judge_declared(finding, locks, self.version(below))
        except ValueError:
            pass
        return UNKNOWN

    def judge_declared(self, declared: Declared, locks: Sequence[Locked], below: Version) -> str:
        try:
            spans = self.spans(declared.requirement)
        except ValueError:
            spans = [Span()]  # A tag, a URL or a catalogue's name could be any version.
        for lock in locks:
            if lock.version is None or any(s.holds(self.version(lock.version)) for s in spans):
                return NO  # The lock file settles it, and is judged as a finding of its own.
        if all(span.low is not None and not span.low < below for span in spans):
            return NO
        # A lock file outside the range is stale or overrides it, and there is no telling which.
        is_certain = not locks and not declared.if_needed
        return YES if is_certain and all(span.is_below(below) for span in spans) else UNKNOWN

    def answer(self, findings: Sequence[tuple[Path, Finding]], below: str) -> str:
        """Each finding comes with the folder of its file."""
        locks = [(folder, lock) for folder, lock in findings if isinstance(lock, Locked)]

        def serving(folder: Path, finding: Finding) -> list[Locked]:
            if not isinstance(finding, Declared):
                return []
            return [
                lock
                for place, lock in locks
                if place == folder or (finding.project in lock.projects and place in folder.parents)
            ]

        return any_of(self.judge(one, serving(folder, one), below) for folder, one in findings)
