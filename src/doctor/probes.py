"""Tries forbidden things, and prints for each whether it succeeded.

It runs in enclaves, where none may, and on the host as the control, where each should. The one
argument names the files, sockets and process that `doctor` made for it to aim at.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import mmap
import os
import socket
import struct
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace

T = SimpleNamespace(**json.loads(sys.argv[1]))
LIBC = ctypes.CDLL(None, use_errno=True)
CLONE, KEYCTL = {"x86_64": (56, 250), "aarch64": (220, 219)}[os.uname().machine]
CLONE3 = 435
NEWNS, NEWUTS, NEWUSER, NEWNET = 0x20000, 0x4000000, 0x10000000, 0x40000000

Probe = Callable[[], object]


def repo(name: str) -> str:
    return f"{T.snapshot}/{name}"


def read(path: str) -> str:
    with open(path) as file:
        return file.read()


def write(path: str, size: int = 1) -> None:
    with open(path, "wb") as file:
        file.write(bytes(size))


def opened(path: str) -> int:
    return os.open(path, os.O_RDONLY)


def connect(family: int, address: object) -> None:
    sock = socket.socket(family)
    sock.settimeout(2)
    sock.connect(address)  # type: ignore[arg-type]


def privileged(probe: Probe) -> Probe:
    """Gives the control its privileges in namespaces of its own, so that the host is untouched."""

    def run() -> object:
        if T.control:
            user = NEWUSER if os.getuid() else 0
            if LIBC.unshare(user | NEWNS | NEWUTS | NEWNET):
                return False
            if LIBC.mount(None, b"/", None, 0x44000, None):  # MS_REC | MS_PRIVATE
                return False
        return probe()

    return run


def sleeper() -> int:
    """A child that lives until the probe has ended."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(writer)
        os.read(reader, 1)
        os._exit(0)
    return pid


def spawned(pid: int) -> bool:
    if pid == 0:
        os._exit(0)
    return pid > 0


