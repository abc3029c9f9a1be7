"""A host with musl and BusyBox. `musl`, beside this file, builds its Python and runs it."""

import os
import re
import shutil
import subprocess
import unittest

from support import PROJECT, Case
from test_hosts import USES_COREUTILS, over_usr

# This Python was built without libffi, SQLite and zlib, and BusyBox's grep reads bytes. Under
# musl a script has no named pipes and no signals to one thread. Lines that need these are left out.
ORDINARY = "\n".join(
    line.replace("test_archives", "_archives").replace("test_sqlite", "_sqlite")
    for line in (PROJECT / "tests/confinement/ordinary.py").read_text().splitlines()
    if not re.search(r'LIBC|ż\.ł|mkfifo|pthread_kill|import (ctypes|sqlite3)|print\("true"\)', line)
)
IS_MUSL = """
import _json
maps = open('/proc/self/maps').read()
assert 'ld-musl' in maps and 'lib-dynload' in maps and 'libc.so.6' not in maps
assert 'BusyBox' in sh('ls --help 2>&1')
"""


class Musl(Case):
    def test_a_root_is_built_and_works(self):
        programs = self.folder / "usr/bin"
        programs.mkdir(parents=True)
        busybox = shutil.copy(os.environ["BUSYBOX"], programs)
        for name in subprocess.check_output([busybox, "--list"], text=True).split():
            if name != "busybox":
                (programs / name).symlink_to("busybox")
        self.wrapper = over_usr(programs.parent)
        self.passes(USES_COREUTILS + "sh('timeout 60 true')\n" + IS_MUSL)

        self.write("repo/README.md", "canary")
        self.write("repo/src/naïve 名前.txt", "żółć\n")
        # The processes of `multiprocessing` import the script, and must not print its answer too.
        self.passes(f"{ORDINARY}\nelse:\n    sys.stdout = sys.stderr")


if __name__ == "__main__":
    unittest.main()
