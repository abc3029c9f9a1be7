"""What the benchmarks share. Each compares things within one run, and prints Markdown rows."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

PINHOLE = str(Path(os.environ.get("PINHOLE_BIN", "target/release"), "pinhole").resolve())
BOOLEAN = {"type": "boolean"}
ONE_LINE = "print('true')"
# Where `with-peers` and `build-peers` put the programs that Pinhole is compared with.
PEERS = Path(os.environ.get("PEERS", "target/e2e-tools/bench")).resolve()
NOT_BUILT = "not measured; run `just bench-peers`"

# A named question with the same script. Its argument serves only to tell requests apart.
QUESTION = {
    "about": "A one-line script",
    "script": "question.py",
    "schema": BOOLEAN,
    "arguments": {"label": {"type": "string", "maxLength": 40}},
}

Action = Callable[[], object]


class Scratch:
    """A temporary state directory, and the commands that use it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.state = root / "state"
        self.workflow = root / "workflow.yml"
        self.workspace = root / "workspace"
        self.workspace.mkdir()
        (root / "question.py").write_text(ONE_LINE)
        self.env = {name: value for name, value in os.environ.items() if "PINHOLE" not in name}
        self.env |= {"PINHOLE_STATE": str(self.state), "PINHOLE_WORKFLOW": str(self.workflow)}

    def pinhole(self, *args: str, text: str = "") -> str:
        return run([PINHOLE, *args], text=text, env=self.env, cwd=self.workspace)

    def start(self, *args: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [PINHOLE, *args],
            env=self.env,
            cwd=self.workspace,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def tree(self, name: str, files: int) -> Path:
        """A folder of distinct 1 kB files, a hundred to a subfolder."""
        for index in range(files):
            path = self.root / name / str(index // 100) / f"{index}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{index:9}\n" * 100)
        return self.root / name

    def serve(
        self, sources: Mapping[str, object], sensitivity: str = "public", **keys: object
    ) -> None:
        """Writes a workflow with a script entry for these repositories, each with `keys`."""
        repos = [{"repo": repo, "sensitivity": sensitivity} | keys for repo in sources]
        entry = {"script": {}, "repos": repos, "max-invocations": 1_000_000, "timeout": 20}
        self.workflow.write_text(json.dumps({"enclaves": [entry]}))
        self.env["PINHOLE_SOURCE"] = "\n".join(f"{repo}={at}" for repo, at in sources.items())

    def shim(self, snapshot: Path, script: str = ONE_LINE) -> Action:
        text = launch(snapshot, script)
        return lambda: self.pinhole("shim", "run", text=text)


@contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="pinhole-bench-") as root:
        yield Scratch(Path(root))


def built_peer(folder: str, name: str) -> Path | None:
    program = PEERS / folder / "bin" / name
    return program if program.exists() else None


def launch(snapshot: Path, script: str) -> str:
    members = {"version": 1, "kind": "script", "schema": BOOLEAN}
    return json.dumps(members | {"snapshot": str(snapshot), "script": script})


def request(repo: str) -> dict[str, object]:
    return {"privateRepo": repo, "schema": BOOLEAN, "script": ONE_LINE}


def named(repo: str, label: object = "") -> dict[str, object]:
    return {"privateRepo": repo, "question": "q", "arguments": {"label": str(label)}}


def tool_call(tool: str, arguments: object) -> str:
    params = {"name": tool, "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})


def run(
    command: Sequence[object],
    text: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=text, env=env, cwd=cwd, text=True, capture_output=True, check=False
    )
    if done.returncode:
        raise SystemExit(f"{words[0]} failed: {done.stdout}{done.stderr}")
    return done.stdout


def timed(action: Action) -> float:
    """In milliseconds."""
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def interleave(actions: Mapping[str, Action], rounds: int) -> dict[str, list[float]]:
    """Times each action once a round, after a round to warm up."""
    samples: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(rounds + 1):
        for name, action in actions.items():
            # The kernel takes namespaces apart in the background, at the next action's expense.
            time.sleep(0.02)
            samples[name].append(timed(action))
    return {name: times[1:] for name, times in samples.items()}


def medians(actions: Mapping[str, Action], rounds: int) -> dict[str, float]:
    return {name: statistics.median(times) for name, times in interleave(actions, rounds).items()}


def megabytes(pid: int, field: str) -> float:
    """VmRSS is a process's memory now, and VmHWM its peak."""
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return int(status[field].split()[0]) * 1024 / 1e6


def row(what: str, measured: str, target: str = "") -> None:
    print(f"| {what} | {measured} | {target} |", flush=True)


def ratio(what: str, ours: float, theirs: float, target: str) -> None:
    row(what, f"{ours / theirs:.2f} ({ours:.1f} against {theirs:.1f} ms)", target)


def added(what: str, ours: float, theirs: float, target: str = "") -> None:
    row(what, f"{ours - theirs:+.1f} ms ({ours:.1f} against {theirs:.1f})", target)
