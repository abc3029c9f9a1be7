"""Is `licence`, an SPDX identifier, one of those that the repository states?"""

from __future__ import annotations

from pathlib import Path

from parts.licences import find_licences, names_in_expression
from parts.query import NO, UNKNOWN, YES, run


def answer(repo: Path, licence: str) -> str:
    asked = names_in_expression(licence)
    names, is_complete = find_licences(repo)
    if len(asked) != 1:
        return UNKNOWN
    return YES if asked <= names else NO if is_complete else UNKNOWN


if __name__ == "__main__":
    run(answer)
