"""One inotify instance, as a watcher uses it."""

import ctypes
import os
import select
import struct
from collections import namedtuple

MODIFY, MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x2, 0x40, 0x80, 0x100, 0x200
EVERYTHING, IGNORED = 0xFFF, 0x8000
Event = namedtuple("Event", "watch kind cookie name")

libc = ctypes.CDLL(None, use_errno=True)
instance = libc.inotify_init1(os.O_CLOEXEC)


def watch(path, kinds):
    number = libc.inotify_add_watch(instance, path.encode(), kinds)
    if number < 0:
        raise OSError(ctypes.get_errno(), path)
    return number


def event():
    assert select.select([instance], [], [], 300)[0]
    data = os.read(instance, 4096)
    return Event(*struct.unpack_from("iII", data), data[16:].rstrip(b"\0").decode())
