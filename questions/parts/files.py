"""Lists and reads the files of a snapshot, and nothing outside it."""

from __future__ import annotations

import codecs
import os
from collections.abc import Collection, Iterator
from pathlib import Path

# Parsing a larger file could pass the enclave's 512 MB.
MAX_FILE_BYTES = 32 << 20

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
BINARY_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".psd", ".pdf", ".mp3", ".mp4", ".wav"),
    *(".zip", ".gz", ".tgz", ".xz", ".jar", ".whl", ".exe", ".dll", ".so", ".ttf", ".woff2"),
}


class Unreadable(ValueError):
    """The file may bear on the answer, but its content cannot be had or understood."""


class NotText(Unreadable):
    """The file is binary, or is a link that leads to no file of the repository."""


# What reading or parsing raises when a file is not in the format that its name promises.
BAD_FILE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def is_inside(repo: Path, path: Path) -> bool:
    """Whether `path`, with links followed, is in the repository's tree."""
    real = Path(os.path.realpath(path))
    return real.is_relative_to(repo) and ".git" not in real.relative_to(repo).parts


def walk(folder: Path, skip: Collection[str] = ()) -> Iterator[Path]:
    """Every file and link below `folder`, except in folders whose name is in `skip`."""
    pending = [folder]
    while pending:
        for entry in sorted(os.scandir(pending.pop()), key=lambda entry: entry.name):
            if not entry.is_dir(follow_symlinks=False):
                yield Path(entry.path)
            elif entry.name != ".git" and entry.name not in skip:
                pending.append(Path(entry.path))


def encoding_of(head: bytes) -> str:
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    if b"\0" not in head:
        return "utf-8-sig"
    # UTF-16 without a mark shows as Latin text with a zero in every other byte.
    for encoding, low, high in ("utf-16-le", 0, 1), ("utf-16-be", 1, 0):
        if b"\0" not in head[low::2] and head[high::2].count(0) > 0.45 * len(head):
            return encoding
    raise NotText("binary")


def read_text(repo: Path, path: Path) -> str:
    """The file's text with `\\n` for every line ending, and U+FFFD for bytes that do not decode."""
    if not is_inside(repo, path) or not os.path.isfile(path):
        raise NotText(f"{path} is no file of the repository")
    with path.open("rb") as file:
        head = file.read(8000)
    if head.startswith(b"version https://git-lfs.github.com/spec/"):
        is_binary = path.suffix.lower() in BINARY_SUFFIXES
        raise (NotText if is_binary else Unreadable)(f"{path} is kept in Git LFS")
    encoding = encoding_of(head)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Unreadable(f"{path} is too large")
    return path.read_text(encoding, errors="replace")
