"""`image`, with images that skopeo has written to a folder or pushed to a real registry."""

import hashlib
import io
import json
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

import registry
from support import PROJECT, Case
from test_packages import REAL, USES_THEM


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return packed.getvalue()


class Images(Case):
    @classmethod
    def setUpClass(cls):
        """Packs Debian's own Python, which is laid out otherwise than a default root."""
        saved = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "saved.tar")
        pack = ["/usr/bin/python3", PROJECT / "e2e/containerd/image.py", "python:1"]
        saved.write_bytes(subprocess.check_output(pack))
        with tarfile.open(saved) as tar:
            cls.python = tar.extractfile("layer.tar").read()
            cls.config = json.load(tar.extractfile("config.json"))

    def push(self, destination, layers, *options):
        """Returns the image's digest."""
        ids = [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers]
        config = self.config | {"rootfs": {"type": "layers", "diff_ids": ids}}
        files = {f"{index}.tar": layer for index, layer in enumerate(layers)}
        manifest = [{"Config": "config.json", "Layers": list(files)}]
        files["config.json"] = json.dumps(config).encode()
        files["manifest.json"] = json.dumps(manifest).encode()
        (self.folder / "saved.tar").write_bytes(archive(files))
        copy = "skopeo --insecure-policy copy --quiet --digestfile digest --dest-tls-verify=false"
        copy += f" --dest-creds {registry.USER}:{registry.PASSWORD} --dest-compress-level 1"
        command = [*copy.split(), *options, "docker-archive:saved.tar", destination]
        subprocess.run(command, cwd=self.folder, env=self.env, check=True)
        return (self.folder / "digest").read_text()

    def release(self, number):
        """The last layer has a whiteout."""
        first = archive({"opt/old": b"", "opt/release": b"0"})
        return [self.python, first, archive({"opt/.wh.old": b"", "opt/release": b"%d" % number})]

    def is_release(self, number, command=("try",)):
        script = f"assert open('/opt/release').read() == '{number}'\n"
        self.passes(script + "assert os.listdir('/opt') == ['release']", command)

    def log_in(self, settings):
        self.write(".docker/config.json", json.dumps(settings))

    def test_a_folder_serves_with_programs_and_packages(self):
        # Wheels expect this part of glibc, which Python itself does not load.
        threads = next(Path("/lib").glob("*/libpthread.so.0"))
        layers = [*self.release(1), archive({str(threads): threads.read_bytes()})]
        self.push("oci:layout:one", layers, "--dest-compress-format", "zstd")
        self.env["PIP_FIND_LINKS"] = f"{os.environ['TOOLS']}/wheels"
        self.entry(image="oci:layout:one", programs=["jq"], packages=REAL)
        self.is_release(1)
        self.passes(f"{USES_THEM}subprocess.check_output(['jq', '.', 'repo/package.json'])")

    def test_an_image_without_python_is_a_fault_at_start(self):
        self.push("oci:layout", [archive({"etc/hostname": b""})])
        self.entry(image="oci:layout")
        self.fails_at_start("it has no python3")

    def test_a_run_keeps_its_digest_when_the_tag_moves(self):
        with registry.with_password(self.folder) as address:
            self.log_in({"auths": {address: {"auth": registry.LOGIN}}})
            self.entry(image=f"{address}/tools:latest")
            first = self.push(f"docker://{address}/tools:latest", self.release(1))
            self.is_release(1, ["call", "--run", "a"])
            second = self.push(f"docker://{address}/tools:latest", self.release(2))
            self.is_release(1, ["call", "--run", "a"])
            self.is_release(2, ["call", "--run", "b"])

            self.assertEqual(self.pinhole("bundle", "--out", "bundle").returncode, 0)
            manifest = json.loads((self.folder / "bundle/manifest.json").read_text())
            self.assertEqual(manifest["image"], second)
            self.assertIn(first, self.pinhole("audit", "--run", "a", "--json").stdout)

            self.assertEqual(self.pinhole("clean").returncode, 0)
            replay = self.pinhole("replay", "--run", "a")
            self.assertEqual(replay.returncode, 0, replay)
            self.assertIn(first, replay.stdout)
        # The registry has stopped.
        self.is_release(1, ["call", "--run", "a"])

    def test_a_registry_with_tls_and_tokens_takes_the_usual_credentials(self):
        with registry.with_tokens(self.folder) as address:
            self.push(f"docker://{address}/team/tools:1", self.release(1), "--format", "oci")
            self.entry(image=f"{address}/team/tools:1")
            self.fails_at_start("certificate")
            self.env["SSL_CERT_FILE"] = str(self.folder / "cert.pem")
            self.fails_at_start("there are no credentials")

            self.log_in({"auths": {address: {"auth": "cmVhZGVyOndyb25nLWhvcnNl"}}})
            self.assertNotIn("wrong-horse", self.fails_at_start("refused the stored credentials"))

            answer = json.dumps({"Username": registry.USER, "Secret": registry.PASSWORD})
            helper = f"#!/bin/sh\ncat >/dev/null\necho '{answer}'\n"
            self.write("bin/docker-credential-tests", helper).chmod(0o755)
            self.env["PATH"] += f":{self.folder}/bin"
            self.log_in({"credHelpers": {address: "tests"}})
            self.is_release(1)

            self.log_in({})
            podman = {"auths": {address: {"auth": registry.LOGIN}}}
            self.env["REGISTRY_AUTH_FILE"] = str(self.write("auth.json", json.dumps(podman)))
            self.is_release(1)
            self.entry(image=f"{address}/team/tools:2")
            self.fails_at_start("manifest unknown")

    def test_a_layer_that_the_registry_has_changed_is_refused(self):
        with registry.with_password(self.folder) as address:
            self.log_in({"auths": {address: {"auth": registry.LOGIN}}})
            self.push(f"docker://{address}/tools:1", [archive({"noise": os.urandom(9999)})])
            layer = max(self.folder.glob("registry/**/data"), key=lambda blob: blob.stat().st_size)
            layer.write_bytes(layer.read_bytes()[::-1])
            self.entry(image=f"{address}/tools:1")
            self.fails_at_start("Invalid digest")
