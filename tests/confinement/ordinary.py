"""Ordinary Python, as people and models write it. It runs inside an enclave."""

import asyncio
import concurrent.futures
import ctypes
import faulthandler
import fcntl
import json
import mmap
import multiprocessing
import os
import resource
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import xml.etree.ElementTree as ET
import zipfile
from pathlib import Path

LIBC = ctypes.CDLL(None)
REPO = Path("/query/repo")


def square(n):
    return n * n


def sh(command):
    return subprocess.run(command, shell=True, check=True, text=True, stdout=subprocess.PIPE).stdout


def test_text_and_formats():
    assert [p.name for p in REPO.rglob("*.txt")] == ["naïve 名前.txt"]
    assert (REPO / "src/naïve 名前.txt").read_text() == "żółć\n"
    assert json.loads('{"é": 1}') == {"é": 1}
    assert ET.fromstring("<a><b>1</b></a>").findtext("b") == "1"
    if sys.version_info >= (3, 11):
        assert __import__("tomllib").loads("a = 1") == {"a": 1}


def test_scratch_files():
    assert Path.cwd() == Path("/query")
    for folder in ("/query", "/tmp", "/dev/shm"):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            copy = Path(shutil.copytree(REPO, f"{scratch}/copy"))
            (copy / "link").symlink_to("README.md")
            os.link(copy / "README.md", copy / "hard")
            os.rename(copy / "hard", copy / "renamed")
            os.truncate(copy / "renamed", 6)
            os.mkfifo(copy / "fifo")
            assert (copy / os.readlink(copy / "link")).read_text() == "canary"
            assert os.readlink("link", dir_fd=os.open(copy, os.O_RDONLY)) == "README.md"
            assert shutil.disk_usage(scratch).total == 64 << 20
    with tempfile.TemporaryFile() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        os.writev(file.fileno(), [b"ab", b"cd"])
        os.fsync(file.fileno())
        with mmap.mmap(file.fileno(), 4) as mapped:
            mapped.resize(1 << 20)
            mapped.flush()
            if hasattr(mapped, "madvise"):
                mapped.madvise(mmap.MADV_SEQUENTIAL)
        file.seek(0)
        assert os.readv(file.fileno(), [bytearray(4)]) == 4


def test_archives():
    for form in ("zip", "gztar"):
        archive = shutil.make_archive("/tmp/all", form, REPO)
        shutil.unpack_archive(archive, f"/tmp/{form}")
        assert Path(f"/tmp/{form}/src/naïve 名前.txt").read_text() == "żółć\n"
    assert zipfile.is_zipfile("/tmp/all.zip") and tarfile.is_tarfile("/tmp/all.tar.gz")


def test_sqlite():
    for mode in ("delete", "wal"):
        db = sqlite3.connect(f"/tmp/{mode}.db")
        db.executescript(f"pragma journal_mode={mode}; create table t(a); insert into t values (7)")
        assert sqlite3.connect(f"/tmp/{mode}.db").execute("select a from t").fetchall() == [(7,)]


def test_threads_and_processes():
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(square, range(10))) == 285
    for method in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context(method)
        with context.Pool(2) as pool:
            assert sum(pool.map(square, range(10))) == 285
        with context.Manager() as manager:
            assert manager.list([1])[0] == 1
    assert LIBC.prctl(15, b"named", 0, 0, 0) == 0  # as libraries name their threads
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()


def test_programs():
    assert sh("find /query/repo -name '*.txt' -exec grep -c 'ż.ł' {} + | sed s/1/one/") == "one\n"
    assert sh("printf 'b\\na\\n' | sort | xargs echo > /dev/stdout") == "a b\n"
    sh(
        "cd /tmp && cp -a /query/repo c && mkdir -p d/e && mv c d/e && ln -s d f && ln -f d/e/c/README.md g"
    )
    sh(
        "cd /tmp && chmod -R u+w d && sed -i s/a/b/ g && cp -a f h && du -s d && ls -l && rm -r d f g h"
    )
    sh("sleep 0.1 & wait; timeout 60 true; test -r /query/repo; uname -s")
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    os.killpg(os.getpgid(child.pid), signal.SIGTERM)
    assert os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT).si_status == signal.SIGTERM
    assert child.wait() == -signal.SIGTERM


def test_asyncio_and_sockets():
    async def main():
        child = await asyncio.create_subprocess_exec("echo", "hi", stdout=subprocess.PIPE)
        in_thread = asyncio.get_running_loop().run_in_executor(None, square, 3)
        return (await child.communicate())[0], await in_thread

    assert asyncio.run(main()) == (b"hi\n", 9)
    ours, theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    ours.send(b"x")
    ours.shutdown(socket.SHUT_WR)
    assert select.select([theirs], [], [])[0] and theirs.recv(2) == b"x"
    # Which of these select.poll calls depends on the version of Python.
    assert LIBC.poll(None, 0, 0) == LIBC.ppoll(None, 0, bytes(16), None) == 0


def test_signals_and_clocks():
    faulthandler.enable()
    rang = []
    signal.signal(signal.SIGALRM, lambda *_: rang.append(True))
    signal.alarm(600)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    signal.pause()
    signal.setitimer(signal.ITIMER_REAL, 0)
    assert rang and signal.sigtimedwait([signal.SIGUSR1], 0) is None
    signal.pthread_kill(threading.get_ident(), signal.SIGALRM)
    assert rang and time.process_time() > 0 and os.getpgrp() >= 0
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > 0 and os.times().user < 600
    assert LIBC.dup(0) > 2 and os.dup2(0, 99, inheritable=False) == 99


if __name__ == "__main__":
    for name, test in list(globals().items()):
        if name.startswith("test_"):
            test()
    print("true")
