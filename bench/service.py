"""How the owner's service scales with its repositories, its callers and its ledger.

usage: service.py [REPOS CALLERS LEDGER_CALLS ROUNDS]
"""

import itertools
import json
import sqlite3
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from harness import (
    ONE_LINE,
    Scratch,
    added,
    launch,
    megabytes,
    named,
    ratio,
    row,
    run,
    scratch,
    timed,
)
from owner import LARGEST_CAP, Owner, Service

REPO = "bench/r0"
TRUE = {"status": "ok", "result": True}
# The calls that a caller may have waiting, and the one that has the turn.
FULL_QUEUE = 17

# A month of calls at 6 bits, in runs of ten, spread evenly over 100 repositories and 200 callers.
# With a million, each repository has used 60,000 bits of the largest cap that there can be.
OLD_CALLS = """
CREATE TEMP TABLE old AS
    WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {count})
    SELECT 'c' || (n / 100 % 200) AS caller, 'c' || (n / 100 % 200) || '.run-' || (n / 10) AS run,
           'bench/r' || (n % 100) AS repo, {now} - ({count} - n) * (2500000000 / {count}) AS at
    FROM numbers;
INSERT INTO runs (id, caller, started, last_used) SELECT run, caller, at, at FROM old GROUP BY run;
INSERT INTO accounts (run, repo, sensitivity, spent) SELECT run, repo, 'internal', '64' FROM old;
INSERT INTO calls (run, kind, repo, sensitivity, reserved, price, ok, mark, caller)
    SELECT run, 'script', repo, 'internal', at, '64', 1, 100, caller FROM old;
INSERT INTO replies SELECT id, run, hex(randomblob(32)), '{{"status":"error"}}' FROM calls;
PRAGMA wal_checkpoint(TRUNCATE);
"""


def ask(service: Service, token: str, label: object) -> None:
    told = service.call(token, "enclave_ask", named(REPO, label))
    if told.reply != TRUE:
        raise SystemExit(f"a call failed: {told}")


class Estate:
    """A service of one size. Each method takes one step, and returns its milliseconds."""

    def __init__(self, bench: Scratch, repos: int, callers: int) -> None:
        self.owner, self.service = Owner(bench, repos, callers), Service(bench)
        self.owner.save()
        self.peak = 0.0
        # git runs this hook whenever a source sends objects, so the file has a byte for each pack.
        self.packs, config = bench.root / "packs", bench.root / "gitconfig"
        config.write_text(f'[uploadpack]\npackObjectsHook = "echo >>{self.packs}; exec"\n')
        bench.env |= {"GIT_CONFIG_GLOBAL": str(config), "PINHOLE_LOG": "debug"}
        # The root file system is the same for any size, so it is built beforehand.
        bench.shim(bench.tree("small", 1))()

    def start(self) -> float:
        run(["sync"])
        return timed(self.service.start)

    def restart(self) -> float:
        self.close()
        return self.start()

    def reload(self) -> float:
        return timed(self.service.reload)

    def refresh(self) -> float:
        """As the service logs it. Between these steps it makes no refresh."""
        seen = len(self.service.log)
        self.refresh_every("2s")
        took = self.service.wait_for("refreshed in ", seen)
        self.refresh_every("1h")
        return float(took.split()[0])

    def refresh_every(self, interval: str) -> None:
        self.owner.settings["refresh"] = interval
        self.owner.save()
        self.service.reload()

    def list_repos(self, caller: int) -> None:
        listed = self.service.call(f"c{caller}", "enclave_repos", {}).reply["repos"]
        if len(listed) != len(self.owner.repos):
            raise SystemExit(f"a caller was shown only {len(listed)} repositories")

    def close(self) -> None:
        if self.service.address:
            self.peak = max(self.peak, megabytes(self.service.process.pid, "VmHWM"))
            self.service.close()


