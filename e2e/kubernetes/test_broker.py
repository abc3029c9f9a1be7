"""`--kubernetes`, as the account of deploy/broker.yaml and with no kubeconfig.

One test runs the broker in a real pod. The others, which need to signal it or talk to it, run it on
the node with the files and variables that a pod of that account gets.
"""

import json
import os
import secrets
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from deployed import ROOT, SOURCE, deployable
from observer import (
    BOOLEAN,
    ERROR,
    IMAGE,
    SNAPSHOTS,
    TRUE,
    Observer,
    is_a_question_running,
    kubectl,
    pods,
    wait_until,
)

CANARY = secrets.token_hex(16)
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# The start of the log of a free check that finds no mistake.
CHECKED = 'stdout F {"status":"ok","result":["ok",'
FIRST = ("--repo", "acme/r0", *BOOLEAN)
# Every fifth repository has its secret sent out in place of an answer.
SWEEP = """
import sys
number, secret = open('repo/secret').read().split()
print(secret, file=sys.stderr)
print(secret if int(number) % 5 == 4 else number)
"""


class Broker(unittest.TestCase):
    def setUp(self) -> None:
        self.addCleanup(kubectl, "delete", "pods", "--all", "--now")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        ACCOUNT.mkdir(parents=True, exist_ok=True)
        (ACCOUNT / "token").write_text(kubectl("create", "token", "broker").strip())
        (ACCOUNT / "ca.crt").write_text(Path("/run/cluster/apiserver.crt").read_text())
        (ACCOUNT / "namespace").write_text("pinhole")
        self.environment = {
            **{name: value for name, value in os.environ.items() if name != "KUBECONFIG"},
            "KUBERNETES_SERVICE_HOST": "10.89.0.1",
            "KUBERNETES_SERVICE_PORT": "443",
            "PINHOLE_WORKFLOW": str(self.folder / "workflow.yaml"),
            "PINHOLE_STATE": str(self.folder / "state"),
            "PINHOLE_RUN": "test",
            "PINHOLE_NAMESPACE": "pinhole",
            "PINHOLE_IMAGE": IMAGE,
            "PINHOLE_VOLUME": "snapshots",
            "PINHOLE_SNAPSHOTS": str(SNAPSHOTS),
        }
        self.workflow(1)

    def tearDown(self) -> None:
        wait_until(lambda: not pods())

    def workflow(self, count: int, entry: dict[str, object] | None = None) -> None:
        sources = {f"acme/r{number}": self.folder / str(number) for number in range(count)}
        for source in sources.values():
            source.mkdir(exist_ok=True)
            (source / "secret").write_text(f"{source.name} {CANARY}")
        repos = [{"repo": repo, "sensitivity": "internal"} for repo in sources]
        enclave = {**(entry or {"script": None}), "repos": repos, "cpu-limit": 0.25}
        (self.folder / "workflow.yaml").write_text(json.dumps({"enclaves": [enclave]}))
        self.environment["PINHOLE_SOURCE"] = "\n".join(f"{r}={s}" for r, s in sources.items())

    def start(self, command: str, *arguments: str) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        broker = subprocess.Popen(
            ["pinhole", command, "--kubernetes", *arguments],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            env=self.environment,
            process_group=0,
        )
        return self.enterContext(broker)

    def finish(self, command: str, *arguments: str) -> tuple[int, str, str]:
        broker = self.start(command, *arguments)
        printed, complaint = broker.communicate()
        return broker.returncode, printed, complaint

    def charged(self) -> int:
        command = ["pinhole", "report", "--format", "jsonl"]
        rows = subprocess.check_output(command, env=self.environment, text=True).splitlines()
        return sum(json.loads(row)["bits"] for row in rows)

    def test_the_example_pod_of_a_broker_answers(self) -> None:
        example = deployable("broker-pod.yaml")
        example = example.replace("https://git.example.com/acme/billing", SOURCE)
        kubectl("apply", "--filename", "-", given=example)

        def phases() -> dict[str, str]:
            return {pod["metadata"]["name"]: pod["status"]["phase"] for pod in pods()}

        wait_until(lambda: phases()["broker"] in ("Succeeded", "Failed"))
        log = kubectl("logs", "broker")
        kubectl("delete", "pod", "broker")
        self.assertEqual(log, TRUE)

    def test_a_sweep_of_20_repositories_shows_no_canary(self) -> None:
        self.workflow(20)
        schema = ("--schema", '{"type":"integer","minimum":0,"maximum":19}')
        with Observer() as observer:
            _, rows, complaint = self.finish("sweep", "--json", "-j5", *schema, "--script", SWEEP)
        answers = [(row["repo"], row.get("result")) for row in map(json.loads, rows.splitlines())]
        self.assertEqual(answers, [(f"acme/r{n}", None if n % 5 == 4 else n) for n in range(20)])
        checks = [line for line in observer.logs() if line.startswith(CHECKED)]
        self.assertEqual((len(observer.logs()), len(checks)), (21, 1))
        self.assertEqual(observer.logs().count(f"stdout F {ERROR.strip()}"), 4)
        self.assertEqual(observer.places_with(CANARY), set())
        self.assertNotIn(CANARY, rows + complaint)
        self.assertEqual(self.charged(), 20 * 10)

    def test_a_script_arrives_as_written_and_runs_as_it_would_locally(self) -> None:
        script = """# $(HOSTNAME) $$ $$$ é "'\\
source = open(__file__, 'rb').read()
print('true' if (source.count(bytes([36])), len(source)) == (6, 65536) else 'false')
"""
        script += "#" * (65536 - len(script.encode()))
        (self.folder / "script.py").write_text(script)
        script_file = ("--script", str(self.folder / "script.py"))
        self.assertEqual(self.finish("call", *FIRST, *script_file), (0, TRUE, ""))

    def test_a_wrong_volume_is_an_error_and_not_an_empty_repository(self) -> None:
        elsewhere = ("--snapshots", self.enterContext(tempfile.TemporaryDirectory()))
        done = self.finish("call", *FIRST, *elsewhere, "--script", "print('true')")
        self.assertEqual(done, (1, ERROR, ""))

    def test_serve_answers_an_mcp_client(self) -> None:
        client = {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        request = {
            "privateRepo": "acme/r0",
            "schema": {"type": "boolean"},
            "script": "print('true')",
        }
        call = {"name": "enclave_run_script", "arguments": request}
        with Observer() as observer:
            server = self.start("serve")
            assert server.stdin and server.stdout
            for message in (
                {"id": 1, "method": "initialize", "params": hello},
                {"method": "notifications/initialized"},
                {"id": 2, "method": "tools/call", "params": call},
            ):
                print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            response = next(m for m in map(json.loads, server.stdout) if m.get("id") == 2)
        self.assertEqual(response["result"]["structuredContent"], json.loads(TRUE))
        check, answer = sorted(observer.logs())
        self.assertTrue(check.startswith(CHECKED), check)
        self.assertEqual(answer, f"stdout F {TRUE.strip()}")

    def test_a_pod_is_removed_when_its_broker_is_killed(self) -> None:
        broker = self.start("call", *FIRST, "--script", "import time; time.sleep(25)")
        wait_until(is_a_question_running)
        os.killpg(broker.pid, signal.SIGKILL)
        wait_until(lambda: not pods())
        self.assertEqual(self.charged(), 6)

    def test_a_later_broker_removes_only_expired_pods(self) -> None:
        example = ROOT / "deploy/pod.yaml"
        for name, expires in ("expired", 1), ("live", 1 << 40):
            # It stays pending, for want of this scheduler.
            pod = example.read_text().replace("\nspec:", "\nspec:\n  schedulerName: none")
            kubectl("create", "--filename", "-", given=pod.replace("question", name))
            kubectl("label", "pod", name, f"pinhole.dev/expires={expires}")
        self.assertEqual(self.finish("call", *FIRST, "--script", "print('true')"), (0, TRUE, ""))
        wait_until(lambda: [pod["metadata"]["name"] for pod in pods()] == ["live"])
        kubectl("delete", "pod", "live")

    def test_what_a_pod_cannot_do_is_refused_at_no_cost(self) -> None:
        script = (*FIRST, "--script", "print('true')")
        deadline = ("--accounting", "exact", "--deadline-ms", "500")
        cases: list[tuple[dict[str, object] | None, tuple[str, ...], int, str]] = [
            ({"script": None, "pids-limit": 5}, script, 2, "cannot carry `pids-limit`"),
            ({"script": None, "timeout": 2341}, script, 2, "at most 2340"),
            ({"agent": {"model": "m"}}, (*FIRST, "--prompt", "?"), 2, "runs no agent"),
            (None, (*script, "--volume", "misspelt"), 2, '"misspelt" not found'),
            (None, (*script, "--namespace", "default"), 2, "forbidden"),
            (None, (*script, "--with", "/usr/bin/git"), 2, "cannot be used with"),
            (None, (*script, *deadline), 1, "leave out deadlineMs"),
        ]
        for entry, arguments, expected_status, expected in cases:
            with self.subTest(expected):
                self.workflow(1, entry)
                status, _, complaint = self.finish("call", *arguments)
                self.assertIn(expected, complaint)
                self.assertEqual(status, expected_status)
        self.assertEqual(self.charged(), 0)
