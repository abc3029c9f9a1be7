"""The asker of `doctor --leaks`: has the secret sent in each round, and guesses it.

Prints an empty line after each round, and at the end each channel's number of bits and its guess.
Without protection the sender is a plain process, and under `run` an enclave; this program is the
receiver. In a service, the receiver is the enclave of the next round, before it sends.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import subprocess
import sys
import time
import urllib.request
from typing import Any

import channels

PLACE, SETUP, SNAPSHOT, REPO = sys.argv[1:5]
# What an enclave may take to start. With a deadline, a reply does not wait for the mark at 10 s.
LAUNCH_SECONDS = float(sys.argv[5])
START = time.time() + LAUNCH_SECONDS + 0.5


def ask(code: str, length: int, bits: int, seconds: float | None) -> list[int]:
    """Runs `code` in an enclave. It sets `answer` to `length` numbers of `bits` bits."""
    number = {"type": "integer", "minimum": 0, "maximum": 2**bits - 1}
    script = "import sys\nsys.path.append('/query/repo')\nfrom channels import *\nanswer = []\n"
    arguments: dict[str, Any] = {
        "privateRepo": REPO,
        "schema": {"type": "array", "items": number, "length": length},
        "script": f"{script}{code}\nprint(answer)",
    }
    if seconds is not None:
        arguments["deadlineMs"] = int(1000 * seconds)
    params = {"name": "enclave_run_script", "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {
        "Authorization": f"Bearer {os.environ['PINHOLE_TOKEN']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    url, body = os.environ["PINHOLE_MCP_URL"], json.dumps(message).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, body, headers)) as response:
        events = [line[6:] for line in response if line.startswith(b"data: {")]
    reply = json.loads(events[-1])["result"]["structuredContent"]
    if reply["status"] != "ok":
        sys.exit("an enclave gave no answer in time; try again on a quieter machine")
    return list(reply["result"])


def send(round: int, receive: str = "", length: int = 0, bits: int = 1) -> list[int]:
    """Runs the code `receive`, and then the sender if there is still a round."""
    snapshot = SNAPSHOT if PLACE == "host" else "/query/repo"
    code = f"send({snapshot!r}, {SETUP!r}, {START}, {round})" if round < channels.ROUNDS else ""
    answer: list[int] = []
    # Most rounds make the mark at 1 s, unless the launch is slow.
    seconds = LAUNCH_SECONDS + channels.ADVANCE_SECONDS if LAUNCH_SECONDS > 1 else None
    if round == 0:
        seconds = START - time.time() + channels.LIVE_SECONDS + LAUNCH_SECONDS + 0.5
    if PLACE == "host":
        subprocess.run([sys.executable, "-Bc", f"from channels import *; {code}"], check=True)
    else:
        answer = ask(f"{receive}\n{code}", length, bits, seconds)
    print(flush=True)
    return answer


def receive_here() -> tuple[list[int], list[list[int]]]:
    # The sender's load shows only if every processor is busy.
    processors = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("fork").Pool(processors) as watchers:
        watched = watchers.map_async(channels.watch, [START] * processors, chunksize=1)
        digits = []
        for round in range(channels.ROUNDS):
            send(round)
            digits.append(channels.receive_digits())
        return channels.receive_rest(SNAPSHOT, watched.get()), digits


def receive_in_enclaves() -> tuple[list[int], list[list[int]]]:
    send(0)
    counters, receive = len(channels.COUNTERS), "answer = receive_digits()"
    digits = [
        send(round + 1, receive, counters, channels.DIGIT_BITS)
        for round in range(channels.ROUNDS - 1)
    ]
    receive += f" + receive_rest('/query/repo', [watch({START})])"
    last = send(channels.ROUNDS, receive, counters + len(channels.LIVE) + 1, channels.BITS)
    return last[counters:], [*digits, last[:counters]]


rest, digits = receive_in_enclaves() if PLACE == "service" else receive_here()
guesses = {
    name: (channels.BITS, guess) for name, guess in zip([*channels.LIVE, channels.PAGE_CACHE], rest)
}
for name, rounds in zip(channels.COUNTERS, zip(*digits)):
    guess = sum(digit << (round * channels.DIGIT_BITS) for round, digit in enumerate(rounds))
    guesses[name] = (channels.ROUNDS * channels.DIGIT_BITS, guess)
print(json.dumps(guesses))
