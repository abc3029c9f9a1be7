"""Maven's order of versions, and its ranges such as `[1.2,2)`."""

from __future__ import annotations

import re
from functools import cmp_to_key
from itertools import zip_longest
from typing import Any

from parts.spans import Span, Version, exactly

# The empty qualifier is the release. Any other comes after all of these, in alphabetical order.
MAVEN_QUALIFIERS = ["alpha", "beta", "milestone", "rc", "snapshot", "", "sp"]
MAVEN_SYNONYMS = {"ga": "", "final": "", "release": "", "cr": "rc"}
MAVEN_INITIALS = {"a": "alpha", "b": "beta", "m": "milestone"}


def maven_items(text: str) -> list[Any]:
    """Numbers and qualifiers. A hyphen, or a change between digits and letters, nests the rest."""
    levels: list[list[Any]] = [[]]
    for found in re.finditer(r"(\d+|[^\d.-]+|(?=[.-]))([.-]?)", text):
        word, separator = found.groups()
        runs_on = not separator and found.end() < len(text)
        if not word or word.isdigit():
            levels[-1].append(int(word or 0))
        else:
            if not separator and levels[-1]:
                levels.append([])
            word = MAVEN_INITIALS.get(word, word) if runs_on else word
            levels[-1].append(MAVEN_SYNONYMS.get(word, word))
        if separator == "-" or runs_on:
            levels.append([])
    nested: list[Any] = []
    for level in reversed(levels):
        while level and not level[-1]:
            level.pop()
        nested = [*level, nested] if nested else level
    return nested


def maven_compare(left: Any, right: Any) -> int:
    """Compares two items, where `None` pads the shorter version."""
    kind = type(right if left is None else left)
    left, right = (kind() if item is None else item for item in (left, right))
    if type(left) is not type(right):
        left, right = ([str, list, int].index(type(item)) for item in (left, right))
    elif kind is list:
        return next(filter(None, (maven_compare(*pair) for pair in zip_longest(left, right))), 0)
    elif kind is str:
        left, right = (([*MAVEN_QUALIFIERS, item].index(item), item) for item in (left, right))
    return int(left > right) - int(left < right)


def maven_version(text: str) -> Version:
    # Maven orders any text at all, but `LATEST` or `${unset}` says nothing about a version.
    text = text.strip().lower()
    if not re.fullmatch(r"[a-z]?\d[\w.+-]*", text, re.ASCII):
        raise ValueError(f"{text!r} is no Maven version")
    return cmp_to_key(maven_compare)(maven_items(text))


def maven_range(text: str) -> list[Span]:
    spans = []
    for inside, closing in re.findall(r"[\[(]([^\])]*)([\])])", text):
        ends = [maven_version(end) if end.strip() else None for end in inside.split(",")]
        spans.append(Span(ends[0], ends[-1], closing == "]"))
    return spans or [exactly(maven_version(text))]
