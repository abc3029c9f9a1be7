"""Reads TOML. Python has `tomllib` only from 3.11 on, so older ones get a small reader."""

from __future__ import annotations

import re
import sys
from typing import Any

TOML_TOKEN = re.compile(
    r"""\s+ | \#.* | (
        "{3} (?:[^\\]|\\[\s\S])*? "{3,5} | '{3} [\s\S]*? '{3,5}
        | " (?:[^"\\\n]|\\.)* " | ' [^'\n]* '
        | [\w+-]+ | \S
    )""",
    re.VERBOSE,
)
TOML_ESCAPE = re.compile(r"\\(?:\s+|u(\w{4})|U(\w{8})|(.))")
TOML_LETTERS = {"b": "\b", "t": "\t", "n": "\n", "f": "\f", "r": "\r", '"': '"', "\\": "\\"}


def parse_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib

        return tomllib.loads(text)
    else:
        return SmallToml(text).document()


class SmallToml:
    """Reads valid TOML 1.0, but leaves numbers and dates as text."""

    def __init__(self, text: str) -> None:
        self.tokens = [token for token in reversed(TOML_TOKEN.findall(text)) if token]

    def take(self, token: str) -> bool:
        found = self.tokens[-1:] == [token]
        if found:
            self.tokens.pop()
        return found

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise ValueError(f"expected {token} in TOML")

    def document(self) -> dict[str, Any]:
        root: dict[str, Any] = {}
        table = root
        while self.tokens:
            if not self.take("["):
                self.assignment(table)
                continue
            is_array = self.take("[")
            parent, key = self.key(root)
            if is_array:
                parent.setdefault(key, []).append(table := {})
                self.expect("]")
            else:
                table = parent.setdefault(key, {})
            self.expect("]")
        return root

    def key(self, table: dict[str, Any]) -> tuple[dict[str, Any], str]:
        """Reads a dotted key, and gives its last name with the table that holds it."""
        key = self.word()
        while self.take("."):
            inner = table.setdefault(key, {})
            table, key = inner[-1] if isinstance(inner, list) else inner, self.word()
        return table, key

    def assignment(self, table: dict[str, Any]) -> None:
        table, key = self.key(table)
        self.expect("=")
        table[key] = self.value()

    def value(self) -> Any:
        if self.take("["):
            items = []
            while not self.take("]"):
                items.append(self.value())
                self.take(",")
            return items
        if self.take("{"):
            table: dict[str, Any] = {}
            while not self.take("}"):
                self.assignment(table)
                self.take(",")
            return table
        if self.tokens[-1] in ("true", "false"):
            return self.tokens.pop() == "true"
        word = self.word()
        while self.tokens[-1:] in (["."], [":"]):
            word += self.tokens.pop() + self.word()
        return word

    def word(self) -> str:
        token = self.tokens.pop()
        if re.match(r"[\w+-]", token):
            return str(token)
        if len(token) < 2:
            raise ValueError(f"unexpected {token} in TOML")
        is_long = token[:3] in ('"""', "'''")
        text: str = token[3:-3].removeprefix("\n") if is_long else token[1:-1]
        return text if token[0] == "'" else TOML_ESCAPE.sub(self.unescape, text)

    @staticmethod
    def unescape(escape: re.Match[str]) -> str:
        if code := escape[1] or escape[2]:
            return chr(int(code, 16))
        return TOML_LETTERS[escape[3]] if escape[3] else ""
