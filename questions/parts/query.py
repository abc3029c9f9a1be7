"""Runs a question: reads its arguments, and prints its answer as JSON."""

from __future__ import annotations

import json
import signal
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

YES, NO, UNKNOWN = "yes", "no", "unknown"

# An enclave is killed after 30 s by default. Stopping sooner turns that error into `unknown`.
TIME_LIMIT_SECONDS = 25


class OutOfTime(BaseException):
    """Not an `Exception`, so that no handler for a bad file catches it."""


def any_of(answers: Iterable[str]) -> str:
    """One `yes` decides. Otherwise a single `unknown` is enough to rule out `no`."""
    result = NO
    for one in answers:
        if one == YES:
            return YES
        if one == UNKNOWN:
            result = UNKNOWN
    return result


def run(question: Callable[..., str], query: Path = Path("/query")) -> None:
    """Calls `question` with the snapshot's path and the arguments by name."""

    def stop(*_: object) -> None:
        raise OutOfTime

    arguments = json.loads((query / "arguments.json").read_bytes())
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, TIME_LIMIT_SECONDS)
    try:
        result = question((query / "repo").resolve(), **arguments)
    except (OutOfTime, Exception):  # noqa: BLE001
        # The asker has paid already. Only the owner sees the cause, with `pinhole try`.
        traceback.print_exc()
        result = UNKNOWN
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    print(json.dumps(result))
