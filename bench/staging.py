"""Staging against `git clone`, and what it costs to verify a snapshot.

An argument divides every size by that number, for a quick try.
"""

import shutil
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Scratch, added, medians, ratio, run, scratch, timed

DIVISOR = int(sys.argv[1]) if len(sys.argv) > 1 else 1
FILES, COMMITS, MANY_FILES = 20_000 // DIVISOR, 5_000 // DIVISOR, 100_000 // DIVISOR


def history(files: int, commits: int) -> Iterator[str]:
    """For `git fast-import`: a commit of distinct 1 kB files, then commits that change ten each."""
    for commit in range(commits):
        yield "commit refs/heads/main\n"
        yield f"committer bench <bench@example.invalid> {commit} +0000\ndata 0\n"
        changed = ((commit * 10 + step) * 7 % files for step in range(10))
        for index in changed if commit else range(files):
            content = f"{index:9}\n" * 99 + f"{commit:9}\n"
            yield f"M 100644 inline {index // 100}/{index}.txt\ndata {len(content)}\n{content}\n"


def repository(bench: Scratch, name: str, files: int, commits: int) -> Path:
    repo = bench.root / name
    run(["git", "init", "--bare", "--initial-branch=main", repo])
    run(["git", "-C", repo, "fast-import"], text="".join(history(files, commits)))
    run(["git", "-C", repo, "repack", "-a", "-d", "-f"])
    return repo


def against_clone(bench: Scratch, name: str, clone: list[str]) -> list[float]:
    """The median times of the clone, of the clone with a `sync`, of staging, and of staging again.
    Staging waits until its files are on the disk, and a clone alone does not."""
    bench.pinhole("stage")
    rounds = []
    for index in range(5):
        # Moved aside and not deleted, since a file system is slow to reuse what it has just freed.
        shutil.move(bench.state / "snapshots", bench.root / f"staged-{name}-{index}")
        run(["sync"])
        cloned = timed(partial(run, ["git", "clone", *clone, bench.root / f"{name}-{index}"]))
        synced = cloned + timed(partial(run, ["sync"]))
        stage = partial(bench.pinhole, "stage")
        rounds.append((cloned, synced, timed(stage), timed(stage)))
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def staging(bench: Scratch) -> None:
    url = repository(bench, "repo", FILES, COMMITS).as_uri()
    bench.serve({"bench/repo": url})
    clone, synced, first, again = against_clone(bench, "shallow", ["--depth=1", url])
    what = f"Staging {FILES:,} files from a URL, against `git clone --depth 1`"
    ratio(what, first, clone, "at most 1.2")
    ratio("The same, against the clone and a `sync`", first, synced, "")
    ratio("Staging them again, against the clone", again, clone, "under 0.05")

    bench.serve({"bench/repo": url}, history=True)
    clone, synced, first, _ = against_clone(bench, "full", [url])
    what = f"Staging them with a `history` of {COMMITS:,} commits, against `git clone`"
    ratio(what, first, clone, "at most 1.5")
    ratio("The same, against the clone and a `sync`", first, synced, "")


def verifying(bench: Scratch) -> None:
    """Once a snapshot is staged, verifying it is the only part of `stage` that grows with it."""
    sources = {count: repository(bench, f"of-{count}", count, 1) for count in (1, MANY_FILES)}

    def stage(count: int) -> None:
        bench.serve({f"bench/of-{count}": sources[count]})
        bench.pinhole("stage")

    one, many = medians({str(count): partial(stage, count) for count in sources}, 9).values()
    what = f"Verifying a snapshot of {MANY_FILES:,} files, against one of 1"
    added(what, many, one)


if __name__ == "__main__":
    for measure in (staging, verifying):
        with scratch() as place:
            measure(place)
