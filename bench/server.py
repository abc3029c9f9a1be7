"""A server whose enclaves are started ahead: how soon it has a verdict, and what waiting costs.

usage: server.py [ROUNDS]
"""

import json
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import (
    ONE_LINE,
    QUESTION,
    Scratch,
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

PUBLIC, METERED = "bench/public", "bench/metered"
ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 25
# Long enough for the next enclaves to be started, as they would be while a model thinks.
PAUSE = 0.1


class Server:
    """`pinhole serve` on standard I/O."""

    def __init__(self, bench: Scratch, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.log = sqlite3.connect(bench.state / "private-log.db")

    def settled(self) -> object:
        last = "SELECT id FROM events WHERE boundary = 'settle' ORDER BY id DESC LIMIT 1"
        return self.log.execute(last).fetchone()

    def call(self, tool: str, arguments: object) -> tuple[float, float]:
        """Milliseconds until the verdict is on disk, and until the reply."""
        assert self.process.stdin and self.process.stdout
        before, started = self.settled(), time.perf_counter()
        print(tool_call(tool, arguments), file=self.process.stdin, flush=True)
        while self.settled() == before:
            time.sleep(0.0002)
        settled = time.perf_counter()
        assert '"result":true' in self.process.stdout.readline()
        return (settled - started) * 1000, (time.perf_counter() - started) * 1000


@contextmanager
def serving(bench: Scratch, snapshot: Path, runtime: str) -> Iterator[Server]:
    bench.serve({PUBLIC: snapshot, METERED: snapshot})
    workflow = json.loads(bench.workflow.read_text()) | {"questions": {"q": QUESTION}}
    entry = workflow["enclaves"][0]
    entry["runtime"] = runtime
    entry["repos"][1] |= {"sensitivity": "internal", "bits": 1024}
    bench.workflow.write_text(json.dumps(workflow))
    bench.pinhole("call", "--run", runtime, text=json.dumps(request(PUBLIC)))
    with bench.start("serve", "--run", runtime) as process:
        server = Server(bench, process)
        server.call("enclave_ask", named(PUBLIC))
        yield server


def fresh(repo: str) -> dict[str, object]:
    """A script that the server has not seen, and so has to check."""
    return request(repo) | {"script": f"{ONE_LINE}  # {time.monotonic_ns()}"}


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in lists for child in file.read_text().split()]


def family(pid: int) -> list[int]:
    return [pid, *(member for child in children(pid) for member in family(child))]


def waiting(server: Server, what: str) -> None:
    """Of a shim and all below it. Memory that processes share is divided among them."""
    time.sleep(2)
    processes = [Path(f"/proc/{pid}") for pid in family(children(server.process.pid)[0])]

    def nanoseconds() -> int:
        threads = (file for process in processes for file in process.glob("task/*/schedstat"))
        return sum(int(file.read_text().split()[0]) for file in threads)

    before = nanoseconds()
    time.sleep(5)
    used = (nanoseconds() - before) / 1e6
    sizes = [(process / "smaps_rollup").read_text().split("Pss:")[1] for process in processes]
    memory = sum(int(size.split()[0]) for size in sizes) * 1024 / 1e6
    row(what, f"{used:.1f} ms of processor in 5 s, and {memory:.1f} MB", "none, and under 15 MB")


def native(bench: Scratch, snapshot: Path) -> None:
    python = Peers(bench, snapshot, ONE_LINE).bare()
    calls: dict[str, Callable[[], tuple[str, object]]] = {
        "a named question": lambda: ("enclave_ask", named(PUBLIC)),
        "the asker's script, with its free check": lambda: ("enclave_run_script", fresh(PUBLIC)),
        "the same for a metered repository": lambda: ("enclave_run_script", fresh(METERED)),
    }
    bare, releases = [], []
    verdicts: dict[str, list[float]] = {name: [] for name in calls}
    with serving(bench, snapshot, "docker") as server:
        idle = megabytes(server.process.pid, "VmRSS")
        for _ in range(ROUNDS):
            for name, call in calls.items():
                time.sleep(PAUSE)
                bare.append(timed(python))
                time.sleep(PAUSE)
                settled, released = server.call(*call())
                verdicts[name].append(settled)
                releases.append(released)
        for name, times in verdicts.items():
            what = f"From request to verdict on disk, against bare Python: {name}"
            ratio(what, statistics.median(times), statistics.median(bare), "at most 0.8")
        waiting(server, "A waiting enclave")
        memory = f"{idle:.1f} and {megabytes(server.process.pid, 'VmRSS'):.1f} MB"
    row(f"`serve` idle, after 1 call and {len(releases)} more", memory, "under 30 MB")
    points = [min(releases), *statistics.quantiles(releases, n=4), max(releases)]
    spread = ", ".join(f"{ms:.0f}" for ms in points)
    row("Release times: least, quartiles, most", f"{spread} ms", "uniform, 100 to 1100")


def under_gvisor(bench: Scratch, snapshot: Path) -> None:
    """Each call is sent as soon as the last has its reply."""
    with serving(bench, snapshot, "gvisor") as server:
        for _ in range(4 * ROUNDS):
            server.call("enclave_run_script", fresh(METERED))
        waiting(server, "A waiting enclave under gVisor")
    lines = bench.pinhole("report", "--run", "gvisor", "--format", "jsonl").splitlines()
    marks = [call["bucketMs"] for call in map(json.loads, lines) if call["repo"] == METERED]
    measured = f"{marks.count(100)} of {len(marks)}"
    row("Calls under gVisor that make the 100 ms mark", measured, "at least 95 in 100")


def main() -> None:
    with scratch() as bench:
        snapshot = bench.tree("small", 1)
        native(bench, snapshot)
        under_gvisor(bench, snapshot)


if __name__ == "__main__":
    main()
