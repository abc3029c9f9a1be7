"""The steps of building a root file system that the host's Python does.

usage: compile FOLDER PATH_INSIDE | pip ARGUMENT...

Neither step imports or runs the code that it handles. Standard input is a pipe from Pinhole.
"""

from __future__ import annotations

import contextlib
import fcntl
import importlib.util
import os
import py_compile
import runpy
import select
import signal
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

# Bytecode depends on what its process compiled before, so the split is fixed.
WORKERS = 4
# The flags in the header of a file of bytecode, for those that go by a hash of their source.
UNCHECKED_HASH, CHECKED_HASH = b"\1\0\0\0", b"\3\0\0\0"


def die_with_pinhole() -> None:
    """Has the kernel end this process and its children as soon as standard input closes."""
    os.setpgid(0, 0)
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([0], [], [], 0)[0]:
        sys.exit("Pinhole has ended")


def host_bytecode(source: Path) -> bytes | None:
    """The host's bytecode for a file of its library, without its header, if Python would use it."""
    try:
        cached = Path(importlib.util.cache_from_source(str(source))).read_bytes()
        status, digest = source.stat(), importlib.util.source_hash(source.read_bytes())
    except OSError:
        return None
    by_time = struct.pack("<3I", 0, int(status.st_mtime) & 0xFFFFFFFF, status.st_size)
    valid = [by_time, UNCHECKED_HASH + digest, CHECKED_HASH + digest]
    is_valid = cached[:4] == importlib.util.MAGIC_NUMBER and cached[4:16] in valid
    return cached[16:] if is_valid else None


def copy_bytecode(sources: list[Path], prefix: Path) -> bool:
    """Gives a copy of the host's library, below `prefix`, the bytecode that the host has already.

    That is many times quicker than compiling. It takes all or none: a host with only a part gains
    more whenever it imports something, and the next root would then differ from this one.
    """
    found = [host_bytecode(sys.base_prefix / source.relative_to(prefix)) for source in sources]
    codes = [code for code in found if code is not None]
    if len(codes) < len(sources):
        return False
    for index, source in enumerate(sources):
        cached = Path(importlib.util.cache_from_source(str(source)))
        cached.parent.mkdir(exist_ok=True)
        header = importlib.util.MAGIC_NUMBER + UNCHECKED_HASH
        cached.write_bytes(header + importlib.util.source_hash(source.read_bytes()) + codes[index])
    return True


def compile_all(folder: Path, inside: Path) -> int:
    """Writes bytecode that is the same wherever the folder is, and stays valid when copied."""
    found = folder.rglob("*.py")
    sources = sorted(path for path in found if path.is_file() and not path.is_symlink())
    is_whole_root = inside == Path("/")
    if is_whole_root and copy_bytecode(sources, folder / "usr"):
        return 0
    for worker in range(WORKERS):
        if os.fork() == 0:
            for source in sources[worker::WORKERS]:
                # A file that does not compile is left as it is: it may be a sample of bad syntax.
                with contextlib.suppress(py_compile.PyCompileError):
                    py_compile.compile(
                        str(source),
                        dfile=str(inside / source.relative_to(folder)),
                        doraise=True,
                        invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
                    )
            return 0
    statuses = [os.wait()[1] for _ in range(WORKERS)]
    return int(any(statuses))


def forbid_builds() -> None:
    """Keeps pip from starting another Python, which is how it runs a package's build.

    `--only-binary` is not enough: pip still builds a dependency that a wheel names by URL.
    """
    start = subprocess.Popen.__init__

    def guarded(self: Any, args: Any, *more: Any, **named: Any) -> None:
        if args[0] == sys.executable:
            sys.exit("a package or one of its dependencies is not a wheel, and nothing is built")
        start(self, args, *more, **named)

    subprocess.Popen.__init__ = guarded  # type: ignore[method-assign]


def main() -> int:
    die_with_pinhole()
    os.umask(0o022)
    if sys.argv.pop(1) == "compile":
        return compile_all(Path(sys.argv[1]), Path(sys.argv[2]))
    forbid_builds()
    try:
        runpy.run_module("pip", run_name="__main__", alter_sys=True)
    except ImportError as error:
        sys.exit(f"{sys.executable} cannot start pip; install it: {error}")
    return 0


sys.exit(main())
