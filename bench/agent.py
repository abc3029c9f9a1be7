"""What an agent enclave's network, its proxy and the built-in engine cost."""

import json
import statistics
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Scratch, added, medians, row, run, scratch

# Prints the median milliseconds of a request of 50 kB, through the proxy if there is one.
CLIENT = """import http.client, json, os, statistics, sys, time
connection = http.client.HTTPConnection(os.environ.get("PINHOLE_GATEWAY", sys.argv[-1])[7:])
body = json.dumps({"messages": [{"role": "user", "content": "some words\\n" * 200}] * 20}).encode()
times = []
for _ in range(200):
    started = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body)
    response = connection.getresponse()
    assert response.read() and response.status == 200
    times.append(time.perf_counter() - started)
print(statistics.median(times) * 1000)"""

# With these, the tools' output is just short of all that the engine allows.
FILLING = ["yes"] * 23


class Model(BaseHTTPRequestHandler):
    """Runs each line of the prompt as a command, and answers with the last one's output."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        messages = request["messages"]
        commands = messages[1]["content"].splitlines() if "tools" in request else []
        done = sum(message["role"] == "tool" for message in messages)
        reply: dict[str, object] = {"role": "assistant"}
        if done < len(commands):
            function = {"name": "shell", "arguments": json.dumps({"command": commands[done]})}
            reply["tool_calls"] = [{"id": str(done), "type": "function", "function": function}]
        else:
            reply["content"] = json.dumps(messages[-1]["content"])
        body = json.dumps({"choices": [{"message": reply}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def last_output(bench: Scratch, commands: list[str]) -> str:
    request = {"privateRepo": "bench/one", "schema": {"type": "string"}}
    reply = bench.pinhole("try", text=json.dumps(request | {"prompt": "\n".join(commands)}))
    return str(json.loads(reply)["result"])


def network(bench: Scratch) -> None:
    """Starts one program from one root file system, as a script and as an agent."""
    (pool,) = (path for path in (bench.state / "rootfs").iterdir() if path.is_dir())
    check = partial(bench.pinhole, "shim", "check", "--pool", str(pool))
    times = medians({kind: partial(check, kind) for kind in ("agent", "script")}, 100)
    added(
        "A launch with the veth, against one without",
        times["agent"],
        times["script"],
        "at most +5 ms",
    )


def proxy(bench: Scratch, url: str) -> None:
    direct, proxied = [], []
    for _ in range(5):
        direct.append(float(run(["python3", "-c", CLIENT, url], env=bench.env)))
        proxied.append(float(last_output(bench, ["python3 client.py"])))
    ours, theirs = statistics.median(proxied), statistics.median(direct)
    added("A model request from an enclave, against a direct one", ours, theirs, "at most +2 ms")


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    with scratch() as bench:
        snapshot = bench.tree("small", 1)
        (snapshot / "client.py").write_text(CLIENT)
        agent = {"model": "mock", "max-model-requests": 1000}
        entry = {"agent": agent, "repos": [{"repo": "bench/one", "sensitivity": "trusted"}]}
        bench.workflow.write_text(json.dumps({"enclaves": [entry]}))
        bench.env |= {"PINHOLE_SOURCE": f"bench/one={snapshot}", "PINHOLE_MODEL_URL": f"{url}/v1"}
        bench.env.pop("OPENAI_API_KEY", None)

        peak = last_output(bench, [*FILLING, "grep VmHWM /proc/$PPID/status"])
        megabytes = int(peak.split()[1]) * 1024 / 1e6
        row("The built-in engine's peak memory", f"{megabytes:.1f} MB", "under 20 MB")
        network(bench)
        proxy(bench, url)


if __name__ == "__main__":
    main()
