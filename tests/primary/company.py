"""Runs a command on a company's network, which is a namespace with only loopback.

The registry at intranet.test answers HTTP on port 80, and echoes on port 443. The proxy, on port
3128, wants a login. It plays every outside site itself, and starts each answer with the request.
"""

import base64
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

HOSTS = "127.0.0.1 localhost intranet.test\n10.1.2.3 private.outside.test\n"
LOGIN = "Basic " + base64.b64encode(b"staff:p@ss").decode()
NEW_MOUNTS, NEW_USERS, NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
BIND, ALL_PRIVATE = 0x1000, 0x44000


class Echo(BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(4096):
            self.request.sendall(data)


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, f"site {self.headers['Host']} {self.path}")

    def reply(self, status, text):
        self.wfile.write(f"HTTP/1.0 {status} -\r\n\r\n{text}".encode())


class Proxy(Site):
    def do_GET(self):
        if self.headers["Proxy-Authorization"] != LOGIN:
            self.reply(407, "")
        elif self.path.endswith("/broken"):
            self.reply(503, self.headers)
        elif self.path.endswith("/private"):
            self.wfile.write(b"HTTP/1.0 401 -\r\nWWW-Authenticate: Basic\r\n\r\n")
        else:
            self.reply(200, f"proxy {self.path}")
            if self.command == "CONNECT":
                Echo.handle(self)

    do_CONNECT = do_TRACE = do_GET


libc, user, group = ctypes.CDLL(None), os.geteuid(), os.getegid()
assert libc.unshare(NEW_MOUNTS | NEW_NETWORK | (NEW_USERS if user else 0)) == 0
if user:
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
SIOCSIFFLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP))
for port, handler in [(80, Site), (443, Echo), (3128, Proxy)]:
    server = ThreadingTCPServer(("127.0.0.1", port), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
with tempfile.NamedTemporaryFile("w") as hosts:
    print(HOSTS, file=hosts, flush=True)
    os.chmod(hosts.name, 0o644)
    assert libc.mount(None, b"/", None, ALL_PRIVATE, None) == 0
    assert libc.mount(hosts.name.encode(), b"/etc/hosts", None, BIND, None) == 0
    sys.exit(subprocess.call(sys.argv[1:]))
