"""Other ways to run an enclave's interpreter, with the same root, flags and variables."""

import json
import os
import shutil
from pathlib import Path

from harness import BOOLEAN, PEERS, Action, Scratch, run


class Peers:
    def __init__(self, scratch: Scratch, snapshot: Path, script: str) -> None:
        self.folder = scratch.root / f"peers-{snapshot.name}"
        options = ["--schema", json.dumps(BOOLEAN), "--script", script, "--out", str(self.folder)]
        scratch.serve({"bench/peers": scratch.tree("peers", 1)})
        scratch.pinhole("bundle", "--repo", "bench/peers", *options)
        self.snapshot = snapshot
        self.script = self.folder / "script.py"
        self.root = self.folder / "rootfs"
        shutil.copytree(next(scratch.state.glob("rootfs/*/original")), self.root, symlinks=True)
        self.config = (self.folder / "config.json").read_text()
        variables = json.loads(self.config)["process"]["env"]
        self.env = dict(variable.split("=", 1) for variable in variables)

    def bare(self) -> Action:
        command = [self.root / "usr/bin/python3", self.script]
        return lambda: run(command, env=self.env, cwd=self.snapshot.parent)

    def bubblewrap(self) -> Action:
        """With namespaces, but no filter and no limits."""
        command = [
            *(shutil.which("bwrap"), "--unshare-all", "--ro-bind", self.root, "/"),
            *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/query"),
            *(
                "--ro-bind",
                self.snapshot,
                "/query/repo",
                "--ro-bind",
                self.script,
                "/tmp/script.py",
            ),
            *("python3", "/tmp/script.py"),
        ]
        return lambda: run(command, env=self.env)

    def nono(self, program: Path) -> Action:
        """With Landlock and no network, but no namespaces and no limits.

        `wrap` is its quickest way: unlike `run`, it leaves no process to watch the workload.
        """
        home = self.folder.with_name("nono")
        home.mkdir()
        quiet = {"HOME": str(home), "NONO_NO_UPDATE_CHECK": "1", "NONO_NO_PACK_UPDATE_HINTS": "1"}
        command = [
            *(program, "wrap", "--silent", "--block-net", "--allow-cwd", "--read", self.folder),
            *("--", self.root / "usr/bin/python3", self.script),
        ]
        return lambda: run(command, env=self.env | quiet, cwd=self.snapshot)

    def oci(self, runtime: str, limits: bool, args: list[str] | None = None) -> Action:
        """The enclave's own config.json, so the same namespaces and mounts, but no filter."""
        config = json.loads(self.config)
        config["root"]["path"] = str(self.root)
        config["process"]["args"] = args or config["process"]["args"]
        # Debian's runc and crun know no later version.
        config["ociVersion"] = "1.0.2"
        del config["domainname"]
        read_only = {"type": "bind", "options": ["bind", "ro"]}
        config["mounts"][-1] |= read_only | {"source": str(self.snapshot)}
        config["mounts"].append(
            read_only | {"source": str(self.script), "destination": "/tmp/script.py"}
        )
        # A relative path nests the cgroup under this process's own.
        config["linux"]["cgroupsPath"] = self.folder.parent.name
        if not limits:
            del config["linux"]["resources"], config["linux"]["cgroupsPath"]
        bundle = self.folder / runtime
        bundle.mkdir()
        (bundle / "config.json").write_text(json.dumps(config))
        options = [] if limits else ["--cgroup-manager=disabled"]
        command = [
            runtime,
            *options,
            "--root",
            bundle / "state",
            "run",
            "--bundle",
            bundle,
            "bench",
        ]
        libraries = PEERS / f"bookworm/usr/lib/{os.uname().machine}-linux-gnu"
        env = os.environ | {"LD_LIBRARY_PATH": str(libraries)}
        return lambda: run(command, env=env)
