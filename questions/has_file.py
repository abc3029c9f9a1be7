"""Does the path of any file match `pattern`?"""

from __future__ import annotations

from pathlib import Path

from parts.files import is_inside
from parts.globs import matching_files
from parts.query import UNKNOWN, YES, any_of, run


def answer(repo: Path, pattern: str) -> str:
    # A link that leads nowhere in the repository has the name of a file, but may never be one.
    paths = matching_files(repo, pattern)
    return any_of(YES if is_inside(repo, path) and path.exists() else UNKNOWN for path in paths)


if __name__ == "__main__":
    run(answer)
