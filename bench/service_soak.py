"""Many callers ask a service that is reloaded, refreshed, hung up on and killed meanwhile.

usage: service_soak.py [CALLS CALLERS]

The calls come in five equal stages. Only the first two have kills, so that one process serves the
last three. It is measured after the third, when it is warm, and again after the fifth.
"""

import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from harness import megabytes, named, row, scratch
from owner import PATIENCE_SECONDS, Owner, Service, Told, caller

REPOS, JOBS, STAGES, KILLS_IN_A_STAGE = 10, 8, 5, 5
# The answer is random, so a call that ran twice would seldom give the same reply.
SCRIPT = "import os\nprint(os.urandom(1)[0])"
SCHEMA = {"type": "integer", "minimum": 0, "maximum": 255}
PRICE = 8 + 5
# The allocator's own share varies by about this much from one moment to the next.
MEMORY_SLACK = 1.1


class Call(NamedTuple):
    number: int
    caller: str
    repo: str

    def request(self) -> tuple[str, object]:
        """One in fifty is the caller's own script, whose free check waits for all turns to end."""
        if hash((self.number, 0)) % 50:
            return "enclave_ask", named(self.repo, self.number)
        script = f"{SCRIPT} # {self.number}"
        return "enclave_run_script", {"privateRepo": self.repo, "schema": SCHEMA, "script": script}


