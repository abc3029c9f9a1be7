"""Tries each way to a counter of the whole host that every container is denied."""

import ctypes
import mmap
import os
import socket


def works(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True


def fork_with_pidfd():
    clone = {"x86_64": 56, "aarch64": 220}[os.uname().machine]
    pidfd = ctypes.byref(ctypes.c_int())
    pid = ctypes.CDLL(None).syscall(clone, 0x1000 | 17, 0, pidfd, 0, 0)
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)


PAIR = socket.socketpair()
NETWORK_FILES = ["sockstat", "protocols", "softnet_stat", "snmp", "netstat", "stat/arp_cache"]
WAYS = {
    "memfd": lambda: os.memfd_create("name"),
    "pidfd": lambda: os.pidfd_open(os.getpid()),
    "CLONE_PIDFD": fork_with_pidfd,
    "SO_COOKIE": lambda: PAIR[0].getsockopt(socket.SOL_SOCKET, 57, 8),
    "SO_NETNS_COOKIE": lambda: PAIR[0].getsockopt(socket.SOL_SOCKET, 71, 8),
    "SO_PEERPIDFD": lambda: PAIR[0].getsockopt(socket.SOL_SOCKET, 77),
    "shared memory": lambda: mmap.mmap(-1, 4096),
    "shared /dev/zero": lambda: mmap.mmap(os.open("/dev/zero", os.O_RDWR), 4096),
    **{name: lambda name=name: os.open(f"/proc/self/net/{name}", 0) for name in NETWORK_FILES},
}
OPEN = [name for name, attempt in WAYS.items() if works(attempt)]
