"""Prints the real interpreter's path and version, and where its standard library is."""

import json
import os
import sys

# Older versions have no bytecode that stays valid when it is copied.
if sys.hexversion < 0x03070000:
    sys.exit("it is older than 3.7; put a newer python3 first on PATH, or use --rootfs")

executable = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
# Without `site`, the search path is the library and its extension modules.
library = [
    (folder, os.path.relpath(folder, sys.base_prefix))
    for folder in sys.path
    if os.path.isdir(folder)
]
version = sys.version.split()[0]
print(json.dumps({"executable": executable, "version": version, "library": library}))
