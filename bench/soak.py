"""Many launches and calls, which must leave nothing behind but the ledger and the private log.

usage: soak.py [LAUNCHES CALLS]
"""

import json
import os
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Scratch, request, row, scratch

# Other programs open files too, so this count may rise a little. A leak would add one for each call.
OPEN_FILES = "open files on the host"


def read_all(paths: Iterable[Path]) -> Iterable[bytes]:
    for path in paths:
        try:
            yield path.read_bytes()
        except OSError:
            continue


def census(bench: Scratch) -> dict[str, int]:
    marker = bench.root.name.encode()
    files = [path for path in bench.root.rglob("*") if path.is_file() and ".db" not in path.name]
    return {
        "processes": sum(marker in text for text in read_all(Path("/proc").glob("[0-9]*/environ"))),
        "mounts": sum(marker in text for text in read_all(Path("/proc").glob("[0-9]*/mountinfo"))),
        "cgroups": sum("pinhole-" in folder for folder, _, _ in os.walk("/sys/fs/cgroup")),
        OPEN_FILES: int(Path("/proc/sys/fs/file-nr").read_text().split()[0]),
        "files": len(files),
        "bytes": sum(path.stat().st_size for path in files),
    }


def main(launches: int = 10_000, calls: int = 200) -> None:
    with scratch() as bench:
        snapshot = bench.tree("small", 1)
        bench.env["TMPDIR"] = str(bench.root)
        bench.serve({"bench/one": snapshot})
        shim = bench.shim(snapshot)

        def call(index: int) -> None:
            bench.pinhole(
                "call", "--run", f"run-{index % 2}", text=json.dumps(request("bench/one"))
            )

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: shim(), range(20)))
            list(pool.map(call, range(2)))
            before = census(bench)
            list(pool.map(lambda _: shim(), range(launches)))
            list(pool.map(call, range(calls)))
        after = census(bench)
    for what, count in after.items():
        when = f"After {launches:,} launches and {calls:,} calls"
        row(f"{when}: {what}", f"{before[what]} to {count}", "no growth")
    before[OPEN_FILES] += calls // 2
    if grown := [what for what, count in after.items() if count > before[what]]:
        raise SystemExit(f"these have grown: {', '.join(grown)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
