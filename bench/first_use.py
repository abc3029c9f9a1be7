"""From an empty state directory to a first answer, beside the first release."""

import json
import os
import shutil
import statistics

from harness import NOT_BUILT, PINHOLE, Scratch, built_peer, request, row, run, scratch, timed

WHAT, TARGET = "First use, against commit 7361afd", "at most 0.5"


def first_use(bench: Scratch, program: str) -> float:
    """In seconds. `try` stands in for `call`, which would add a random delay."""
    shutil.rmtree(bench.state, ignore_errors=True)
    # Otherwise this would wait for the disk to take what was written before it.
    os.sync()
    staging = timed(lambda: run([program, "stage"], env=bench.env))
    text = json.dumps(request("bench/one"))
    return (staging + timed(lambda: run([program, "try"], text, bench.env))) / 1000


def main() -> None:
    released = built_peer("released", "pinhole")
    if not released:
        return row(WHAT, NOT_BUILT, TARGET)
    with scratch() as bench:
        bench.serve({"bench/one": bench.tree("small", 1)}, "internal")
        rounds = [(first_use(bench, PINHOLE), first_use(bench, str(released))) for _ in range(5)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return row(WHAT, f"{ours / theirs:.2f} ({ours:.2f} against {theirs:.2f} s)", TARGET)


if __name__ == "__main__":
    main()
