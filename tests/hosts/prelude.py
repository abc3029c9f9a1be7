"""Makes this process's surroundings those of another kind of host, and then runs a command.

Every change is made in new namespaces or to this process alone, so the real host never sees it.
"""

import ctypes
import os
import struct
import sys

LIBC = ctypes.CDLL(None, use_errno=True)
NEWNS, NEWUSER, NEWPID = 0x20000, 0x10000000, 0x20000000
RDONLY, NOSUID, NODEV, NOEXEC, REMOUNT = 1, 2, 4, 8, 32
BIND, REC, PRIVATE = 4096, 16384, 1 << 18
KILL = None


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def mount(source, target, kind="", flags=0, options=""):
    source, target, kind, options = map(os.fsencode, (source, target, kind, options))
    checked(LIBC.mount(source, target, kind, ctypes.c_ulong(flags), options))


def remount(path, flags):
    """Adds mount options to what is at `path`."""
    mount(path, path, flags=BIND | REC)
    kept = os.statvfs(path).f_flag & (RDONLY | NOSUID | NODEV | NOEXEC)
    mount("", path, flags=REMOUNT | BIND | kept | flags)


def become(user):
    """Enters a new user namespace, in which the mounts made so far can no longer be undone."""
    maps = {"setgroups": "deny", "uid_map": f"{user} {os.getuid()} 1"}
    maps["gid_map"] = f"{user} {os.getgid()} 1"
    checked(LIBC.unshare(NEWUSER))
    for name, line in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(line)


def ordinary_user():
    become(1234)


def new_proc(flags=0, options=""):
    """Goes on in a new PID namespace, with a /proc of its own."""
    checked(LIBC.unshare(NEWPID))
    if os.fork():
        sys.exit(os.WEXITSTATUS(os.wait()[1]))
    mount("proc", "/proc", "proc", flags, options)


def refuse(calls, errno):
    """Installs a seccomp filter that answers these system calls with `errno`, or kills."""
    action = 0x80000000 if errno is KILL else 0x50000 | errno
    code = [(0x20, 0, 0, 0)]
    for call in calls:
        code += [(0x15, 0, 1, call), (0x06, 0, 0, action)]
    code.append((0x06, 0, 0, 0x7FFF0000))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in code))
    checked(LIBC.prctl(38, 1, 0, 0, 0))  # PR_SET_NO_NEW_PRIVS
    checked(LIBC.prctl(22, 2, struct.pack("HP", len(code), ctypes.addressof(program)), 0, 0))


def drop_capability(number):
    checked(LIBC.prctl(24, number, 0, 0, 0))  # PR_CAPBSET_DROP


def landlock():
    """Enters a Landlock domain that forbids only making block devices, and so also mounting."""
    rights = struct.pack("Q", 1 << 11 | 1 << 13)
    ruleset = checked(LIBC.syscall(444, rights, len(rights), 0))
    refer_anywhere = struct.pack("=Qi", 1 << 13, os.open("/", os.O_PATH))
    checked(LIBC.syscall(445, ruleset, 1, refer_anywhere, 0))
    checked(LIBC.prctl(38, 1, 0, 0, 0))
    checked(LIBC.syscall(446, ruleset, 0))


def chroot():
    """Changes root to a plain folder that shows all of the host."""
    root = os.environ["HOME"] + "/chroot"
    os.makedirs(root, exist_ok=True)
    mount("none", root, "tmpfs")
    root += "/folder"
    os.mkdir(root)
    for entry in os.scandir("/"):
        if entry.is_symlink():
            os.symlink(os.readlink(entry), root + entry.path)
        elif entry.is_dir() and os.access(entry, os.X_OK):
            os.mkdir(root + entry.path)
            mount(entry.path, root + entry.path, flags=BIND | REC)
    here = os.getcwd()
    os.chroot(root)
    os.chdir(here)


if os.getuid() != 0:
    become(0)
checked(LIBC.unshare(NEWNS))
mount("", "/", flags=REC | PRIVATE)
