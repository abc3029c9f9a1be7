"""Works on each project outside and under `pinhole run`. Start it with `run`, which explains it."""

import argparse
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from enum import Enum
from pathlib import Path

import network
import packages
from packages import SITE

TOOLS = Path(os.environ["TOOLS"])
PINHOLE = Path(os.environ["PINHOLE_BIN"]) / "pinhole"
SOURCES = Path(__file__).parent / "projects"
# What each project must fetch from the registry.
PROJECTS = {
    "python": "/pypi/psutil/",
    "node": "/npm/greeting.tgz",
    "node-24": "/npm/greeting.tgz",
    "go": "/go/example.test/greeting/@v/v1.0.0.zip",
    "rust": "/cargo/crates/greeting/1.0.0/download",
    "maven": "/maven/junit/junit/4.x/junit-4.x.jar",
    "gradle": "/maven/junit/junit/4.x/junit-4.x.jar",
    "vite": "/npm/greeting.tgz",
}
WORK = "sh -e check && git add -A && git commit -qm Work"
CA_VARIABLES = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
]
ROUNDS = 5


class Place(Enum):
    OUTSIDE = "outside"
    INSIDE = "inside"
    COMPANY = "inside, rootless and behind a company's proxy"


def operator(top: Path, home: Path, project: str) -> dict[str, str]:
    """The variables of a developer who has the company's certificate, and no cache yet."""
    packages.put(home / ".gitconfig", "[user]\nname = Operator\nemail = operator@example.test\n")
    path = [os.environ["OPERATOR_PATH"], str(TOOLS / "conda/bin")]
    managers = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}
    return {
        **{name: os.environ.get(name, str(Path.home() / own)) for name, own in managers.items()},
        **dict.fromkeys(CA_VARIABLES, str(top / "ca.pem")),
        "JAVA_TOOL_OPTIONS": f"-Djavax.net.ssl.trustStore={top}/ca.jks",
        "PATH": ":".join(reversed(path) if project == "node-24" else path),
        "HOME": str(home),
        "LANG": "C.UTF-8",
    }


def check_out(project: str, folder: Path) -> None:
    shutil.copytree(SOURCES / project.removesuffix("-24"), folder)
    if project in ("maven", "gradle"):
        shutil.copytree(SOURCES / "java", folder / "src")
    if project == "vite":
        shutil.copytree(TOOLS / "vite/node_modules", folder / "tools/node_modules", symlinks=True)
    subprocess.run(["git", "init", "-q", folder], check=True)


def work_on(top: Path, project: str, place: Place) -> float:
    """Returns the seconds that it took, Pinhole's own start included."""
    with tempfile.TemporaryDirectory(dir=top) as scratch:
        folder, variables = Path(scratch, "work"), operator(top, Path(scratch, "home"), project)
        check_out(project, folder)
        jail = [str(PINHOLE), "run", "--workflow", f"{top}/workflow.yml", "--state", f"{top}/state"]
        jail += ["--model-url", "http://127.0.0.1:1", "--github-url", "http://127.0.0.1:1"]
        jail += ["--expose", f"{top}/ca.jks", "--env", "JAVA_TOOL_OPTIONS"]
        hosts = f"127.0.0.1 localhost {SITE}\n"
        if place == Place.OUTSIDE:
            jail = []
        elif place == Place.INSIDE:
            jail += ["--allow-address", "127.0.0.1:443", "--"]
        else:
            jail = ["unshare", "--map-user=1234", "--map-group=1234", *jail, "--"]
            hosts, variables["HTTPS_PROXY"] = "127.0.0.1 localhost\n", network.PROXY_URL
        (top / "hosts").write_text(hosts)
        # Java takes the home directory from here, and must find no cache there either.
        (top / "passwd").write_text(f"root:x:0:0::{variables['HOME']}:/bin/sh\n")
        network.Registry.served.clear()
        network.Proxy.tunnels = 0

        started = time.monotonic()
        ran = subprocess.run(
            [*jail, "sh", "-c", WORK],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1800,
            check=False,
        )
        seconds = time.monotonic() - started
        assert ran.returncode == 0, ran.stdout[-6000:]
        assert PROJECTS[project] in network.Registry.served, network.Registry.served
        assert (network.Proxy.tunnels > 0) == (place == Place.COMPANY)
        log = subprocess.check_output(["git", "log", "--format=%an: %s"], cwd=folder, text=True)
        assert log == "Operator: Work\n", log
        return seconds


def check(top: Path, projects: list[str]) -> bool:
    passed = True
    for project in projects:
        times = {}
        for place in Place:
            try:
                times[place] = work_on(top, project, place)
                ratio = times[place] / times.get(Place.OUTSIDE, math.nan)
                print(f"ok: {project}, {place.value}: {times[place]:.1f} s, ratio {ratio:.2f}")
            except AssertionError as failure:
                passed = False
                print(f"FAILED: {project}, {place.value}\n{failure}")
    return passed


def print_times(top: Path, projects: list[str]) -> None:
    print(f"| Project, median of {ROUNDS} | Outside | Inside | Ratio |\n|---|---:|---:|---:|")
    places = [Place.OUTSIDE, Place.INSIDE]
    for project in projects:
        # The two take turns, and the first round only fills the page cache.
        rounds = [[work_on(top, project, place) for place in places] for _ in range(ROUNDS + 1)]
        outside, inside = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
        print(f"| {project} | {outside:.2f} s | {inside:.2f} s | {inside / outside:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="e2e/jail/run")
    parser.add_argument("--times", action="store_true")
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    options = parser.parse_args()
    if unknown := set(options.projects) - set(PROJECTS):
        parser.error(f"no project {unknown.pop()}; there are {', '.join(PROJECTS)}")
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        packages.publish(top / "registry", TOOLS)
        packages.put(top / "workflow.yml", f"network:\n  allowed: [{SITE}]\n")
        for name in ["hosts", "passwd"]:
            shutil.copy(f"/etc/{name}", top)
            subprocess.run(["mount", "--bind", top / name, f"/etc/{name}"], check=True)
        network.make_certificates(top)
        network.start(top / "registry", top)
        if options.times:
            print_times(top, options.projects)
        elif not check(top, options.projects):
            sys.exit(1)


if __name__ == "__main__":
    main()
