"""How many of the gh-aw workflows in a folder are served in full, and which keys hold back the rest.

Usage: workflows.py PINHOLE FOLDER [OPTION…], where the options are those of `pinhole check`.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

# A workflow is served in full if nothing under these keys is closed or ignored.
SCOPE = ("network", "imports", "tools.github", "mcp-servers", "safe-outputs")
SHOWN_KEYS = 25


def is_workflow(path: Path) -> bool:
    """A file without a trigger is only for others to import."""
    parts = re.split(r"(?m)^---\s*$", path.read_text(encoding="utf-8-sig", errors="replace"))
    return len(parts) > 1 and bool(re.search(r"""(?m)^["']?on["']?:""", parts[1]))


def unserved(pinhole: str, path: Path, options: list[str]) -> set[str] | None:
    """The keys that `check` lists, or None if it refuses the workflow."""
    command = [pinhole, "check", "--json", "--workflow", str(path), *options]
    environment = {"GITHUB_REPOSITORY": "acme/app", **os.environ}
    ran = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if ran.returncode != 0:
        print(f"Refused {path}: {ran.stderr.strip()}", file=sys.stderr)
        return None
    return {row["key"] for row in json.loads(ran.stdout)["unserved"]}


def in_scope(keys: set[str]) -> set[str]:
    return {key for key in keys if any(f"{key}.".startswith(f"{top}.") for top in SCOPE)}


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    pinhole, folder, *options = sys.argv[1:]
    paths = sorted(path for path in Path(folder).rglob("*.md") if is_workflow(path))
    if not paths:
        sys.exit(f"there is no workflow in {folder}")
    results = [unserved(pinhole, path, options) for path in paths]
    accepted = [keys for keys in results if keys is not None]
    held_back = [in_scope(keys) for keys in accepted]
    for what, count in [
        ("Accepted by check", len(accepted)),
        (f"Nothing unserved under {', '.join(SCOPE)}", held_back.count(set())),
        ("Nothing unserved under any key", accepted.count(set())),
    ]:
        print(f"{what}: {count} of {len(paths)} ({count / len(paths):.0%})")

    alone = Counter(key for keys in held_back if len(keys) == 1 for key in keys)
    print("\n| Key | Workflows that it holds back | By itself |\n|---|---:|---:|")
    counts = Counter(key for keys in held_back for key in sorted(keys))
    for key, count in counts.most_common(SHOWN_KEYS):
        print(f"| `{key}` | {count} | {alone[key]} |")
    print("\n| Other key | Workflows |\n|---|---:|")
    others = Counter(key for keys in accepted for key in sorted(keys - in_scope(keys)))
    for key, count in others.most_common(SHOWN_KEYS):
        print(f"| `{key}` | {count} |")
    return int(len(accepted) < len(paths))


if __name__ == "__main__":
    sys.exit(main())
