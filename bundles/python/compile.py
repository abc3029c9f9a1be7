"""Compiles the Python sources of a root file system, to the same bytes wherever it is."""

from __future__ import annotations

import contextlib
import os
import py_compile
import sys
from pathlib import Path

# Bytecode depends on what its process compiled before, so the split is fixed.
WORKERS = 4


def compile_all(root: Path, sources: list[Path]) -> None:
    for source in sources:
        # A file that does not compile is left as it is: it may be a sample of bad syntax.
        with contextlib.suppress(py_compile.PyCompileError):
            py_compile.compile(
                str(source),
                dfile=f"/{source.relative_to(root)}",
                doraise=True,
                invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
            )


def main() -> int:
    os.umask(0o022)
    root = Path(sys.argv[1])
    sources = sorted(path for path in root.rglob("*.py") if not path.is_symlink())
    for worker in range(WORKERS):
        if os.fork() == 0:
            compile_all(root, sources[worker::WORKERS])
            return 0
    statuses = [os.wait()[1] for _ in range(WORKERS)]
    return int(any(statuses))


sys.exit(main())
