"""Python's versions and specifiers (PEP 440), with Poetry's `^`, `~` and `||`."""

from __future__ import annotations

import re
from math import inf

from parts.spans import Span, Version, caret_position, exactly, next_release, overlap

PEP440 = re.compile(
    r"""v? (?:(?P<epoch>\d+)!)? (?P<release>\d+(?:\.\d+)*)
    (?:[-_.]? (?P<stage>alpha|a|beta|b|preview|pre|c|rc) [-_.]? (?P<pre>\d*))?
    (?:-(?P<bare_post>\d+) | [-_.]? (?:post|rev|r) [-_.]? (?P<post>\d*))?
    (?:[-_.]? dev [-_.]? (?P<dev>\d*))?
    (?:\+ (?P<local>[a-z\d]+(?:[-_.][a-z\d]+)*))?""",
    re.VERBOSE | re.ASCII,
)


def pep440_fields(text: str) -> re.Match[str]:
    found = PEP440.fullmatch(text.strip().lower())
    if not found:
        raise ValueError(f"{text!r} is no Python version")
    return found


def pep440(text: str) -> Version:
    """The order is 1.dev1, 1a1, 1b1, 1rc1, 1, 1+local, 1.post1."""
    found = pep440_fields(text)
    release = [int(number) for number in found["release"].split(".")]
    while release and release[-1] == 0:
        release.pop()
    post, dev = found["bare_post"] or found["post"], found["dev"]
    if found["stage"]:
        stage = {"a": 1, "b": 2}.get(found["stage"][0], 3)
    else:
        stage = 0 if post is None and dev is not None else 4
    local = re.findall(r"[a-z\d]+", found["local"] or "")
    return (
        int(found["epoch"] or 0),
        tuple(release),
        (stage, int(found["pre"] or 0)),
        -1 if post is None else int(post or 0),
        inf if dev is None else int(dev or 0),
        tuple((1, int(part)) if part.isdigit() else (0, part) for part in local),
    )


def pep440_comparison(operator: str, text: str) -> Span:
    if operator == "!=" or text == "*":
        return Span()
    is_prefix, text = text.endswith(".*"), text.removesuffix(".*")
    version, found = pep440(text), pep440_fields(text)
    numbers = [int(number) for number in found["release"].split(".")]

    def until_next(position: int) -> Span:
        return Span(version, pep440(f"{found['epoch'] or 0}!{next_release(numbers, position)}"))

    named = until_next(len(numbers) - 1) if is_prefix else exactly(version)
    return {
        "~=": until_next(max(0, len(numbers) - 2)),
        "^": until_next(caret_position(numbers)),
        "~": until_next(min(1, len(numbers) - 1)),
        ">=": Span(version),
        ">": Span(version),
        "<": Span(None, version),
        "<=": named._replace(low=None),
    }.get(operator, named)


def python_range(text: str) -> list[Span]:
    term = re.compile(r"\s*(={1,3}|[~!<>]=|[<>^~])?\s*([^\s,]+)")
    choices = re.split(r"\|\|?", text)
    return [overlap(pep440_comparison(*one) for one in term.findall(choice)) for choice in choices]
