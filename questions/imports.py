"""Does the repository's own code import `module`, or anything within it?

The module is written as in the language: `os.path`, `@scope/name`, `net/http`, `std::fs`.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from parts.lexer import Source, lex
from parts.python_code import python_imports, python_nodes, python_strings
from parts.query import NO, UNKNOWN, YES, run
from parts.sources import search_sources

# By language, the statements that import. The group holds names, or the numbers of strings.
STATEMENTS = {
    "javascript": r'(?<![\w$.])(?:from|import|(?:import|require|require\.resolve)\s*\()\s*("\d+")',
    "go": r'\bimport\s*(\([^)]*\)|[\w.]*\s*"\d+")',
    "rust": r"\b(?:use|extern\s+crate)\s+([^;]+);",
    "java": r"\bimport\s+(?:static\s+)?([\w.*]+)",
    "kotlin": r"\bimport\s+([\w.*]+(?:\{[^}]*\})?)",
    "c": r'#\s*(?:include|import)\s*("\d+"|(?:<)[^>\n]+)',
    "csharp": r"\busing\s+(?:static\s+)?(?:\w+\s*=\s*)?([\w.]+)\s*;",
    "swift": r"\bimport\s+(?:(?:struct|class|enum|protocol|func|var|typealias)\s+)?([\w.]+)",
    "ruby": r'\brequire\s*\(?\s*("\d+")',
    "php": r"\buse\s+(?:function\s+|const\s+)?([\w\\][^;]*);",
}


def expand_groups(text: str) -> list[str]:
    """`a::{b, c::{d as e}}` imports `a::b` and `a::c::d`."""
    names, prefixes, current = [], [""], ""
    for token in re.findall(r"[{},]|[^{},\s]+", re.sub(r"\s+(as|=>)\s+\w+", "", text)) + [","]:
        if token not in "{},":
            current += token
            continue
        if token == "{":
            prefixes.append(prefixes[-1] + current)
        elif current:
            names.append((prefixes[-1] + current).lstrip("<:\\"))
        if token == "}" and len(prefixes) > 1:
            prefixes.pop()
        current = ""
    return names


def imported_by(source: Source) -> Iterator[str]:
    for statement in re.findall(STATEMENTS[source.language], source.code):
        numbers = re.findall(r'"(\d+)"', statement)
        for name in [source.strings[int(n)] for n in numbers] or expand_groups(statement):
            yield from (name, re.sub(r"^(node|npm):", "", name))
    if source.language == "rust":
        # A path needs no `use`: `serde_json::from_str(text)` is enough.
        yield from re.findall(r"(?<![\w:])(?:::)?(\w+(?:::\w+)+)", source.code)


def is_within(name: str, module: str, separators: tuple[str, ...]) -> bool:
    return name == module or any(name.startswith(module + mark) for mark in separators)


def dynamic_imports(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Call) and node.args:
            function = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if function in ("import_module", "__import__"):
                yield from python_strings([node.args[0]])


def absolute_import(path: Path, name: str) -> str:
    """In the file `a/b/c.py` of the package `a`, `..d` is `a.d`."""
    level = len(name) - len(name.lstrip("."))
    folders = list(path.parents)[level - 1 :] if level else []
    packages = takewhile(lambda folder: (folder / "__init__.py").exists(), folders)
    prefix = [package.name for package in packages][::-1]
    return ".".join([*prefix, name[level:]]) if prefix else name


def search(path: Path, text: str, module: str) -> str:
    separators: tuple[str, ...] = (".", "::", "\\")
    if nodes := python_nodes(path, text):
        names = [absolute_import(path, full) for full, _ in python_imports(nodes)]
        names += dynamic_imports(nodes)
        code, strings = "", python_strings(nodes)
        is_dynamic = re.search(r"\b(import_module|__import__)\((?!['\"][\w.]+['\"])", text)
    elif source := lex(path, text):
        if source.language in ("javascript", "go", "c", "ruby"):
            separators = ("/",)  # In these `lodash.merge` is no part of `lodash`.
        elif source.language == "rust":
            module = module.replace("-", "_")
        names, code, strings = list(imported_by(source)), source.code, source.strings
        is_dynamic = re.search(r'\b(require|import|forName)\s*\((?!\s*"\d+"\s*\))', code)
    else:
        return UNKNOWN if re.search(rf"(?<!\w){re.escape(module)}(?!\w)", text) else NO

    if any(is_within(name, module, separators) for name in names):
        return YES
    if is_dynamic and any(is_within(string, module, separators) for string in strings):
        return UNKNOWN
    # Importing `a` or `a.*` may bring `a.b` along, which matters if the file then mentions `b`.
    parents = {re.sub(r"(\.|::)(\*|_|self)$", "", name) for name in names}
    last = re.escape(re.split(r"[.:\\]", module)[-1])
    if "/" not in separators and any(is_within(module, name, separators) for name in parents):
        return UNKNOWN if re.search(rf"\b{last}\b", code or text) else NO
    return NO


def answer(repo: Path, module: str) -> str:
    words = re.findall(r"[^\W_]+", module)
    if not words:
        return UNKNOWN
    return search_sources(repo, words[-1:], lambda path, text: search(path, text, module))


if __name__ == "__main__":
    run(answer)
