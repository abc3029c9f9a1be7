"""Time to the verdict under containerd, against runc for the same program.

It needs a test node: `just bench` runs it under `e2e/containerd/node`.

Both clocks start with `ctr run`. runc's stops when the answer is printed, before its container is
cleared away. Pinhole holds its reply until a mark, so its clock stops when the shim unmounts the
image, which is after the enclave is destroyed and its answer validated.
"""

import argparse
import select
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ratio

PROGRAM = ["python3", "-c", "print(open('/query/repo/answer').read())"]
PATIENCE_MS = 30_000


def start(runtime: str, snapshot: str) -> subprocess.Popen[str]:
    command = [
        *("ctr", "run", "--rm", "--runtime", runtime),
        *("--annotation", 'pinhole.dev/schema={"type":"boolean"}'),
        *("--mount", f"type=bind,src={snapshot},dst=/query/repo,options=rbind:ro"),
        *("--memory-limit", str(512 << 20), "--cpus", "1"),
        *("localhost/enclave:test", "timed", *PROGRAM),
    ]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)


def expect(client: subprocess.Popen[str], line: str) -> None:
    printed = client.stdout.readline().strip() if client.stdout else None
    if printed != line:
        raise SystemExit(f"expected {line}, but the container printed {printed!r}")


def time_runc(snapshot: str) -> float:
    started = time.perf_counter()
    with start("io.containerd.runc.v2", snapshot) as client:
        expect(client, "true")
        return time.perf_counter() - started


def time_pinhole(snapshot: str) -> float:
    with Path("/proc/self/mounts").open() as mounts:
        changes = select.poll()
        changes.register(mounts, select.POLLPRI)

        def is_mounted() -> bool:
            if not changes.poll(PATIENCE_MS):
                raise SystemExit("the image was not mounted and unmounted in time")
            mounts.seek(0)
            return "/timed/rootfs " in mounts.read()

        started = time.perf_counter()
        with start("io.containerd.pinhole.v1", snapshot) as client:
            while not is_mounted():
                pass
            while is_mounted():
                pass
            elapsed = time.perf_counter() - started
            expect(client, '{"status":"ok","result":true}')
            return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as snapshot:
        Path(snapshot).chmod(0o755)
        Path(snapshot, "answer").write_text("true")
        # The first round warms the caches.
        pairs = [(time_pinhole(snapshot), time_runc(snapshot)) for _ in range(rounds + 1)][1:]
    ours, runc = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    version = subprocess.check_output(["containerd", "--version"], text=True).split()[2]
    ratio(f"Under containerd {version}, against runc.v2", ours, runc, "at most 1.0")


if __name__ == "__main__":
    main()
