"""A whole `pinhole shim run`, beside its peers. Writes the chart to the path in its argument."""

import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from harness import (
    NOT_BUILT,
    ONE_LINE,
    PINHOLE,
    Scratch,
    built_peer,
    interleave,
    launch,
    medians,
    megabytes,
    ratio,
    row,
    scratch,
    timed,
)
from peers import Peers

READ_ALL = """import os
top = '/query/repo' if os.getcwd() == '/query' else 'large'
for folder, _, names in os.walk(top):
    for name in names:
        open(os.path.join(folder, name), 'rb').read()
print('true')"""


def chart(times: dict[str, float]) -> str:
    scale, svg = 400 / max(times.values()), ""
    for index, (name, ms) in enumerate(sorted(times.items(), key=lambda item: item[1])):
        y, colour = 12 + 28 * index, "#0969da" if name == "Pinhole" else "#8c959f"
        svg += f'<text x="110" y="{y + 15}" text-anchor="end">{name}</text>'
        svg += f'<rect x="120" y="{y}" width="{ms * scale:.0f}" height="20" fill="{colour}"/>'
        svg += f'<text x="{128 + ms * scale:.0f}" y="{y + 15}">{ms:.1f} ms</text>\n'
    size = f'width="600" height="{16 + 28 * len(times)}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">'
    )
    return f'{head}\n<rect {size} fill="white"/>\n{svg}</svg>\n'


def against_peers(bench: Scratch, small: Path) -> dict[str, float]:
    peers = Peers(bench, small, ONE_LINE)
    actions = {
        "Pinhole": bench.shim(small),
        "bare Python": peers.bare(),
        "bubblewrap": peers.bubblewrap(),
        "crun": peers.oci("crun", limits=False),
        "runc": peers.oci("runc", limits=True),
    }
    if nono := built_peer("nono", "nono"):
        actions["nono"] = peers.nono(nono)
    times = medians(actions, 100)
    for peer, note, target in [
        ("runc", " with the same limits", "at most 0.45"),
        ("crun", " without limits", "at most 1.0"),
        ("nono", " without namespaces or limits", "at most 0.9"),
        ("bubblewrap", " without limits", ""),
        ("bare Python", "", "at most 1.7"),
    ]:
        what = f"One-line script, against {peer}{note}"
        if peer in times:
            ratio(what, times["Pinhole"], times[peer], target)
        else:
            row(what, NOT_BUILT, target)
    return times


def against_itself(bench: Scratch, small: Path) -> None:
    samples = interleave({"shim": bench.shim(small)}, 500)["shim"]
    slow = statistics.quantiles(samples, n=100)[98]
    ratio(
        "99th percentile of 500, against the median", slow, statistics.median(samples), "at most 2"
    )
    times = medians(
        {"small": bench.shim(small), "huge": bench.shim(bench.tree("huge", 100_000))}, 100
    )
    ratio("Snapshot of 100,000 files, against 1", times["huge"], times["small"], "0.9 to 1.1")

    with bench.start("shim", "run") as shim:
        assert shim.stdin
        shim.stdin.write(launch(small, f"import time; time.sleep(1); {ONE_LINE}"))
        shim.stdin.close()
        time.sleep(0.8)
        row("The shim's peak memory", f"{megabytes(shim.pid, 'VmHWM'):.1f} MB", "at most 15 MB")


def reading(bench: Scratch) -> None:
    large = bench.tree("large", 20_000)
    times = medians(
        {"ours": bench.shim(large, READ_ALL), "bare": Peers(bench, large, READ_ALL).bare()}, 15
    )
    ratio("Reading 20,000 files, against bare Python", times["ours"], times["bare"], "at most 1.2")


def breakdown(bench: Scratch, small: Path) -> None:
    """From the shim's own trace, whose lines end each step with the time since `main` began."""
    steps: dict[str, list[float]] = defaultdict(list)
    traces: list[str] = []

    def traced() -> None:
        env = bench.env | {"PINHOLE_LOG": "debug"}
        command, text = [PINHOLE, "shim", "run"], launch(small, ONE_LINE)
        done = subprocess.run(
            command, input=text, env=env, text=True, capture_output=True, check=True
        )
        traces.append(done.stderr)

    for _ in range(100):
        time.sleep(0.02)
        total, last = timed(traced), 0.0
        for at, step in re.findall(r"([\d.]+) ms: (.*)", traces.pop()):
            steps[step].append(float(at) - last)
            last = float(at)
        steps["the program started and exited"].append(total - last)
    for step, times in steps.items():
        row(f"Step: {step}", f"{statistics.median(times):.1f} ms")


def main() -> None:
    with scratch() as bench:
        small = bench.tree("small", 1)
        Path(sys.argv[1]).write_text(chart(against_peers(bench, small)))
        breakdown(bench, small)
        against_itself(bench, small)
        reading(bench)
        row("`doctor`", f"{timed(lambda: bench.pinhole('doctor')) / 1000:.1f} s", "under 10 s")


if __name__ == "__main__":
    main()
