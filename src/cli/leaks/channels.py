"""The sender and the receiver of each channel that `doctor --leaks` measures.

Both run wherever the set-up puts them, so each does what it can there: an attempt that is denied
sends nothing, or reads as zero. Only `send` reads the secret, a number of BITS random bits.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import mmap
import os
import socket
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

BITS = 48
# A bit takes two slots, or two files, and the sender marks the first for a 1 and the second for a
# 0. The receiver compares the two, so it needs no threshold.
SLOT_SECONDS = 0.05
LIVE_SECONDS = 2 * BITS * SLOT_SECONDS

# The kernel gives each processor inode numbers in batches. A sender advances the counter until the
# batch's number, modulo CYCLE, stands for a digit. STEP leaves room for other programs' inodes.
BATCH, STEP, DIGIT_BITS, ROUNDS = 1024, 6, 3, 8
CYCLE = STEP << DIGIT_BITS
# In this order, a counter that others push on to the next digit costs only one bit.
DIGITS = [place ^ place >> 1 for place in range(1 << DIGIT_BITS)]
ADVANCE_SECONDS = 0.5


def number_after(path: str, *words: str) -> int:
    fields = Path(path).read_text().split()
    return sum(int(fields[fields.index(word) + 1]) for word in words)


def processes_in_sysinfo() -> int:
    record = ctypes.create_string_buffer(256)
    ctypes.CDLL(None).sysinfo(record)
    return int.from_bytes(record.raw[80:82], "little")


@functools.lru_cache(maxsize=1)
def watched_folder() -> tuple[int, str]:
    libc, folder, moved_from = ctypes.CDLL(None), tempfile.mkdtemp(dir="."), 0x40
    events = libc.inotify_init1(0)
    if libc.inotify_add_watch(events, folder.encode(), moved_from) < 0:
        raise OSError("inotify is denied")
    return events, folder


def rename_cookie() -> int:
    """The number with which inotify pairs the two halves of a rename."""
    events, folder = watched_folder()
    rename_in(folder, 1)
    return int.from_bytes(os.read(events, 4096)[8:12], "little")


def rename_in(folder: str, times: int) -> None:
    os.mkdir(f"{folder}/0")
    for name in range(times):
        os.rename(f"{folder}/{name}", f"{folder}/{name + 1}")
    os.rmdir(f"{folder}/{times}")


def growth(read: Callable[[], int]) -> Callable[[], int]:
    """Reads a counter, and gives how much it has grown since the last reading."""
    readings = [0]

    def read_growth() -> int:
        readings.append(read())
        return readings[-1] - readings[-2]

    return read_growth


def inode_of(*descriptors: int) -> int:
    inode = os.fstat(descriptors[0]).st_ino
    for descriptor in descriptors:
        os.close(descriptor)
    return inode


def pipe_inode() -> int:
    return inode_of(*os.pipe())


def memfd_inode() -> int:
    with contextlib.suppress(OSError, AttributeError):
        return inode_of(os.memfd_create(""))
    # Shared memory takes its number from the same counter.
    with mmap.mmap(-1, 1):
        maps = Path("/proc/self/maps").read_text().splitlines()
    return max((int(line.split()[4]) for line in maps if "/dev/zero" in line), default=0)


# What shows only while the sender runs, and what stays afterwards.
GAUGES: dict[str, Callable[[], int]] = {
    "processes": lambda: os.stat("/proc").st_nlink,
    "processes in loadavg": lambda: int(Path("/proc/loadavg").read_text().split()[3].split("/")[1]),
    "processes in sysinfo": processes_in_sysinfo,
    "processes in stat": growth(lambda: number_after("/proc/stat", "processes")),
    "sockets": lambda: number_after("/proc/self/net/sockstat", "used", "alloc"),
    "memory": lambda: number_after("/proc/meminfo", "Committed_AS:"),
    "renames in inotify": growth(rename_cookie),
}
LIVE = [*GAUGES, "processor load"]
COUNTERS: dict[str, Callable[[], int]] = {"memfd inodes": memfd_inode, "pipe inodes": pipe_inode}
PAGE_CACHE = "page cache"


def or_zero(read: Callable[[], int]) -> int:
    try:
        return read()
    except (OSError, ValueError):
        return 0


def spin_until(moment: float) -> int:
    turns = 0
    while time.time() < moment:
        turns += 1
    return turns


def newest_batch(make: Callable[[], int]) -> int:
    """Uses up this processor's batch, so that it must take the next of the whole host."""
    for _ in range(2 * BATCH):
        inode = or_zero(make)
        if inode % BATCH == 1 or not inode:
            break
    return inode // BATCH


