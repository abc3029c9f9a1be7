"""ripgrep in an enclave, and launches from roots with packages or an image.

usage: roots.py [FILES ROUNDS]
"""

import hashlib
import io
import json
import os
import statistics
import sys
import tarfile
from functools import partial
from pathlib import Path

from harness import ONE_LINE, Scratch, launch, medians, ratio, row, run, scratch

# One thread on both sides, since an enclave has one processor by default.
SEARCH = """
import json, subprocess, time
started = time.perf_counter()
found = subprocess.check_output(["rg", "--threads", "1", "--count", r"\\b7$", "repo"])
print(json.dumps(str((time.perf_counter() - started) * 1000)))
"""


def stage(bench: Scratch, tools: dict[str, object]) -> Path:
    """Builds the root of a script entry with these keys, and returns the folder of its pool."""
    repos = [{"repo": "bench/repo", "sensitivity": "trusted"}]
    bench.workflow.write_text(json.dumps({"enclaves": [{"script": {}, "repos": repos} | tools]}))
    before = set(bench.state.glob("rootfs/*/original"))
    bench.pinhole("stage")
    (original,) = set(bench.state.glob("rootfs/*/original")) - before
    return original.parent


def pack(root: Path, layout: Path) -> str:
    """Writes `root` as an image of one layer, and returns its reference."""
    blobs = layout / "blobs/sha256"
    blobs.mkdir(parents=True)

    def blob(kind: str, content: bytes) -> dict[str, object]:
        digest = hashlib.sha256(content).hexdigest()
        (blobs / digest).write_bytes(content)
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(content)}

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.add(root, ".")
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
    config = json.dumps({"os": "linux", "architecture": architecture}).encode()
    manifest = {
        "schemaVersion": 2,
        "config": blob("config.v1+json", config),
        "layers": [blob("layer.v1.tar", layer.getvalue())],
    }
    manifests = [blob("manifest.v1+json", json.dumps(manifest).encode())]
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": manifests}))
    return f"oci:{layout}"


def search(bench: Scratch, files: int, rounds: int) -> None:
    """Times ripgrep alone, from the Python that starts it."""
    request = {"privateRepo": "bench/repo", "schema": {"type": "string"}, "script": SEARCH}
    inside, outside = [], []
    for _ in range(rounds):
        inside.append(float(json.loads(bench.pinhole("try", text=json.dumps(request)))["result"]))
        outside.append(float(json.loads(run([sys.executable, "-c", SEARCH], cwd=bench.root))))
    what = f"`rg` over {files:,} files in an enclave, against outside"
    ratio(what, statistics.median(inside), statistics.median(outside), "at most 1.2")


def launches(bench: Scratch, default: Path, rounds: int) -> None:
    """Starts the shim as the broker does, in a copy that has been leased already."""
    pools = {
        "default": default,
        "packages": stage(bench, {"packages": ["PyYAML==6.0.2", "packaging==25.0"]}),
        "an image": stage(bench, {"image": pack(default / "original", bench.root / "image")}),
    }
    shim = partial(bench.pinhole, "shim", "run", text=launch(bench.tree("one", 1), ONE_LINE))
    actions = {name: partial(shim, "--root", f"{pool}/unmetered-0") for name, pool in pools.items()}
    times = medians(actions | {"leasing": shim}, rounds)
    for name in ("packages", "an image"):
        what = f"A launch with {name}, against the default root"
        ratio(what, times[name], times["default"], "at most 1.1")
    row("Leasing and verifying the default root", f"{times['leasing'] - times['default']:.1f} ms")


def main(files: int = 20_000, rounds: int = 100) -> None:
    with scratch() as bench:
        bench.env["PINHOLE_SOURCE"] = f"bench/repo={bench.tree('repo', files)}"
        default = stage(bench, {"programs": ["rg"]})
        search(bench, files, max(rounds // 5, 1))
        launches(bench, default, rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
