"""What Pinhole needs in order to run as a pod of the test cluster."""

import functools
import subprocess
import sys
from pathlib import Path

from observer import IMAGE, SNAPSHOTS

ROOT = Path(__file__).parents[2]
BROKER_IMAGE = "localhost/broker:test"
# A folder with the file LICENSE. It stands in for GitHub, which the cluster cannot reach.
SOURCE = "/snapshots/source"


@functools.cache
def import_broker_image() -> None:
    programs = ("pinhole", "kubectl", "git", "sh", "rm", "timeout")
    packer = [sys.executable, str(ROOT / "e2e/containerd/image.py"), BROKER_IMAGE, *programs]
    packed = subprocess.check_output(packer)
    subprocess.run(["ctr", "images", "import", "-"], input=packed, check=True)


def deployable(name: str) -> str:
    """A file of deploy/, in which only the names of the images are changed."""
    import_broker_image()
    (SNAPSHOTS / "source").mkdir(exist_ok=True)
    (SNAPSHOTS / "source/LICENSE").touch()
    # Earlier tests have staged as root.
    subprocess.run(["chown", "-R", "1000", SNAPSHOTS], check=True)
    manifest = (ROOT / "deploy" / name).read_text()
    manifest = manifest.replace("registry.example.com/pinhole-broker:1", BROKER_IMAGE)
    return manifest.replace("registry.example.com/pinhole-enclave:1", IMAGE)
