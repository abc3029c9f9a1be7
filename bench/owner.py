"""An owner's repositories, workflow and service, for the benchmarks of the service."""

import hashlib
import json
import shutil
import signal
import sqlite3
import subprocess
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

from harness import PINHOLE, QUESTION, Scratch, run, tool_call

LARGEST_CAP = "65536/30d"
PATIENCE_SECONDS = 600


class Told(NamedTuple):
    reply: dict[str, Any]
    reason: str
    """Why the call was refused. Empty if it was not."""


class Owner:
    """The repositories `bench/r0`…, each with a git source of its own, and the callers `c0`…, who
    may ask anything. A caller's token is its name."""

    def __init__(self, bench: Scratch, repos: int, callers: int) -> None:
        self.bench = bench
        terms = {"sensitivity": "internal", "bits": 1024, "cap": LARGEST_CAP}
        self.repos = [{"repo": f"bench/r{index}"} | terms for index in range(repos)]
        self.callers = [caller(f"c{index}") for index in range(callers)]
        self.settings: dict[str, object] = {"callers": self.callers}
        self.question = dict(QUESTION)

        run(["git", "init", "--bare", "--template=", "--initial-branch=main", self.source(0)])
        self.commit(0, "first")
        for index in range(1, repos):
            shutil.copytree(self.source(0), self.source(index))
        urls = (f"bench/r{index}={self.source(index).as_uri()}" for index in range(repos))
        bench.env["PINHOLE_SOURCE"] = "\n".join(urls)

    def source(self, index: int) -> Path:
        return self.bench.root / f"r{index}"

    def commit(self, index: int, content: str) -> None:
        """Replaces the repository's history with one commit, of one file."""
        commands = (
            "commit refs/heads/main\ncommitter bench <bench@example.invalid> 0 +0000\ndata 0\n"
            f"M 100644 inline file\ndata {len(content)}\n{content}\n"
        )
        run(["git", "-C", self.source(index), "fast-import", "--force"], text=commands)

    def save(self) -> None:
        entry = {"script": {}, "repos": self.repos, "max-invocations": 1_000_000, "timeout": 9}
        workflow = {"enclaves": [entry], "questions": {"q": self.question}}
        draft = self.bench.workflow.with_suffix(".draft")
        draft.write_text(json.dumps(workflow | {"service": self.settings}))
        draft.replace(self.bench.workflow)

    @contextmanager
    def serve(self) -> Iterator["Service"]:
        self.save()
        with closing(Service(self.bench)) as service:
            service.start()
            yield service

    def query(self, sql: str, database: str = "ledger.db") -> list[Any]:
        with closing(sqlite3.connect(self.bench.state / database, PATIENCE_SECONDS)) as connection:
            return connection.execute(sql).fetchall()


def caller(name: str) -> dict[str, object]:
    digest = hashlib.sha256(name.encode()).hexdigest()
    return {"name": name, "token-sha256": digest, "repos": ["bench/*"], "ask": ["script", "q"]}


class Service:
    """`pinhole serve --http` on loopback. It can be killed and started again."""

    process: "subprocess.Popen[str]"

    def __init__(self, bench: Scratch) -> None:
        self.bench = bench
        self.address = ""
        self.log: list[str] = []
        self.logged = threading.Condition()

    def start(self) -> None:
        """Returns once everything is staged."""
        command, seen = [PINHOLE, "serve", "--http", "127.0.0.1:0"], len(self.log)
        self.process = subprocess.Popen(
            command, env=self.bench.env, text=True, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        threading.Thread(target=self.read_log, args=[self.process], daemon=True).start()
        self.address = self.wait_for("serving ", seen).split("/")[2]

    def kill(self) -> None:
        self.address = ""
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.address = ""
        self.process.terminate()
        self.process.wait()

    def reload(self) -> None:
        seen = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        self.wait_for("reloaded the workflow", seen)

    def read_log(self, process: "subprocess.Popen[str]") -> None:
        for line in process.stderr or []:
            with self.logged:
                self.log.append(line)
                self.logged.notify_all()

    def wait_for(self, text: str, seen: int) -> str:
        """Waits for a line with `text`, past the first `seen` lines. Returns the rest of it."""
        with self.logged:
            for _ in range(PATIENCE_SECONDS):
                if line := self.logged.wait_for(lambda: self.find(text, seen), 1):
                    return line.split(text)[1]
                if self.process.poll() is not None:
                    break
        raise SystemExit(f"the service did not say {text!r}:\n{''.join(self.log[-20:])}")

    def find(self, text: str, seen: int) -> str:
        return next((line for line in self.log[seen:] if text in line), "")

    def send(self, token: str, tool: str, arguments: object) -> HTTPConnection:
        """Leaves the response unread."""
        if not (address := self.address):
            raise ConnectionError("the service is not running")
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        connection = HTTPConnection(address, timeout=PATIENCE_SECONDS)
        connection.request("POST", "/mcp", tool_call(tool, arguments).encode(), headers)
        return connection

    def call(self, token: str, tool: str, arguments: object) -> Told:
        with closing(self.send(token, tool, arguments)) as connection:
            response = connection.getresponse()
            body = response.read().decode()
        if response.status != 200 or '"result"' not in body:
            raise SystemExit(f"{tool} got {response.status}: {body}")
        result = json.loads(body[body.index("{") :])["result"]
        reasons = (block["text"] for block in result["content"][1:])
        return Told(result["structuredContent"], "".join(reasons))
