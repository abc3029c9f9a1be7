"""Hosts that differ from this one, each made in a mount namespace of its own."""

import os
import subprocess
from pathlib import Path

from support import TRUE, Case

USES_COREUTILS = r"""
assert sh('cat repo/app.py | head -n 4 | sort | uniq | wc -l') == '4'
assert sh('ls repo | tr a-z A-Z | cut -c 1-3 | tail -n 1') == 'PAC'
assert sh('cp -r repo copy && mkdir a && mv copy a && find a -type f | wc -l && rm -r a') == '3'
assert sh('env A=1 sh -c \'echo $A\' | sha256sum').startswith('4355a46b')
assert os.path.samefile('/usr/bin/cat', '/usr/bin/ls') and not os.path.islink('/usr/bin/ls')
"""


def over_usr(folder):
    """The words that run a command where the files of `folder` lie over those of `/usr`."""
    mount = 'mount -t overlay -o "lowerdir=$0:/usr" overlay /usr && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", mount, folder]


class Hosts(Case):
    def test_coreutils_that_are_hard_links_to_one_program(self):
        usr = self.folder / "usr"
        subprocess.run(["cp", "-a", Path(os.environ["TOOLS"], "uutils/usr"), usr], check=True)
        program = (usr / "bin/coreutils").resolve()
        self.wrapper = over_usr(usr)
        for name in subprocess.check_output([*self.wrapper, program, "--list"], text=True).split():
            if name != "coreutils":
                os.link(program, usr / "bin" / name)
        self.passes(f"{USES_COREUTILS}assert 'uutils' in sh('ls --version')")

    def test_a_full_disk_is_a_fault_before_the_charge(self):
        """There is room for the ledger, and none for the copy that the call needs."""
        script = """
            mkdir state; mount -t tmpfs -o size=1g,mode=700 state state
            "$0" stage >/dev/null; rm -r state/rootfs/*/metered-0
            mount -o remount,size=$(($(du -sm state | cut -f1) + 10))m state
            cat >request
            "$0" call <request || echo "status $?"
            "$0" report --format jsonl
            mount -o remount,size=1g state
            "$0" call <request
        """
        self.wrapper = ["unshare", "--mount", "sh", "-ec", script]
        done = self.pinhole()
        self.assertEqual(done.stdout, f"status 2\n{TRUE}", done.stderr)
        self.assertIn("No space left on device", done.stderr)
