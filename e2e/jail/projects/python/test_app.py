import os
from pathlib import Path
from queue import Queue

import httpx
import psutil
from app import fetch_greeting
from watchdog.events import FileMovedEvent, FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer


def test_the_default_client_gets_through() -> None:
    assert fetch_greeting() == httpx.get("https://registry.example.test/hello").content == b"hello"


def test_the_machine_is_described() -> None:
    assert psutil.cpu_count() == len(psutil.cpu_times(percpu=True)) == os.cpu_count()
    assert psutil.virtual_memory().available > 1 << 20 and psutil.swap_memory().total >= 0
    assert psutil.Process().create_time() > psutil.boot_time() > 0
    assert "lo" in psutil.net_if_addrs() and psutil.net_if_stats()["lo"].isup


def test_a_rename_is_noticed(tmp_path: Path) -> None:
    moves: Queue[FileSystemEvent] = Queue()

    class Handler(FileSystemEventHandler):
        def on_moved(self, event: FileSystemEvent) -> None:
            moves.put(event)

    old, new, observer = tmp_path / "old", tmp_path / "new", Observer()
    old.touch()
    observer.schedule(Handler(), str(tmp_path))
    observer.start()
    old.rename(new)
    assert moves.get(timeout=300) == FileMovedEvent(str(old), str(new))
    observer.stop()
