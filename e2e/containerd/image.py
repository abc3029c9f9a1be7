"""Writes an image of this Python to standard output, so that tests need no registry.

usage: image.py NAME [PROGRAM...]. Each program is found on PATH, and added to /usr/bin.
"""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

UNUSED = {"test", "site-packages", "dist-packages", "ensurepip", "idlelib", "lib2to3"}


def files(extra: list[str]) -> set[Path]:
    """The interpreter, its standard library, and the shared objects that they load."""
    found = {Path(sys.executable)}
    for folder, children, names in os.walk(sysconfig.get_path("stdlib")):
        children[:] = [c for c in children if c not in UNUSED and not c.startswith("config-")]
        found.update(path for name in names if (path := Path(folder, name)).exists())
    programs = [sys.executable, *extra, *(str(path) for path in found if path.suffix == ".so")]
    # ldd fails for a static program, and still lists what the others load.
    loaded = subprocess.run(["ldd", *programs], check=not extra, capture_output=True, text=True)
    return found | {Path(path) for path in re.findall(r"(/\S+) \(0x", loaded.stdout)}


def layer(programs: list[str]) -> bytes:
    extra = {name: shutil.which(name) or name for name in programs}
    paths = files(list(extra.values()))
    folders = {folder for path in paths for folder in path.parents[:-1]}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        for path in sorted(paths | folders):
            archive.add(path, recursive=False)
        for name, program in extra.items():
            archive.add(program, f"/usr/bin/{name}")
    return packed.getvalue()


def main(name: str, *programs: str) -> None:
    root = layer(list(programs))
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        # With this command the image also serves as a pod's pause container.
        "config": {"Cmd": [sys.executable, "-c", "import signal; signal.pause()"]},
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(root).hexdigest()]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    members = {
        "layer.tar": root,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        for member, content in members.items():
            header = tarfile.TarInfo(member)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))


if __name__ == "__main__":
    main(*sys.argv[1:])
