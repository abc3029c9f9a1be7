"""Starting the primary agent's container, and downloading through its proxy."""

import json
import socket
import statistics
import threading
import time

from harness import ONE_LINE, Scratch, added, medians, megabytes, row, run, scratch
from peers import Peers

GIGABYTE = 10**9

# Prints the seconds that the download took, through the proxy if there is one.
DOWNLOAD = """import os, socket, sys, time
proxy = os.environ.get("PINHOLE_MCP_URL", "").split("/")[2:3]
host, port = (proxy or [sys.argv[1]])[0].split(":")
started, connection = time.perf_counter(), socket.create_connection((host, int(port)))
if proxy:
    connection.sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\\r\\n\\r\\n".encode())
buffer, total = bytearray(1 << 20), 0
while count := connection.recv_into(buffer):
    total += count
assert total >= 10**9
print(time.perf_counter() - started, flush=True)
sys.stdin.read()"""


def send(listener: socket.socket) -> None:
    block = bytes(10**6)
    while True:
        with listener.accept()[0] as client:
            for _ in range(GIGABYTE // len(block)):
                client.sendall(block)


def download(bench: Scratch) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=send, args=[listener], daemon=True).start()
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    bench.workflow.write_text(json.dumps({"network": {"allowed": ["127.0.0.1"]}}))
    client = ["python3", "-c", DOWNLOAD, address]
    direct, proxied, peak = [], [], 0.0
    for _ in range(5):
        direct.append(float(run(client)))
        time.sleep(0.1)
        with bench.start("run", "--allow-address", address, "--", *client) as process:
            assert process.stdout
            proxied.append(float(process.stdout.readline()))
            peak = max(peak, megabytes(process.pid, "VmHWM"))
    ours, theirs = 1 / statistics.median(proxied), 1 / statistics.median(direct)
    measured = f"{ours / theirs:.2f} ({ours:.1f} against {theirs:.1f} GB/s), in {peak:.0f} MB"
    row("1 GB through the egress proxy, against loopback", measured, "at least 0.5")


def main() -> None:
    with scratch() as bench:
        snapshot = bench.tree("small", 1)
        runc = Peers(bench, snapshot, ONE_LINE).oci("runc", limits=True, args=["true"])
        bench.serve({"bench/one": snapshot}, "confidential")
        times = medians({"ours": lambda: bench.pinhole("run", "--", "true"), "runc": runc}, 50)
        added("`pinhole run -- true`, against runc", times["ours"], times["runc"], "at most +30 ms")
        download(bench)


if __name__ == "__main__":
    main()
