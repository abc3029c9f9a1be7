"""Which mark `call` makes, and how a sweep scales.

usage: broker.py [CALLS]
"""

import json
import sqlite3
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from harness import BOOLEAN, ONE_LINE, Scratch, megabytes, ratio, request, row, scratch

REPO = "bench/one"
CALLS = int(sys.argv[1]) if len(sys.argv) > 1 else 100


class Swept(NamedTuple):
    """Both times end with the last verdict, and are in milliseconds."""

    from_command: float
    from_turn: float
    peak_megabytes: float


def marks(bench: Scratch) -> None:
    for _ in range(CALLS):
        bench.pinhole("call", "--run", "marks", text=json.dumps(request(REPO)))
    rows = bench.pinhole("report", "--run", "marks", "--format", "jsonl").splitlines()
    first = sum(json.loads(line)["bucketMs"] == 100 for line in rows)
    row("`call`s that make the 100 ms mark", f"{first} of {len(rows)}", "at least 95 in 100")


def sweep(bench: Scratch, snapshot: Path, count: int, jobs: int) -> Swept:
    """Reads the times from the private log, and does not wait for the release."""
    bench.serve({f"bench/r{index}": snapshot for index in range(count)}, "internal")
    bench.pinhole("stage")
    run, started = f"sweep-{time.time_ns()}", time.time()
    options = ["--run", run, "--jobs", str(jobs), "--schema", json.dumps(BOOLEAN)]
    query = """SELECT count(*), max(at), max(json_extract(detail, '$.ms')) FROM events
        WHERE run = ? AND boundary = 'settle' AND json_extract(detail, '$.status') = 'ok'"""
    with (
        bench.start("sweep", *options, "--script", ONE_LINE) as process,
        closing(sqlite3.connect(bench.state / "private-log.db")) as log,
    ):
        settled, peak = 0, 0.0
        while settled < count:
            time.sleep(0.05)
            has_ended = process.poll() is not None
            settled, at, ms = log.execute(query, [run]).fetchone()
            assert settled == count or not has_ended
            if count > 100 and not has_ended:
                peak = megabytes(process.pid, "VmHWM")
        process.terminate()
    return Swept(at / 1000 - started * 1000, ms, peak)


def main() -> None:
    with scratch() as bench:
        snapshot = bench.tree("small", 1)
        bench.serve({REPO: snapshot})
        marks(bench)
        # This one also makes the copies of the root that the others use.
        sweep(bench, snapshot, 20, 2)
        rounds = [[sweep(bench, snapshot, count, 2) for count in (20, 200)] for _ in range(5)]
        few, many = (
            Swept(*map(statistics.median, zip(*sweeps, strict=True)))
            for sweeps in zip(*rounds, strict=True)
        )
        serial = sweep(bench, snapshot, 200, 1)
    ratio("Sweep of 200, `--jobs 2` against 1", many.from_turn, serial.from_turn, "at most 0.65")
    what = "Sweep of 200, against 20, from the start of"
    ratio(f"{what} the command", many.from_command, few.from_command, "at most 10")
    ratio(f"{what} the turn", many.from_turn, few.from_turn, "at most 10")
    row("Sweep of 200, peak memory", f"{many.peak_megabytes:.1f} MB", "under 50 MB")


if __name__ == "__main__":
    main()
