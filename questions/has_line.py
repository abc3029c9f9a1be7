"""Does a line of a text file that matches `files` hold `pattern`?

The pattern is plain text, unless `syntax` is `regex`.
"""

from __future__ import annotations

import io
import re
from pathlib import Path

from parts.files import BAD_FILE, NotText, read_text
from parts.globs import matching_files
from parts.query import NO, UNKNOWN, YES, any_of, run


def holds_line(text: str, wanted: re.Pattern[str]) -> bool:
    return any(wanted.search(line.removesuffix("\n")) for line in io.StringIO(text))


def search_file(repo: Path, path: Path, wanted: re.Pattern[str]) -> str:
    try:
        text = read_text(repo, path)
    except NotText:
        return NO
    except BAD_FILE:
        return UNKNOWN
    if holds_line(text, wanted):
        return YES
    if "\ufffd" not in text or wanted.pattern.isascii():
        return NO
    # The file is in some older encoding. A match in the commonest one is no accident, but without
    # a match the text could still be there in another.
    return YES if holds_line(path.read_text("cp1252", errors="replace"), wanted) else UNKNOWN


def answer(repo: Path, files: str, pattern: str, syntax: str) -> str:
    wanted = re.compile(pattern if syntax == "regex" else re.escape(pattern))
    return any_of(search_file(repo, path, wanted) for path in matching_files(repo, files))


if __name__ == "__main__":
    run(answer)
