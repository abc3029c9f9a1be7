"""The administrator's view of the test cluster, in which no canary may turn up."""

import contextlib
import json
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

ERROR = '{"status":"error"}\n'
TRUE = '{"status":"ok","result":true}\n'
BOOLEAN = ("--schema", '{"type":"boolean"}')
IMAGE = "localhost/enclave:test"
SNAPSHOTS = Path("/var/lib/snapshots")
KUBECTL = ["kubectl", "--namespace", "pinhole"]


def kubectl(*arguments: str, given: str = "") -> str:
    return subprocess.check_output([*KUBECTL, *arguments], input=given, text=True)


def pods() -> list[dict[str, Any]]:
    return list(json.loads(kubectl("get", "pods", "--output", "json"))["items"])


def is_a_question_running() -> bool:
    """Whether a pod that is to give a boolean runs. The free check's pod has another schema."""
    running = (pod for pod in pods() if pod["status"]["phase"] == "Running")
    schemas = (pod["metadata"].get("annotations", {}).get("pinhole.dev/schema") for pod in running)
    return BOOLEAN[1] in schemas


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting:\n{kubectl('describe', 'pods')}")
        time.sleep(0.2)


class Observer:
    """Keeps every pod's states, logs and shared files, which the cluster soon discards."""

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(dir="/var/log"))
        self.volume_files: list[str] = []
        with (self.folder / "states").open("w") as states:
            watch = [*KUBECTL, "get", "pods", "--watch", "--output", "json"]
            self.watch = subprocess.Popen(watch, stdout=states)
        self.collector = threading.Thread(target=self.collect)
        self.collector.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.watch.kill()
        self.watch.wait()
        self.collector.join()

    def collect(self) -> None:
        earlier = set(Path("/var/log/pods").glob("*"))
        while self.watch.returncode is None:
            with contextlib.suppress(FileNotFoundError):
                for log in Path("/var/log/pods").glob("*/*/*.log"):
                    link = self.folder / "-".join(log.parts[-3:])
                    if log.parents[1] not in earlier and not link.exists():
                        link.hardlink_to(log)
                for path in Path("/var/lib/kubelet/pods").glob("*/volumes/*empty-dir/*/*"):
                    if path.is_file():
                        self.volume_files.append(path.read_text())
            time.sleep(0.05)

    def logs(self) -> list[str]:
        """Each line of a container's log, without its time."""
        lines = (line for log in self.folder.glob("*.log") for line in log.read_text().splitlines())
        return [line.split(" ", 1)[1] for line in lines]

    def places_with(self, text: str) -> set[str]:
        places = {
            "status": (self.folder / "states").read_text(),
            "events": kubectl("get", "events", "--all-namespaces", "--output", "json"),
            "log": "\n".join(self.logs()),
            "volume": "".join(self.volume_files),
            **{log.name: log.read_text() for log in Path("/var/log").glob("*.log")},
        }
        return {place for place, content in places.items() if text in content}
