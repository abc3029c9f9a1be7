"""usage: check.py FILTER FOLDER...

Checks both halves of the rule for cleaning, on the READMEs and changelogs under each FOLDER and on
random hostile texts: nothing in a cleaned text acts on a reader, and all else is as it was.
"""

import html
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from page import Page

# A body takes no more, so a longer text is cut at the end of a line.
MAX_CHARACTERS = 65000
HOSTILE_TEXTS = int(os.environ.get("HOSTILE_TEXTS", "20000"))
WORDS = r"""
    ` `` ``` ~~~ ~~ | \| [ ] ( ) ]( ![ [a] ![a] [^a] [a]( ![a]( \ " ' < > * ** _ & ; @ // : :: . # $
    <!-- --> <? ?> <![CDATA[ <!A <details> <b> </b> <div> </div> <code> </code> <pre> <table> <td>
    <x> <textarea> <picture> </picture> </a> &#64; &#64 &#x2f; &amp; &colon; &zwj; @a a #1 é ../
    https:// www. mailto: a@b.test ok.test https://ok.test https://ok.test/ evil.test
    https://evil.test //evil.test <//evil.test> (//evil.test) ![a](//evil.test
"""
PIECES = [
    *WORDS.split(),
    *["\n", "\n", "\n\n", "\r\n", "\r", " ", " ", "    ", "\t", "\f", "\xa0", "\u200d", "\u202e"],
    *["> ", "- ", "1. ", "- [ ] ", "\n    ", "\n\t> ", "\n-\n", "\n> ", "\n- ", "\n```\n"],
    *["\n|-|\n", "\n-|-\n", "\n===\n", "]: ", "\n[a]: ", "\n[^a]: ", "\n\n[a]: //evil.test"],
    *["<img src=", "<img src=//evil.test>", "<a href=", "<a href='https://ok.test'>", " title="],
    *[" style=", "fixes ", " `@a` ", " @a ", "\n\n    @a", "`" * 81],
]


def documents(folders: list[str]) -> dict[str, str]:
    """Each different text, with the file that it came from."""
    found = {}
    for path in sorted(path for folder in folders for path in Path(folder).rglob("*")):
        if re.fullmatch(r"(readme|change|history|news|release).*\.md", path.name, re.IGNORECASE):
            text = path.read_bytes().decode(errors="replace")
        elif path.name == "METADATA" and b"Content-Type: text/markdown" in path.read_bytes():
            text = path.read_text().partition("\n\n")[2]
        else:
            continue
        if len(text) > MAX_CHARACTERS:
            text = text[: text.rfind("\n", 0, MAX_CHARACTERS) + 1]
        found[text] = str(path)
    return found


def clean(texts: list[str], hosts: list[str]) -> list[str | None]:
    lines = "".join(json.dumps(text) + "\n" for text in texts).encode()
    ran = subprocess.run([sys.argv[1], *hosts], input=lines, stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in ran.stdout.splitlines()]


def unseen(text: str, cleaned: str, page: Page) -> bool:
    """Whether cleaning only took out what GitHub does not show, such as an unused definition."""
    rest = iter(text)
    return all(c in rest for c in cleaned) and Page(cleaned).look() == page.look()


def spelt_out(page: Page) -> str:
    """Its look, with no difference between a tag and its text, which may need a paragraph."""
    return re.sub(r"</?p>|\s", "", html.unescape(page.look()))


def compare(text: str, cleaned: str | None) -> str:
    """What became of a text whose links are all allowed. Capitals mark a fault."""
    if cleaned is None:
        return "REFUSED"
    page = Page(text)
    acts = page.acts([])
    if cleaned == text:
        return "STILL ACTS" if acts else "unchanged"
    after = Page(cleaned)
    if after.acts([]):
        return "STILL ACTS"
    if not acts and unseen(text, cleaned, page):
        return "lost only what is not shown, and renders the same"
    if acts and after.look() == page.look():
        return "defused, and otherwise renders the same"
    if "tag" in acts and spelt_out(after) == spelt_out(page):
        return "had a hidden tag shown, and otherwise renders the same"
    return "RENDERS OTHERWISE"


def confine(cleaned: str | None, hosts: list[str]) -> str:
    if cleaned is None:
        return "refused"
    return "STILL ACTS" if Page(cleaned).acts(hosts) else "cannot act"


def report(title: str, outcomes: dict[str, str]) -> bool:
    print(f"{title}: {len(outcomes)}")
    for outcome, count in Counter(outcomes.values()).most_common():
        print(f"  {count:6} {outcome}")
    faults = [f"  {outcome}: {name}" for name, outcome in outcomes.items() if outcome.isupper()]
    print(*sorted(faults, key=len)[:30], sep="\n")
    return not faults


def main() -> bool:
    real = documents(sys.argv[2:])
    assert len(real) > 300, "the packages are missing"
    texts, draw = list(real), random.Random(int(os.environ.get("SEED", "1")))
    hostile = ["".join(draw.choices(PIECES, k=draw.randint(2, 24))) for _ in range(HOSTILE_TEXTS)]
    free = zip(texts, clean(texts, []), strict=True)
    strict = zip(texts, clean(texts, ["docs.rs"]), strict=True)
    mixed = zip(hostile, clean(hostile, ["ok.test"]), strict=True)
    reports = {
        "Packages' texts, with every host allowed": {real[a]: compare(a, b) for a, b in free},
        "The same, with one host": {real[a]: confine(b, ["docs.rs"]) for a, b in strict},
        "Random hostile texts": {repr(a): confine(b, ["ok.test"]) for a, b in mixed},
    }
    passed = [report(title, outcomes) for title, outcomes in reports.items()]
    return all(passed)


if __name__ == "__main__":
    sys.exit(not main())