class Soak:
    def __init__(self, owner: Owner, service: Service) -> None:
        self.owner, self.service = owner, service
        self.told: dict[Call, Told] = {}
        self.upsets: Counter[str] = Counter()
        self.given_up = threading.Event()

    def ask(self, call: Call, hangs_up: bool = False) -> Told:
        """Asks until there is a reply, as a client does whose connection has broken."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and not self.given_up.is_set():
            try:
                if hangs_up:
                    with closing(self.service.send(call.caller, *call.request())):
                        time.sleep(random.random())
                    self.upsets["dropped connections"] += 1
                return self.service.call(call.caller, *call.request())
            except (ConnectionError, HTTPException):
                time.sleep(0.2)
        raise SystemExit(f"no reply to {call}")

    def stage(self, calls: list[Call], kills: int) -> None:
        def work(name: str) -> None:
            for call in (call for call in calls if call.caller == name):
                self.told[call] = self.ask(call, hangs_up=random.random() < 0.1)

        kill_at = [len(self.told) + len(calls) * n // (kills + 1) for n in range(kills, 0, -1)]
        names = {call.caller for call in calls}
        with ThreadPoolExecutor(len(names)) as pool:
            working = [pool.submit(work, name) for name in names]
            try:
                while wait(working, random.uniform(0.5, 2.5)).not_done:
                    if kill_at and len(self.told) >= kill_at[-1]:
                        kill_at.pop()
                        self.service.kill()
                        self.service.start()
                        self.upsets["kills"] += 1
                    else:
                        self.change()
            except BaseException:
                self.given_up.set()
                raise
        for thread in working:
            thread.result()

    def change(self) -> None:
        """Gives a repository a new commit, and replaces a caller that asks nothing."""
        self.upsets["reloads and commits"] += 1
        number = self.upsets["reloads and commits"]
        self.owner.commit(random.randrange(REPOS), str(number))
        self.owner.callers[-1] = caller(f"idle{number}")
        self.owner.save()
        self.service.reload()

    def census(self) -> dict[str, float]:
        """The least of each count over some seconds, since refreshes go on meanwhile."""
        pid, state = self.service.process.pid, self.owner.bench.state
        pinned = self.owner.query("SELECT repo, commit_id FROM accounts")
        needed = {state / "snapshots" / repo / str(commit) for repo, commit in pinned}

        def count() -> dict[str, float]:
            time.sleep(0.25)
            newest = {link.resolve() for link in state.glob("snapshots/*/*/.newest")}
            snapshots = {tree.parent.resolve() for tree in state.glob("snapshots/*/*/*/tree")}
            return {
                "memory in MB": round(megabytes(pid, "VmRSS"), 1),
                "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
                "snapshots that no run needs": len(snapshots - needed - newest),
                "metered copies of the root": len(list(state.glob("rootfs/*/metered-*/usr"))),
                "unmetered copies": len(list(state.glob("rootfs/*/unmetered-*/usr"))),
            }

        counts = [count() for _ in range(20)]
        return {what: min(one[what] for one in counts) for what in counts[0]}


def verdict(what: str, measured: object, target: str, holds: bool) -> bool:
    row(what, f"{measured}" if holds else f"**{measured}**", target)
    return holds


def judge_caps(soak: Soak, caps: dict[str, int]) -> list[bool]:
    """Counts what the callers were told, and so does not rely on the ledger."""
    spent: Counter[tuple[str, str]] = Counter()
    for call in (call for call, told in soak.told.items() if not told.reason):
        spent.update({(call.repo, call.repo): PRICE, (call.caller, call.repo): PRICE})
    left = [caps[payer] - bits for (payer, _), bits in spent.items() if payer in caps]
    passed, reached = sum(bits < 0 for bits in left), sum(bits < PRICE for bits in left)
    reasons = [told.reason for told in soak.told.values() if told.reason]
    others = [reason for reason in reasons if " cap of " not in reason]
    return [
        verdict("Caps passed", f"{passed} of the {reached} reached", "0", passed == 0 < reached),
        verdict("Calls refused at a cap", len(reasons) - len(others), "", True),
        verdict(
            "Calls refused otherwise", " ".join([f"{len(others)}", *{*others}]), "0", not others
        ),
    ]


def judge_replies(soak: Soak) -> list[bool]:
    replies = {call: told for call, told in soak.told.items() if not told.reason}
    with ThreadPoolExecutor(JOBS) as pool:
        again = pool.map(soak.ask, replies)
        lost = sum(first != second for first, second in zip(replies.values(), again, strict=True))
    ((charges, killed),) = soak.owner.query(
        "SELECT count(*), count(*) - count(mark) FROM calls WHERE price IS NOT NULL"
    )
    errors = sum(told.reply["status"] == "error" for told in replies.values())
    return [
        verdict("Kept replies lost", f"{lost} of {len(replies):,}", "0", lost == 0),
        verdict("Charges", f"{charges:,}", "one for each reply", charges == len(replies)),
        verdict("Error replies", errors, f"the {killed} turns that were killed", errors == killed),
    ]


def judge_growth(warm: dict[str, float], last: dict[str, float]) -> list[bool]:
    most = warm | {
        "memory in MB": round(warm["memory in MB"] * MEMORY_SLACK, 1),
        "snapshots that no run needs": 0,
        # A copy is made whenever more are in use at once than ever before. Beside the calls, an
        # enclave that was started ahead has one, and so has a reload while it checks the host.
        "metered copies of the root": JOBS + 2,
        # One for a free check, and one in which the next waits.
        "unmetered copies": 2,
    }
    return [
        verdict(
            f"Growth of {what}",
            f"{warm[what]} to {now}",
            f"at most {most[what]}",
            now <= most[what],
        )
        for what, now in last.items()
    ]


def main(count: int = 5_000, callers: int = 50) -> None:
    calls = [Call(n, f"c{n % callers}", f"bench/r{random.randrange(REPOS)}") for n in range(count)]
    # Two repositories and two callers are asked, or ask, for more than their caps allow.
    caps = {f"bench/r{index}": PRICE * (count // REPOS * 3 // 4) for index in range(2)}
    caps |= {f"c{index}": PRICE * max(count // REPOS // callers // 2, 1) for index in range(2)}
    day = time.gmtime().tm_yday
    with scratch() as bench:
        owner = Owner(bench, REPOS, callers + 1)
        (bench.root / "question.py").write_text(SCRIPT)
        owner.question["schema"] = SCHEMA
        owner.settings |= {"jobs": JOBS, "refresh": "3s"}
        for index in range(2):
            owner.repos[index]["cap"] = f"{caps[f'bench/r{index}']}/30d"
            owner.callers[index]["cap"] = f"{caps[f'c{index}']}/30d"
        with owner.serve() as service:
            soak, censuses = Soak(owner, service), []
            for stage in range(STAGES):
                some = calls[count * stage // STAGES : count * (stage + 1) // STAGES]
                soak.stage(some, KILLS_IN_A_STAGE if stage < 2 else 0)
                if stage in (2, 4):
                    censuses.append(soak.census())
            upsets = ", ".join(f"{times} {what}" for what, times in sorted(soak.upsets.items()))
            row(f"{count:,} calls from {callers} callers", upsets)
            held = judge_caps(soak, caps) + judge_replies(soak) + judge_growth(*censuses)
    if day != time.gmtime().tm_yday:
        raise SystemExit("a caller's run ends at midnight UTC, with its kept replies; try again")
    if not all(held):
        warnings = Counter(line for line in service.log if "warning" in line)
        raise SystemExit("".join(["the rows in bold have failed\n", *list(warnings)[:20]]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
