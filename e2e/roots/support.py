"""A scratch folder in which to run the real program."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
PINHOLE = Path(os.environ.get("PINHOLE_BIN", PROJECT / "target/debug"), "pinhole").resolve()
TRUE = '{"status":"ok","result":true}\n'
# Starts each script. `sh` returns what a command prints, and fails if the command does.
PRELUDE = """import os, subprocess
def sh(command): return subprocess.check_output(command, shell=True, text=True).strip()
"""


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.write("repo/app.py", "def main():\n    pass\n\ndef helper():\n    pass\n")
        self.write("repo/config.yml", "replicas: 3\nneeds: '>=1.10'\n")
        self.write("repo/package.json", '{"dependencies": {"left-pad": "1.3.0"}}')
        # Words that go before the program.
        self.wrapper = []
        self.env = {name: value for name, value in os.environ.items() if name.startswith("PYENV")}
        self.env |= {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "PINHOLE_STATE": str(self.folder / "state"),
            "PINHOLE_WORKFLOW": str(self.folder / "workflow.yml"),
            "PINHOLE_SOURCE": f"acme/app={self.folder}/repo",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
        }
        for name in ("GITHUB_SERVER_URL", "PINHOLE_GITHUB_URL", "PINHOLE_MODEL_URL"):
            self.env[name] = "http://127.0.0.1:1"
        self.entry()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def entry(self, **keys):
        repos = [{"repo": "acme/app", "sensitivity": "internal"}]
        entry = {"script": {}, "repos": repos, "timeout": 300} | keys
        self.write("workflow.yml", json.dumps({"enclaves": [entry]}))

    def pinhole(self, *args, script=""):
        request = {"privateRepo": "acme/app", "schema": {"type": "boolean"}}
        return subprocess.run(
            [*self.wrapper, PINHOLE, *args],
            input=json.dumps(request | {"script": f"{PRELUDE}{script}\nprint('true')"}),
            env=self.env,
            cwd=self.folder,
            text=True,
            capture_output=True,
            check=False,
        )

    def passes(self, script, command=("try",)):
        """The script's assertions hold in an enclave."""
        done = self.pinhole(*command, script=script)
        self.assertEqual(done.stdout, TRUE, done.stderr)

    def fails_at_start(self, cause):
        done = self.pinhole("call", "--run", "refused")
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertIn(cause, done.stderr)
        self.assertEqual(self.pinhole("report", "--run", "refused", "--format", "jsonl").stdout, "")
        return done.stderr
