"""What the broker and the free check add to the shim, when replies go out, and how a sweep scales.

usage: broker.py [ROUNDS]
"""

import json
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from harness import (
    BOOLEAN,
    ONE_LINE,
    QUESTION,
    Scratch,
    added,
    megabytes,
    named,
    ratio,
    request,
    row,
    scratch,
    timed,
    tool_call,
)
from peers import Peers

REPO = "bench/one"
ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 50


class Server:
    """`pinhole serve` on standard I/O."""

    def __init__(self, bench: Scratch, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.log = sqlite3.connect(bench.state / "private-log.db")

    def settled(self) -> object:
        last = "SELECT id FROM events WHERE boundary = 'settle' ORDER BY id DESC LIMIT 1"
        return self.log.execute(last).fetchone()

    def call(self, tool: str, arguments: object) -> tuple[float, float]:
        """Milliseconds until the outcome is on disk, and until the reply."""
        assert self.process.stdin and self.process.stdout
        before, started = self.settled(), time.perf_counter()
        print(tool_call(tool, arguments), file=self.process.stdin, flush=True)
        time.sleep(0.01)
        while self.settled() == before:
            time.sleep(0.0003)
        settled = time.perf_counter()
        assert '"result":true' in self.process.stdout.readline()
        return (settled - started) * 1000, (time.perf_counter() - started) * 1000


def serving(bench: Scratch, snapshot: Path) -> None:
    """A named question is checked once, at the start. So the same script, sent as the asker's
    own, takes longer by just the free check."""
    python, shim = Peers(bench, snapshot, ONE_LINE).bare(), bench.shim(snapshot)
    bench.serve({REPO: snapshot})
    workflow = json.loads(bench.workflow.read_text())
    bench.workflow.write_text(json.dumps(workflow | {"questions": {"q": QUESTION}}))
    rounds, releases = [], []
    with bench.start("serve") as process:
        server = Server(bench, process)
        server.call("enclave_ask", named(REPO))
        idle = megabytes(process.pid, "VmRSS")
        for _ in range(ROUNDS):
            times = []
            for action in (python, shim):
                time.sleep(0.05)
                times.append(timed(action))
            for call in (("enclave_ask", named(REPO)), ("enclave_run_script", request(REPO))):
                time.sleep(0.05)
                settled, released = server.call(*call)
                times.append(settled)
                releases.append(released)
            rounds.append(times)
        after = megabytes(process.pid, "VmRSS")
    bare, alone, question, own = map(statistics.median, zip(*rounds, strict=True))
    added("A named question through the broker, against the shim", question, alone, "at most +5 ms")
    ratio("The free check, against bare Python", own - question, bare, "at most 1.5")
    what = f"`serve` idle, after 1 call and {2 * ROUNDS} more"
    row(what, f"{idle:.1f} and {after:.1f} MB", "under 30 MB")
    points = [min(releases), *statistics.quantiles(releases, n=4), max(releases)]
    row(
        "Release times: least, quartiles, most",
        ", ".join(f"{ms:.0f}" for ms in points) + " ms",
        "uniform, 100 to 1100",
    )


def marks(bench: Scratch) -> None:
    for _ in range(2 * ROUNDS):
        bench.pinhole("call", "--run", "marks", text=json.dumps(request(REPO)))
    rows = bench.pinhole("report", "--run", "marks", "--format", "jsonl").splitlines()
    first = sum(json.loads(line)["bucketMs"] == 100 for line in rows)
    row("`call`s that make the 100 ms mark", f"{first} of {len(rows)}", "at least 95 in 100")


def sweep(bench: Scratch, snapshot: Path, count: int, jobs: int) -> tuple[float, float]:
    """Milliseconds to the last verdict, as the private log has it, and the peak memory."""
    bench.serve({f"bench/r{index}": snapshot for index in range(count)}, "internal")
    bench.pinhole("stage")
    peak = 0.0
    with bench.start(
        "sweep",
        "--jobs",
        str(jobs),
        "--schema",
        json.dumps(BOOLEAN),
        "--script",
        ONE_LINE,
        "--json",
    ) as process:
        while True:
            time.sleep(0.1)
            if process.poll() is not None:
                break
            # A process that is ending has no memory to report.
            with suppress(KeyError):
                peak = megabytes(process.pid, "VmHWM")
    assert process.returncode == 0
    events = [json.loads(line) for line in bench.pinhole("audit", "--json").splitlines()]
    return max(event["ms"] for event in events if event["event"] == "settle"), peak


def main() -> None:
    with scratch() as bench:
        snapshot = bench.tree("small", 1)
        bench.serve({REPO: snapshot})
        marks(bench)
        serving(bench, snapshot)
        few, _ = sweep(bench, snapshot, 20, 2)
        serial, _ = sweep(bench, snapshot, 200, 1)
        many, peak = sweep(bench, snapshot, 200, 2)
        ratio("Sweep of 200, `--jobs 2` against 1", many, serial, "at most 0.65")
        ratio("Sweep of 200, against 20", many, few, "at most 10")
        row("Sweep of 200, peak memory", f"{peak:.1f} MB", "under 50 MB")


if __name__ == "__main__":
    main()
