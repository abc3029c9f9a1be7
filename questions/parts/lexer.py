"""Tells code from comments and strings, in the common languages other than Python."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

SLASH_COMMENT = r"//.*|/\*[\s\S]*?\*/"
# Comments nest in Rust, Kotlin, Scala and Swift. Two levels are followed.
NESTED_COMMENT = r"//.*|/\*(?:/\*(?:[^*]|\*(?!/))*\*/|[^*]|\*(?!/))*\*/"
DOUBLE = r'"(?:[^"\\\n]|\\[\s\S])*"'
SINGLE = r"'(?:[^'\\\n]|\\[\s\S])*'"
# The text in JSX is not quoted, so the apostrophe of "don't" starts no string.
NO_APOSTROPHE = r"(?!(?<=\w)'(?:[stdm]|re|ve|ll)[\s<.,])"
LONG_DOUBLE = r'"(?:[^"\\]|\\[\s\S])*"'
LONG_SINGLE = r"'(?:[^'\\]|\\[\s\S])*'"
TRIPLE = r'"""[\s\S]*?"""'
CHARACTER = r"'(?:[^'\\\n]|\\.[^'\n]{0,8})'"
TEMPLATE = r"`(?:\$\{(?:[^{}`]|`[^`]*`|\{[^{}]*\})*\}|[^`\\]|\\[\s\S])*`"
# A slash starts a regular expression only where a value is expected.
SLASHED = (
    r"(?:(?<=[(,=:!&|?~])|(?<==>)|(?<=return))[ \t]*"
    r"/(?![/*])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+/"
)
HEREDOC = r"<<[<~-]?['\"]?(?P<end>[A-Z_]+)\b[\s\S]*?\n\s*(?P=end)\b"
BRACES = r"\{((?:[^{}]|\{[^{}]*\})*)\}"


class Language(NamedTuple):
    suffixes: str
    comment: str
    strings: list[str]
    # Where a string holds code, as with `${name}`.
    embedded: str = r"(?!)"


LANGUAGES = {
    "javascript": Language(
        ".js .jsx .mjs .cjs .ts .tsx .mts .cts",
        SLASH_COMMENT,
        [DOUBLE, NO_APOSTROPHE + SINGLE, TEMPLATE, SLASHED],
        rf"\${BRACES}",
    ),
    "go": Language(".go", SLASH_COMMENT, [DOUBLE, CHARACTER, r"`[^`]*`"]),
    "rust": Language(
        ".rs",
        NESTED_COMMENT,
        [r'\b[bc]?r(?P<h>#*)"[\s\S]*?"(?P=h)', LONG_DOUBLE, CHARACTER],
        BRACES,
    ),
    "java": Language(".java", SLASH_COMMENT, [TRIPLE, DOUBLE, CHARACTER]),
    "kotlin": Language(
        ".kt .kts .scala", NESTED_COMMENT, [TRIPLE, DOUBLE, CHARACTER], rf"\${BRACES}|\$\w+"
    ),
    "c": Language(
        ".c .h .cc .cpp .cxx .hh .hpp .hxx",
        SLASH_COMMENT,
        [r'R"(?P<tag>\w*)\([\s\S]*?\)(?P=tag)"', DOUBLE, CHARACTER],
    ),
    "csharp": Language(
        ".cs", SLASH_COMMENT, [TRIPLE, r'@\$?"(?:[^"]|"")*"', DOUBLE, CHARACTER], BRACES
    ),
    "swift": Language(".swift", NESTED_COMMENT, [TRIPLE, DOUBLE], r"\\\(.*\)"),
    "ruby": Language(
        ".rb .rake",
        r"#.*|(?<![^\n])=begin[\s\S]*?\n=end",
        [HEREDOC, LONG_DOUBLE, LONG_SINGLE, SLASHED],
        f"#{BRACES}",
    ),
    "php": Language(
        ".php", rf"{SLASH_COMMENT}|#(?!\[).*", [HEREDOC, LONG_DOUBLE, LONG_SINGLE], r"\{?\$[^\s\"]+"
    ),
}


class Source(NamedTuple):
    language: str
    # The text without comments, and with each string replaced by its number: `"0"`, `"1"`.
    code: str
    strings: list[str]

    def embedded(self) -> list[str]:
        """What may be code within the strings. It is certain only in JavaScript's templates."""
        pattern = re.compile(LANGUAGES[self.language].embedded)
        return [found[0] for string in self.strings for found in pattern.finditer(string)]


def lex(path: Path, text: str) -> Source | None:
    """`None` for a language that is not known here."""
    for name, language in LANGUAGES.items():
        if path.suffix in language.suffixes.split():
            strings: list[str] = []
            return Source(name, strip_code(language, text, strings), strings)
    return None


def strip_code(language: Language, text: str, strings: list[str]) -> str:
    def replace(found: re.Match[str]) -> str:
        if found["comment"]:
            return " " + "\n" * found[0].count("\n")
        literal, inner = found[0].strip(), []
        if literal.startswith("`"):
            inner = re.findall(language.embedded, literal)
            literal = re.sub(language.embedded, "*", literal)
        strings.append(literal[1:-1])
        mark = f'"{len(strings) - 1}"'
        return mark + "".join(f"({strip_code(language, code, strings)})" for code in inner)

    return re.sub("|".join([f"(?P<comment>{language.comment})", *language.strings]), replace, text)
