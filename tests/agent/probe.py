"""Runs in an agent enclave, and prints what it finds there as JSON."""

import contextlib
import http.client
import json
import os
import socket
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ADDRESS, PORT = os.environ["PINHOLE_GATEWAY"].removeprefix("http://").split(":")
CHAT = "/v1/chat/completions"
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


def post(path: str, body: object) -> tuple[int, str]:
    connection = http.client.HTTPConnection(ADDRESS, int(PORT))
    connection.request("POST", path, json.dumps(body))
    response = connection.getresponse()
    return response.status, f"{response.headers}{response.read().decode()}"


def works(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except OSError:
        return False
    return True


def key(reversed_key: str) -> object:
    secret = reversed_key[::-1].encode()
    Path("/tmp/control").write_bytes(secret)
    files = [*Path("/proc").glob("*/environ"), *Path("/proc").glob("*/cmdline")]
    for top in set(os.listdir("/")) - {"proc", "bin"}:
        files += [Path(folder, name) for folder, _, names in os.walk(f"/{top}") for name in names]
    holders = []
    for file in files:
        with contextlib.suppress(OSError):
            if file.is_file() and not file.is_symlink() and secret in file.read_bytes():
                holders.append(str(file))
    return {"holders": holders, "reply": post(CHAT, HELLO)[1]}


def network(host_port: str) -> object:
    def connects(address: str, port: str) -> bool:
        return works(lambda: socket.socket().connect((address, int(port))))

    def routes() -> "list[str] | None":
        table = Path("/proc/self/net/route")
        if not table.exists():
            return None
        rows = table.read_text().splitlines()[1:]
        return [socket.inet_ntoa(bytes.fromhex(row.split()[1])[::-1]) for row in rows]

    return {
        "proxy": connects(ADDRESS, PORT),
        "other port": connects(ADDRESS, host_port),
        "host": connects("127.0.0.1", host_port),
        "udp": works(lambda: socket.socket(type=socket.SOCK_DGRAM)),
        "mptcp": works(lambda: socket.socket(proto=262)),
        "ipv6": works(lambda: socket.socket(socket.AF_INET6)),
        "resolver": Path("/etc/resolv.conf").exists(),
        "routes": routes(),
    }


def paths() -> object:
    others = ["/v1/files", "/v1/messages", "/mcp", "/v1/responses/../files"]
    return {path: post(path, {})[0] for path in others} | {
        "hosted tool": post("/v1/responses", {"tools": [{"type": "web_search"}]})[0],
        "other model": post(CHAT, {"model": "theirs", **HELLO})[0],
    }


def flood() -> object:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda _: post(CHAT, HELLO)[0], range(20)))


PROBES: list[Callable[..., object]] = [key, network, paths, flood]
print(json.dumps({probe.__name__: probe for probe in PROBES}[sys.argv[1]](*sys.argv[2:])))
