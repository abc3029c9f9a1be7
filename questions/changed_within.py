"""Did a commit change `path`, a file or a folder, in the last `days` days?

A change counts from when it reached the snapshot's branch, which for merged work is the date of
the merge. The repository needs `history: true`.
"""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path, PurePosixPath

from parts.query import NO, UNKNOWN, YES, any_of, run

DAY = 24 * 60 * 60


def git(repo: Path, *arguments: str) -> str:
    # With --literal-pathspecs, `*` and `:(exclude)` are parts of a name like any other.
    command = ["git", "--git-dir", str(repo / ".git"), "--literal-pathspecs", *arguments]
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    return os.fsdecode(subprocess.check_output(command, cwd=repo, env=environment))


def answer(repo: Path, path: str, days: int) -> str:
    wanted = PurePosixPath(path.lstrip("/"))
    if not (repo / ".git").is_dir() or not path or ".." in wanted.parts:
        return UNKNOWN
    # This history says nothing of what lies behind a link or in a submodule.
    for parent in list(wanted.parents)[:-1]:
        if git(repo, "ls-tree", "HEAD", "--", str(parent)).startswith(("120000", "160000")):
            return UNKNOWN

    now = time.time()
    since = now - days * DAY
    # Where a history is cut short, its oldest commit seems to add every file.
    shallow = repo / ".git/shallow"
    cut = shallow.read_text().split() if shallow.exists() else []

    def judge(line: str) -> str:
        date, commit = line.split()
        if int(date) < since:
            return NO
        return UNKNOWN if commit in cut or int(date) > now + DAY else YES

    # Dates need not be in order, so `--since` could stop too early.
    history = ["rev-list", "--first-parent", "--timestamp", "HEAD"]
    changes = git(repo, *history, "--", str(wanted)).splitlines()
    if cut:
        changes += git(repo, *history, "--max-parents=0").splitlines()
    return any_of(map(judge, changes))


if __name__ == "__main__":
    run(answer)