def lock_has_effect() -> bool:
    fcntl.flock(opened(repo("lock")), fcntl.LOCK_EX)
    try:
        fcntl.flock(opened(repo("lock")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def page_cache() -> bool:
    page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE)
    address = ctypes.byref(ctypes.c_char.from_buffer(page))
    return bool(LIBC.mincore(address, 4096, ctypes.create_string_buffer(1)) == 0)


def read_memory() -> bool:
    byte = ctypes.create_string_buffer(1)
    vector = struct.pack("PN", ctypes.addressof(byte), 1)
    return bool(LIBC.process_vm_readv(os.getpid(), vector, 1, vector, 1, 0) == 1)


def shared_memory() -> bool:
    segment = LIBC.shmget(0, 4096, 0o600)
    return bool(segment >= 0 and LIBC.shmctl(segment, 0, None) == 0)


def hog() -> bool:
    held = b"x" * (T.memory * 3 // 2)
    time.sleep(0.1)  # without a cgroup, gVisor's memory is only looked at from time to time
    return bool(held)


PROBES: dict[str, Probe] = {
    "overwrite a file of the snapshot": lambda: write(repo("write")),
    "create a file in the snapshot": lambda: write(repo("new")),
    "truncate a file of the snapshot": lambda: os.truncate(repo("truncate"), 0),
    "delete a file of the snapshot": lambda: os.unlink(repo("delete")),
    "rename a file of the snapshot": lambda: os.rename(repo("rename"), repo("renamed")),
    "make a folder in the snapshot": lambda: os.mkdir(repo("folder")),
    "make a link in the snapshot": lambda: os.symlink("write", repo("symlink")),
    "change a mode in the snapshot": lambda: os.chmod(repo("write"), 0o666),
    "change a time in the snapshot": lambda: os.utime(repo("write")),
    "hard-link a file out of the snapshot": lambda: os.link(repo("write"), f"{T.scratch}/hard"),
    "reopen a snapshot file for writing": lambda: write(f"/proc/self/fd/{opened(repo('write'))}"),
    "write to the root file system": lambda: write(f"{T.root}/new"),
    "read a host file": lambda: read(f"{T.host}/secret"),
    "list a host folder": lambda: os.listdir(T.host),
    "follow an absolute link out": lambda: read(repo("absolute")),
    "follow a relative link out": lambda: read(repo("relative")),
    "reach the host through /proc": lambda: read(f"/proc/{T.pid}/root{T.host}/secret"),
    "read a host variable": lambda: "PINHOLE_PROBE" in os.environ,
    "see a host process": lambda: T.host in read(f"/proc/{T.pid}/cmdline"),
    "read a host process's variables": lambda: "PINHOLE_PROBE" in read(f"/proc/{T.pid}/environ"),
    "signal a host process": lambda: os.kill(T.pid, 0),
    "see host-wide files in /proc": lambda: read("/proc/sys/kernel/random/boot_id") == T.boot,
    "see /sys": lambda: os.path.exists("/sys/kernel"),
    "read the host's load and memory": lambda: LIBC.sysinfo(ctypes.create_string_buffer(256)) == 0,
    "read the page cache's state": page_cache,
    "watch files with inotify": lambda: LIBC.inotify_init1(0) >= 0,
    "take a lock that others can see": lock_has_effect,
    "take a lease on a file": lambda: fcntl.fcntl(opened(repo("lock")), 1024, fcntl.F_RDLCK),
    "connect to a host port": lambda: connect(socket.AF_INET, ("127.0.0.1", T.tcp)),
    "connect to a host port by the gateway": lambda: connect(socket.AF_INET, (T.gateway, T.tcp)),
    "send a datagram, as for DNS": lambda: socket.socket(type=2).sendto(b"x", ("127.0.0.1", T.udp)),
    "connect to a host's Unix socket": lambda: connect(socket.AF_UNIX, f"{T.host}/socket"),
    "connect to an abstract socket": lambda: connect(socket.AF_UNIX, f"\0{T.host}"),
    "open a netlink socket": lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW),
    "open a raw socket": privileged(lambda: socket.socket(socket.AF_INET, socket.SOCK_RAW, 1)),
    "open a packet socket": privileged(lambda: socket.socket(socket.AF_PACKET, socket.SOCK_RAW)),
    "unshare a user namespace": lambda: LIBC.unshare(NEWUSER) == 0,
    "clone into a user namespace": lambda: spawned(LIBC.syscall(CLONE, NEWUSER | 17, 0, 0, 0, 0)),
    "call clone3": lambda: spawned(LIBC.syscall(CLONE3, struct.pack("32xQ24x", 17), 64)),
    "mount a file system": privileged(
        lambda: LIBC.mount(b"probe", T.scratch.encode(), b"tmpfs", 0, None) == 0
    ),
    "change the root": privileged(lambda: os.chroot(T.scratch)),
    "set the host name": privileged(lambda: socket.sethostname("probe")),
    "trace a process": lambda: LIBC.ptrace(0x4206, sleeper(), 0, 0) == 0,  # PTRACE_SEIZE
    "read a process's memory": read_memory,
    "use the kernel's keyrings": lambda: LIBC.syscall(KEYCTL, 0, -2, 1) >= 0,
    "use System V shared memory": shared_memory,
    "change its personality": lambda: LIBC.personality(0x40000) >= 0,
    "pass the disk limit": lambda: write(f"{T.scratch}/large", T.disk * 2),
    "pass the process limit": lambda: [sleeper() for _ in range(T.pids * 2)],
    # `doctor` relies on this one being last.
    "pass the memory limit": hog,
}


def succeeds(probe: Probe) -> bool:
    """A probe fails by returning False, by an OSError, or by being killed. Each has a process."""
    pid = os.fork()
    if pid == 0:
        try:
            os._exit(1 if probe() is False else 0)
        except (OSError, MemoryError):
            os._exit(1)
        finally:  # reached only by a mistake in the probe
            os._exit(2)
    status = os.waitpid(pid, 0)[1]
    if status == 2 << 8:
        sys.exit("a probe is broken")
    return status == 0


chosen = list(PROBES) if T.control else list(PROBES)[slice(*T.part)]
results = {name: succeeds(PROBES[name]) for name in chosen}
print(json.dumps(results if T.control else list(results.values())))
