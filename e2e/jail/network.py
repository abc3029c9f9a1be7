"""A company's network, on loopback: its own certificate authority, a registry, and a proxy."""

import base64
import select
import socket
import ssl
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

from packages import SITE

REGISTRY = ("127.0.0.1", 443)
PROXY_URL = "http://staff:p%40ss@127.0.0.1:3128"
LOGIN = "Basic " + base64.b64encode(b"staff:p@ss").decode()


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_: object) -> None:
        """A client that gives up reports that itself."""


class Registry(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    served: ClassVar[list[str]] = []

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if code == 200:
            self.served.append(self.path)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Proxy(BaseHTTPRequestHandler):
    """It wants a login, and opens tunnels only to the registry, by name."""

    tunnels = 0

    def do_CONNECT(self) -> None:
        if self.headers["Proxy-Authorization"] != LOGIN:
            return self.send_error(407)
        if self.path != f"{SITE}:443":
            return self.send_error(403)
        Proxy.tunnels += 1
        with socket.create_connection(REGISTRY) as site:
            self.send_response(200)
            self.end_headers()
            other = {site: self.connection, self.connection: site}
            while True:
                for end in select.select(list(other), [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    other[end].sendall(data)

    def log_message(self, format: str, *args: object) -> None:
        pass


def make_certificates(folder: Path) -> None:
    """Writes `ca.pem`, the same for Java in `ca.jks`, and the registry's `site.pem` and `site.key`."""
    new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    site = f"-subj /CN={SITE} -addext subjectAltName=DNS:{SITE} -addext basicConstraints=CA:FALSE"
    store = "-keystore ca.jks -storetype JKS -storepass changeit"
    for command in [
        f"{new} -subj /CN=Company -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        f"{new} {site} -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key",
        f"keytool -importcert -noprompt -file ca.pem {store}",
    ]:
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def start(files: Path, certificates: Path) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "site.pem", certificates / "site.key")
    registry = Server(REGISTRY, partial(Registry, directory=str(files)))
    registry.socket = tls.wrap_socket(
        registry.socket, server_side=True, do_handshake_on_connect=False
    )
    for server in [registry, Server(("127.0.0.1", 3128), Proxy)]:
        threading.Thread(target=server.serve_forever, daemon=True).start()