def growth(repos: int, callers: int) -> None:
    """Two services take turns. At the end, all callers of the larger list their grants at once."""
    size = f"{repos:,} repositories and {callers} callers"

    def compare(what: str, step: Callable[[Estate], float], rounds: int) -> None:
        pairs = [(step(large), step(small)) for _ in range(rounds)]
        many, few = map(statistics.median, zip(*pairs, strict=True))
        ratio(f"{what} with {size}, against a tenth of each", many, few, "at most 12")

    with (
        scratch() as one,
        scratch() as other,
        closing(Estate(one, repos // 10, callers // 10)) as small,
        closing(Estate(other, repos, callers)) as large,
    ):
        compare("First start", Estate.start, 1)
        if (fetched := large.packs.stat().st_size) != repos:
            raise SystemExit(f"the first start fetched {fetched} packs, so they are miscounted")
        compare("Restart", Estate.restart, 3)
        row("Packs of objects fetched by 3 restarts", f"{large.packs.stat().st_size - repos}", "0")
        compare("Reload", Estate.reload, 9)
        compare("Refresh", Estate.refresh, 3)
        with ThreadPoolExecutor(callers) as pool:
            list(pool.map(large.list_repos, range(callers)))
    row(f"Peak memory with {size}", f"{large.peak:.1f} MB", "under 100 MB")


def timed_call(owner: Owner, service: Service, label: int) -> tuple[float, float]:
    """Milliseconds to the verdict: from the start of the turn, and from the request."""
    time.sleep(0.05)
    sent = time.time()
    ask(service, "c0", label)
    last = "SELECT at, detail FROM events WHERE boundary = 'settle' ORDER BY id DESC LIMIT 1"
    ((at, detail),) = owner.query(last, "private-log.db")
    # The log rounds the turn's time down to a whole millisecond.
    return json.loads(detail)["ms"] + 0.5, at / 1000 - sent * 1000


def admission(count: int, rounds: int) -> None:
    """Two services and the shim take turns. Each call is held to two caps, so both are summed."""
    with scratch() as one, scratch() as other:
        new, old = Owner(one, 1, 1), Owner(other, 1, 1)
        new.callers[0]["cap"] = old.callers[0]["cap"] = LARGEST_CAP
        with new.serve() as new_service, old.serve() as old_service:
            with closing(sqlite3.connect(other.state / "ledger.db", 60)) as ledger:
                ledger.executescript(OLD_CALLS.format(count=count, now=int(time.time() * 1000)))
            run(["sync"])
            # The service's own enclave waits in the first copy.
            (root,) = one.state.glob("rootfs/*/metered-1")
            text = launch(one.tree("small", 1), ONE_LINE)
            shim = partial(
                one.pinhole, "shim", "run", "--low-priority", f"--root={root}", text=text
            )
            samples = []
            for label in range(rounds):
                calls = *timed_call(new, new_service, label), *timed_call(old, old_service, label)
                time.sleep(0.05)
                samples.append((*calls, timed(shim)))
    new_turn, new_whole, old_turn, old_whole, alone = zip(*samples, strict=True)
    for ledger_has, turns, wholes in (
        ("a new ledger", new_turn, new_whole),
        (f"{count:,} calls in the ledger", old_turn, old_whole),
    ):
        baseline = statistics.median(alone)
        what = f"Admission and launch with {ledger_has}, against the shim"
        added(what, statistics.median_grouped(turns), baseline, "at most +5 ms")
        added("The same, counted from the HTTP request", statistics.median(wholes), baseline)


def fairness(rounds: int) -> None:
    """One caller keeps its queue full. Another asks just after each of some turns has begun."""
    done, is_full, labels = threading.Event(), threading.Event(), itertools.count()

    def crowd(service: Service) -> None:
        while not done.is_set():
            if "waiting already" in service.call("c0", "enclave_ask", named(REPO, next(labels)))[1]:
                is_full.set()

    def last_call(owner: Owner, caller: str) -> int:
        sql = f"SELECT coalesce(max(id), 0) FROM calls WHERE run LIKE '{caller}.%'"
        return int(owner.query(sql)[0][0])

    waits = []
    with scratch() as bench, ThreadPoolExecutor(FULL_QUEUE + 1) as pool:
        owner = Owner(bench, 1, 2)
        with owner.serve() as service:
            crowding = [pool.submit(crowd, service) for _ in range(FULL_QUEUE + 1)]
            try:
                for label in range(rounds):
                    is_full.clear()
                    if not is_full.wait(60):
                        raise SystemExit("the queue did not fill")
                    before = last_call(owner, "c0")
                    while (begun := last_call(owner, "c0")) == before:
                        time.sleep(0.005)
                    ask(service, "c1", label)
                    waits.append(last_call(owner, "c1") - begun)
            finally:
                done.set()
        for thread in crowding:
            thread.result()
    what = f"Turns that a caller waits behind another's full queue, most of {rounds}"
    row(what, f"{max(waits)}", "at most 1")


def main(repos: int = 1_000, callers: int = 200, calls: int = 1_000_000, rounds: int = 50) -> None:
    growth(repos, callers)
    admission(calls, rounds)
    fairness(max(rounds // 5, 1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
