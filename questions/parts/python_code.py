"""Parses Python source, without running it."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import Path


def python_nodes(path: Path, text: str) -> list[ast.AST] | None:
    """`None` unless the file is Python, in a syntax that the enclave's Python knows."""
    if path.suffix not in (".py", ".pyi", ".pyw") and not re.match(r"#!.*python", text):
        return None
    # A syntax tree takes over a hundred times the memory of its text.
    if len(text) > 1 << 20:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError):
        return None


def python_imports(nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each imported name in full, with the name that the file knows it by."""
    for node in nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = ""
            if isinstance(node, ast.ImportFrom):
                prefix = "." * node.level + (f"{node.module}." if node.module else "")
            yield from ((prefix + alias.name, alias.asname or alias.name) for alias in node.names)


def python_strings(nodes: list[ast.AST]) -> list[str]:
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]
