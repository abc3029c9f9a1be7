"""The free check: compiles the script in /query/arguments.json and looks up its leading imports.

None of the script runs, and none of its modules is imported. This runs before every call, so it
uses `_ast` and `_json`, which load at once, in place of `ast` and `json`, which take milliseconds.
"""

import _ast
import _json
import posix
import sys

ROWS, ROW_BYTES = 4, 64
# A module that names one of these may make up submodules while it is imported.
IMPORT_HOOKS = (b"sys.modules", b"meta_path", b"__path__")


def leading_imports(tree: _ast.Module) -> "list[tuple[int, str]]":
    """Returns the line and the module of each import before the first other statement."""
    imports = []
    for index, node in enumerate(tree.body):
        if isinstance(node, _ast.Import):
            imports += [(node.lineno, alias.name) for alias in node.names]
        elif isinstance(node, _ast.ImportFrom):
            imports.append((node.lineno, "." * node.level + (node.module or "")))
        elif not (index == 0 and is_docstring(node)):
            break
    return imports


def is_docstring(node: _ast.stmt) -> bool:
    return isinstance(node, _ast.Expr) and isinstance(node.value, _ast.Constant)


def is_missing(module: str) -> bool:
    """Returns true only if importing the module is sure to fail."""
    if module.startswith("."):
        return True
    folders, parent_file = None, None
    for depth, name in enumerate(module.split(".")):
        found = (finder.find_spec(name, folders) for finder in sys.meta_path)
        spec = next(filter(None, found), None)
        if spec is None:
            return module not in sys.modules and not has_import_hook(parent_file)
        parent_file = spec.origin if spec.has_location else None
        if spec.submodule_search_locations is None:
            # Such as `datetime.datetime`. Compiled code cannot be searched for hooks.
            goes_on = module.count(".") > depth and (parent_file or "").endswith(".py")
            return goes_on and module not in sys.modules and not has_import_hook(parent_file)
        folders = list(spec.submodule_search_locations)
    return False


def has_import_hook(path: "str | None") -> bool:
    if path is None:
        return False
    with open(path, "rb") as file:
        source = file.read()
    return any(hook in source for hook in IMPORT_HOOKS)


def check(source: bytes) -> "tuple[str, str]":
    """Returns a verdict, and a sentence about it."""
    try:
        tree = compile(source, "script.py", "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        compile(source, "script.py", "exec", dont_inherit=True)
    except SyntaxError as error:
        return "syntax", f"line {error.lineno or 1}: {error.msg}"
    except (ValueError, RecursionError, MemoryError, OverflowError) as error:
        return "syntax", str(error) or "it is nested too deeply"
    assert isinstance(tree, _ast.Module)
    for line, module in leading_imports(tree):
        if is_missing(module):
            return "module", f"line {line}: there is no module named {module!r}"
    return "ok", ""


def main() -> None:
    with open("/query/arguments.json", encoding="utf-8") as file:
        script, _ = _json.scanstring(file.read(), len('{"script":"'))
    verdict, sentence = check(script.encode())
    padded = sentence.encode(errors="replace").ljust(ROWS * ROW_BYTES)
    rows = [list(padded[row * ROW_BYTES :][:ROW_BYTES]) for row in range(ROWS)]
    print(f'["{verdict}", {rows}]', flush=True)
    # Python would take a millisecond to tidy up.
    posix._exit(0)


main()
