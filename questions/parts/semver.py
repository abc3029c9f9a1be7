"""Semantic versions, which npm, Cargo and Go use, and the ranges of npm and Cargo."""

from __future__ import annotations

import re

from parts.spans import Span, Version, caret_position, exactly, next_release, overlap

SEMVER = re.compile(r"v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)


def semver(text: str) -> Version:
    """Missing numbers are zero, and a pre-release comes before its release."""
    found = SEMVER.fullmatch(text.strip())
    if not found:
        raise ValueError(f"{text!r} is no semantic version")
    numbers = tuple(int(number or 0) for number in found.groups()[:3])
    if not found[4]:
        return numbers, 1, ()
    labels = found[4].split(".")
    return numbers, 0, tuple((0, int(label)) if label.isdigit() else (1, label) for label in labels)


def semver_comparison(operator: str, text: str) -> Span:
    text = re.sub(r"(^v?|\.)[xX*](\.[xX*])*$", "", text) if "-" not in text else text
    if not text:
        return Span()
    version = semver(text)
    numbers = [int(number) for number in re.split(r"[-+]", text.lstrip("v"))[0].split(".")]

    def after(position: int) -> Version:
        return semver(next_release(numbers, position))

    # A partial version such as 1.2 stands for all of 1.2.x.
    is_partial = len(numbers) < 3
    named = Span(version, after(len(numbers) - 1)) if is_partial else exactly(version)
    return {
        "=": named,
        "^": Span(version, after(caret_position(numbers))),
        "~": Span(version, after(min(1, len(numbers) - 1))),
        ">=": Span(version),
        ">": Span(named.high),
        "<": Span(None, version),
        "<=": named._replace(low=None),
    }[operator]


def npm_range(text: str) -> list[Span]:
    spans = []
    for choice in text.replace("~>", "~").split("||"):
        choice = re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", choice)
        terms = re.findall(r"\s*([<>]=?|[=^~])?\s*(\S+)", choice)
        spans.append(overlap(semver_comparison(sign or "=", rest) for sign, rest in terms))
    return spans


def cargo_range(text: str) -> list[Span]:
    """Unlike in npm, a bare `1.2.3` means `^1.2.3`."""
    terms = re.findall(r"\s*([<>]=?|[=^~])?\s*([^\s,]+)", text)
    bare = [(sign or ("=" if re.search(r"\.[*xX]$", rest) else "^"), rest) for sign, rest in terms]
    return [overlap(semver_comparison(*term) for term in bare)]
