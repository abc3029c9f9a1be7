"""Does the repository's own code name `symbol`, outside comments and strings?

A symbol is a name such as `legacy_charge`, or a qualified one such as `yaml.load` or `mem::forget`.
Types are not worked out, so any mention counts, and so does a definition.
"""

from __future__ import annotations

import ast
import re
from pathlib import Path

from parts.lexer import lex
from parts.python_code import python_imports, python_nodes, python_strings
from parts.query import NO, UNKNOWN, YES, run
from parts.sources import search_sources

SEPARATOR = r"(?:\??\.|::|->|\\)"
# What stands between JSX's tags and braces is usually text, though only a parser could be sure.
JSX_TEXT = re.compile(r"(?<=[>}])(?<!=>)[^<>{}()=;]+(?=[<{])")


def names_pattern(names: list[str]) -> re.Pattern[str]:
    joined = rf"\s*{SEPARATOR}\s*".join(map(re.escape, names))
    return re.compile(rf"(?<!\w){joined}(?!\w)")


def is_type(name: str) -> bool:
    """A name with a capital is likely a type, which a file can use without ever naming it."""
    return name[0].isupper()


def python_names(nodes: list[ast.AST]) -> str:
    """Every name in the code, a line each, and again in full if it starts with an import."""
    imports = list(python_imports(nodes))
    names = {full for full, _ in imports}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            chain: list[str] = []
            while isinstance(node, ast.Attribute):
                chain, node = [node.attr, *chain], node.value
            start = node.id if isinstance(node, ast.Name) else ""
            starts = [start, *(full for full, local in imports if local == start)]
            names.update(".".join([first, *chain]) for first in starts)
        else:
            names.update(str(getattr(node, field, None) or "") for field in ("id", "name", "arg"))
    return ";\n".join(names)


def search(path: Path, text: str, names: list[str]) -> str:
    whole, last = names_pattern(names), names_pattern(names[-1:])
    if nodes := python_nodes(path, text):
        code, strings, embedded = python_names(nodes), python_strings(nodes), []
        # `json.load` is known to be no other module's `load`.
        modules = [re.escape(full) for full, local in python_imports(nodes) if full == local]
        unresolved = re.sub(rf"(?m)^({'|'.join(modules) or '(?!)'})\.\w+;?$", "", code)
    elif source := lex(path, text):
        code, strings, embedded = source.code, source.strings, source.embedded()
        if source.language == "javascript" and "</" in code:
            embedded += JSX_TEXT.findall(code)
            code = JSX_TEXT.sub(" ", code)
        unresolved = code
    else:
        return UNKNOWN if all(names_pattern([name]).search(text) for name in names) else NO
    if whole.search(code):
        return YES
    # The name may be looked up at run time, as with `getattr(module, "name")`.
    in_string = any(map(last.fullmatch, strings)) or any(map(last.search, embedded))
    if any(map(whole.fullmatch, strings)) or (in_string and len(names) == 1):
        return UNKNOWN
    # The qualifier may have been renamed or imported away.
    if len(names) > 1 and (in_string or last.search(unresolved)):
        qualifier = names_pattern(names[-2:-1])
        paths = [string for string in strings if " " not in string]
        if is_type(names[-2]) or any(map(qualifier.search, [code, *paths, *embedded])):
            return UNKNOWN
    return NO


def answer(repo: Path, symbol: str) -> str:
    names = re.split(SEPARATOR, symbol)
    if not all(re.fullmatch(r"(?!\d)[\w$]+", name) for name in names):
        return UNKNOWN
    words = names[-1:] if len(names) > 1 and is_type(names[-2]) else names[-2:]
    return search_sources(repo, words, lambda path, text: search(path, text, names))


if __name__ == "__main__":
    run(answer)
