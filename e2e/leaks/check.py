"""Reads `doctor --leaks --json`, prints the table of docs/traces.md, and checks each promise."""

import json
import sys

found = json.load(sys.stdin)
assert not found["leaksSkipped"], found["leaksSkipped"]
received = {(row["channel"], row["setup"]): row["bitsReceived"] for row in found["leaks"]}
sent = {row["channel"]: row["bitsSent"] for row in found["leaks"]}
setups = list(dict.fromkeys(setup for _, setup in received))

print("| Channel | Sent |", " | ".join(setups), "|")
print("|---|" + "--:|" * (len(setups) + 1))
for channel, bits in sent.items():
    cells = [received[channel, setup] for setup in setups]
    shown = ["not measured" if cell is None else str(cell) for cell in cells]
    print(f"| {channel} | {bits} |", " | ".join(shown), "|")

# A zero means something only if the same sender and receiver succeed where nothing stops them.
for channel in ["processes", "sockets", "pipe inodes", "processor load"]:
    assert received[channel, "unprotected"], f"the control received nothing through {channel}"
assert received["processes", "run"], "an agent that is not frozen received nothing"
assert received["pipe inodes", "service"], "a native enclave received nothing from an earlier one"

for (channel, setup), bits in received.items():
    is_open = (
        setup == "unprotected"
        or channel == "page cache"
        or (channel == "pipe inodes" and setup != "service with gvisor")
        or (channel in ("processes", "processor load") and setup == "run")
    )
    assert is_open or not bits, f"{bits} bits passed through {channel} in the set-up `{setup}`"
