"""deploy/service.yaml, set up and operated as docs/deploying.md does."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from deployed import SOURCE, deployable
from observer import (
    BOOLEAN,
    ERROR,
    KUBECTL,
    TRUE,
    Observer,
    is_a_question_running,
    kubectl,
    pods,
    wait_until,
)

YES = '{"status":"ok","result":"yes"}\n'
NO = '{"status":"ok","result":"no"}\n'
CERTIFICATE = """openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=test -keyout tls.key -out tls.crt
-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"""


def owner(*arguments: str) -> str:
    return kubectl("exec", "deployment/pinhole", "--", "pinhole", *arguments)


def calls() -> list[int]:
    """The price of each call in the latest run."""
    return [json.loads(row)["bits"] for row in owner("report", "--format=jsonl").splitlines()]


class Service(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.starter = self.run_here("pinhole", "init", "--service", "acme/billing")
        self.configure("ask: [has-file, script], approve: [script]")
        kubectl("create", "configmap", "service-questions", f"--from-file={self.folder}/questions")
        self.run_here(*CERTIFICATE.split())
        self.run_here(*KUBECTL, "create", "secret", "tls", "tls", "--cert=tls.crt", "--key=tls.key")
        variables = (
            "GITHUB_SERVER_URL=http://127.0.0.1:9",
            f"PINHOLE_SOURCE=acme/billing={SOURCE}",
        )
        literals = (f"--from-literal={variable}" for variable in variables)
        kubectl("create", "secret", "generic", "environment", *literals)
        kubectl("apply", "--filename=-", given=deployable("service.yaml"))
        self.addCleanup(wait_until, lambda: not pods())
        self.addCleanup(kubectl, "delete", "deployment", "pinhole")
        self.connect()

    def run_here(self, *command: str) -> str:
        return subprocess.check_output(
            command, cwd=self.folder, text=True, stderr=subprocess.DEVNULL
        )

    def configure(self, grants: str) -> None:
        """Stores the workflow of `init`, with one caller that has a new token."""
        made = json.loads(self.run_here("pinhole", "token", "--json"))
        self.token = made["token"]
        caller = f'name: laptop, token-sha256: "{made["tokenSha256"]}", repos: [acme/billing]'
        workflow = self.starter.replace("callers: []", f"callers: [{{{caller}, {grants}}}]")
        workflow = workflow.replace("sensitivity: confidential", "sensitivity: internal")
        (self.folder / "workflow.yml").write_text(workflow)
        create = ("create", "configmap", "service-workflow", "--dry-run=client", "--output=yaml")
        manifest = kubectl(*create, f"--from-file={self.folder}/workflow.yml")
        kubectl("apply", "--filename=-", given=manifest)

    def connect(self) -> None:
        """Waits until the service is ready. There is no kube-proxy, so kubectl leads to it."""
        try:
            kubectl("rollout", "status", "deployment/pinhole", "--timeout=6m")
        except subprocess.CalledProcessError:
            self.fail(kubectl("describe", "pods") + kubectl("logs", "deployment/pinhole"))
        command = [*KUBECTL, "port-forward", "--address=127.0.0.1", "service/pinhole", ":443"]
        forward = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(forward.kill)
        assert forward.stdout
        self.url = "https://{}/mcp".format(*re.findall(r"from (\S+)", forward.stdout.readline()))

    def start(self, *request: str) -> subprocess.Popen[str]:
        trust = {"PINHOLE_TOKEN": self.token, "SSL_CERT_FILE": str(self.folder / "tls.crt")}
        command = ["pinhole", "call", "--remote", self.url, "--repo", "acme/billing", *request]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, env={**os.environ, **trust}, stdout=pipe, stderr=pipe, text=True
        )

    def ask(self, *request: str) -> tuple[str, str]:
        return self.start(*request).communicate()

    def has_file(self, pattern: str) -> tuple[str, str]:
        return self.ask("--question", "has-file", "--argument", f"pattern={pattern}")

    def approve(self, *request: str) -> None:
        reply, reason = self.ask(*request)
        waiting = json.loads(owner("approvals", "--json"))["id"]
        self.assertEqual(reply, ERROR)
        self.assertIn(waiting, reason)
        owner("approve", waiting)

    def test_an_owner_and_a_caller_from_the_start_to_a_restart(self) -> None:
        # A named question is a pod, and its arguments decide the answer.
        with Observer() as observer:
            self.assertEqual(self.has_file("LIC*"), (YES, ""))
        self.assertEqual(observer.logs(), [f"stdout F {YES.strip()}"])
        self.assertEqual(self.has_file("$(HOME)"), (NO, ""))
        self.assertEqual(calls(), [7, 7])

        # The free check is a pod too, and its refusal costs no bits.
        with Observer() as observer:
            reply, reason = self.ask(*BOOLEAN, "--script", "import no_such_module")
        self.assertEqual((reply, len(observer.logs()), sum(calls())), (ERROR, 1, 14))
        self.assertIn("no_such_module", reason)

        owner("backup", "/state/backup")
        copied = owner("report", "--format=jsonl", "--state=/state/backup")
        self.assertEqual(copied, owner("report", "--format=jsonl"))

        # A restart lets the open turn end, and loads the new workflow.
        slow = (*BOOLEAN, "--script", "import time; time.sleep(20); print('true')")
        self.approve(*slow)
        caller, old_token = self.start(*slow), self.token
        wait_until(is_a_question_running)
        self.configure("ask: [has-file, script]")
        kubectl("rollout", "restart", "deployment/pinhole")
        self.assertEqual(caller.communicate(), (TRUE, ""))
        self.connect()
        self.assertNotIn("damaged", kubectl("logs", "deployment/pinhole"))

        # The ledger has outlived the pod, with the charge and the reply.
        self.assertEqual(self.ask(*slow), (TRUE, ""))
        self.assertEqual(sum(calls()), 20)
        self.token = old_token
        self.assertIn("does not accept the token", self.has_file("LIC*")[1])