def send(snapshot: str, setup: str, start: float, round: int) -> None:
    secret = json.loads(Path(snapshot, "secrets.json").read_text())[setup]
    if round == 0 and time.time() > start + LIVE_SECONDS / 8:
        raise TimeoutError("the sender started too late for silence to mean anything")
    for slot in (2 * bit + 1 - (secret >> bit & 1) for bit in range(BITS)):
        if round == 0:
            time.sleep(max(0, start + slot * SLOT_SECONDS - time.time()))
            raise_gauges(start + (slot + 0.85) * SLOT_SECONDS)
        # The pages come last, since the kernel may drop what nobody reads.
        if round == ROUNDS - 1:
            Path(snapshot, "pages", str(slot)).read_bytes()
    digit = (secret >> (round * DIGIT_BITS)) % (1 << DIGIT_BITS)
    for make in COUNTERS.values():
        advance(make, DIGITS.index(digit) * STEP)


def raise_gauges(until: float) -> None:
    # A sender that has fallen behind leaves out a slot, so that the later ones are on time.
    if time.time() > until:
        return
    with contextlib.ExitStack() as held:
        for _ in range(6):
            # A child counts until it is waited for.
            held.callback(os.waitpid, os.fork() or os._exit(0), 0)
        for family in [socket.AF_UNIX, socket.AF_INET] * 50:
            with contextlib.suppress(OSError):
                held.enter_context(socket.socket(family))
        held.enter_context(mmap.mmap(-1, 256 << 20, mmap.MAP_PRIVATE))
        rename_in(held.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")), 50)
        spin_until(until)


def advance(make: Callable[[], int], place: int) -> None:
    deadline = time.time() + ADVANCE_SECONDS
    while or_zero(make) and time.time() < deadline:
        # Another processor may take the very batch that is wanted, so the next will do.
        if (newest_batch(make) - place) % CYCLE < 2:
            return


def watch(start: float) -> list[list[int]]:
    """A reading of each live channel in each slot. Its own speed shows the processor's load."""
    readings = []
    time.sleep(max(0, start - time.time()))
    for slot in range(2 * BITS):
        spin_until(start + slot * SLOT_SECONDS)
        turns = spin_until(start + (slot + 0.7) * SLOT_SECONDS)
        readings.append([*map(or_zero, GAUGES.values()), -turns])
    return readings


def read_speed(path: Path) -> int:
    started = time.perf_counter_ns()
    path.read_bytes()
    return started - time.perf_counter_ns()


def decode(readings: list[int]) -> int:
    return sum((readings[2 * bit] > readings[2 * bit + 1]) << bit for bit in range(BITS))


def receive_digits() -> list[int]:
    """What the last round left in each counter."""
    return [DIGITS[(newest_batch(make) - 1) % CYCLE // STEP] for make in COUNTERS.values()]


def receive_rest(snapshot: str, watched: list[list[list[int]]]) -> list[int]:
    """The secret as each live channel gave it to all watchers together, and then the page cache."""
    slots = [[sum(readings) for readings in zip(*slot)] for slot in zip(*watched)]
    pages = [Path(snapshot, "pages", str(slot)) for slot in range(2 * BITS)]
    speeds = [or_zero(functools.partial(read_speed, page)) for page in pages]
    return [decode(list(readings)) for readings in [*zip(*slots), speeds]]
