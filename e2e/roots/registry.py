"""The reference registry on loopback, with either of the usual ways to log in."""

import base64
import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

USER, PASSWORD = "reader", "correct-horse"
LOGIN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
BCRYPT = "$2b$04$OzrmHNZDW5lev2wJYxZ/terzDivnadi9yD1Ue0V47fJsFllDjh4pS"


@contextmanager
def with_password(folder):
    """Plain HTTP, and the password in every request. Gives the address."""
    (folder / "htpasswd").write_text(f"{USER}:{BCRYPT}\n")
    auth = {"htpasswd": {"realm": "tests", "path": str(folder / "htpasswd")}}
    with serve(folder, auth, {}) as address:
        yield address


@contextmanager
def with_tokens(folder):
    """HTTPS under `folder/cert.pem`, and a token in exchange for the password, as at Docker Hub."""
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tests"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run(
        [*command.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )

    class Tokens(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = self.headers["Authorization"] == f"Basic {LOGIN}"
            scopes = parse_qs(urlsplit(self.path).query).get("scope", []) if is_known else []
            self.send_response(200 if is_known or not self.headers["Authorization"] else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"token": token(folder, scopes)}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Tokens) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        realm = f"http://127.0.0.1:{server.server_port}/"
        auth = {"realm": realm, "service": "tests", "issuer": "tests", "rootcertbundle": cert}
        with serve(folder, {"token": auth}, {"tls": {"certificate": cert, "key": key}}) as address:
            yield address
        server.shutdown()


def token(folder, scopes):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    chain = ["".join((folder / "cert.pem").read_text().splitlines()[1:-1])]
    parts = (scope.split(":") for scope in scopes)
    access = [{"type": kind, "name": name, "actions": may.split(",")} for kind, name, may in parts]
    claims = {"iss": "tests", "aud": "tests", "exp": int(time.time()) + 600, "access": access}
    header = {"alg": "RS256", "x5c": chain}
    signed = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
    sign = ["openssl", "dgst", "-sha256", "-sign", folder / "key.pem"]
    return (signed + b"." + encode(subprocess.check_output(sign, input=signed))).decode()


@contextmanager
def serve(folder, auth, http):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}},
        "http": {"addr": f"127.0.0.1:{port}"} | http,
        "auth": auth,
    }
    (folder / "registry.yml").write_text(json.dumps(config))
    command = ["docker-registry", "serve", folder / "registry.yml"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_listening(port):
                assert process.poll() is None, "the registry did not start"
                time.sleep(0.05)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
