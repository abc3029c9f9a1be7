"""Which licence does the repository state? `GPL` includes the LGPL and the AGPL."""

from __future__ import annotations

import re
from pathlib import Path

from parts.licences import find_licences
from parts.query import UNKNOWN, run

FAMILIES = {"MIT": r"mit", "Apache-2.0": r"apache-2\.0", "BSD": r"bsd-.*", "GPL": r"[al]?gpl-.*"}


def answer(repo: Path) -> str:
    names, is_complete = find_licences(repo)
    if len(names) > 1:
        return "several"
    if not is_complete:
        return UNKNOWN
    if not names:
        return "none"
    [name] = names
    return next((family for family, form in FAMILIES.items() if re.fullmatch(form, name)), "other")


if __name__ == "__main__":
    run(answer)
