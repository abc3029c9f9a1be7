"""Path patterns, much as in `.gitignore`.

`*` and `?` match within one name, and `**` any number of folders. Every other character is itself,
brackets too. A pattern without a slash before its end matches at any depth, and one that matches a
folder matches all the files in it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from parts.files import is_inside, walk


def glob_steps(pattern: str) -> list[str]:
    """The pattern's names from the repository's root on."""
    steps = [step for step in pattern.split("/") if step not in ("", ".")]
    if not pattern or ".." in steps:
        raise ValueError("the pattern names nothing in the repository")
    at_any_depth = ["**"] if "/" not in pattern.rstrip("/") else []
    only_folders = ["*"] if pattern.endswith("/") or steps[-1:] == ["**"] else []
    return at_any_depth + steps + only_folders


def glob_matches(steps: Sequence[str], names: Sequence[str]) -> bool:
    # Each number in `reached` is a count of leading names that the steps so far can match.
    reached = {0}
    for step in steps:
        if step == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            step = step.replace("[", "[[]")
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], step)}
        if not reached:
            return False
    return True


def matching_files(repo: Path, pattern: str) -> Iterator[Path]:
    """A link to a folder is followed only where the pattern spells out the way to it."""
    steps = glob_steps(pattern)
    start = repo.joinpath(*takewhile(lambda step: not {"*", "?"} & set(step), steps[:-1]))
    if is_inside(repo, start) and start.is_dir():
        depth = len(repo.parts)
        yield from (path for path in walk(start) if glob_matches(steps, path.parts[depth:]))
