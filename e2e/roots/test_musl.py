"""A host with musl and BusyBox. `musl`, beside this file, builds its Python and runs it."""

import os
import shutil
import subprocess
import unittest

from support import Case
from test_hosts import USES_COREUTILS, over_usr

USES_PYTHON = """
import asyncio, concurrent.futures, decimal, hashlib, json, multiprocessing, re, tempfile
maps = open('/proc/self/maps').read()
assert 'ld-musl' in maps and 'lib-dynload' in maps and 'libc.so.6' not in maps
asyncio.run(asyncio.sleep(0.01))
assert list(concurrent.futures.ThreadPoolExecutor().map(abs, [-1, -2])) == [1, 2]
with multiprocessing.Pool(2) as pool:
    assert pool.map(abs, [-1, -2]) == [1, 2]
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
        self.passes(USES_COREUTILS + USES_PYTHON)


if __name__ == "__main__":
    unittest.main()
