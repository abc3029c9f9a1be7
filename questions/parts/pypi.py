"""Python: the manifests and lock files of pip, setuptools, Poetry, uv, PDM and Pipenv."""

from __future__ import annotations

import ast
import configparser
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from parts.files import Unreadable, read_text
from parts.findings import Declared, Doubt, Ecosystem, Finding, Locked
from parts.pep440 import pep440, python_range
from parts.toml import parse_toml


def pypi_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def specifiers(requirements: Iterable[object], package: str) -> Iterator[str]:
    """What follows the package's name in each requirement for it: `a[b]>=1; c` gives `>=1`."""
    for line in requirements:
        text = re.split(r";|\s--|(?:^|\s)#", line)[0].strip() if isinstance(line, str) else ""
        found = re.fullmatch(r"([\w.-]+)\s*(?:\[[^\]]*\])?\s*([(<>=!~@].*)?", text, re.DOTALL)
        if found and pypi_name(found[1]) == pypi_name(package):
            yield (found[2] or "").strip("() ")


def pip_lines(
    repo: Path, path: Path, is_constraint: bool, seen: set[Path]
) -> Iterator[tuple[str, bool]]:
    """The lines of a requirements file and all that it includes, and whether each only limits."""
    seen.add(path.resolve())
    for line in read_text(repo, path).replace("\\\n", "").split("\n"):
        include = re.match(r"\s*(-[rc]|--requirement|--constraint)[\s=]*(\S+)", line)
        if not include:
            yield line, is_constraint
        elif (other := path.parent / include[2]).resolve() not in seen:
            limits = is_constraint or include[1] in ("-c", "--constraint")
            yield from pip_lines(repo, other, limits, seen)


def read_requirements(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    lines = list(pip_lines(repo, path, "constraints" in path.name, set()))
    wanted = list(specifiers((line for line, limits in lines if not limits), package))
    limits = list(specifiers((line for line, limits in lines if limits), package))
    for specifier in wanted:
        # Several constraints on one package are for different platforms, so they do not add up.
        for limit in limits or [""]:
            both = f"{specifier},{limit}"
            pin = re.search(r"===?\s*([^\s,*]+)\s*(,|$)", both)
            yield Locked(pin[1]) if pin else Declared(both)
    if not wanted:
        yield from (Declared(limit, if_needed=True) for limit in limits)
    for line, _ in lines:
        url = re.sub(r"(^|\s)#.*", "", line)
        names = re.findall(r"#egg=([\w.-]+)|/([\w.-]+?)(?:\.git\b|-\d[^/]*\.(?:whl|gz|zip))", url)
        if pypi_name(package) in (pypi_name(egg or file) for egg, file in names):
            yield Declared(url)


def poetry_specifiers(tables: Iterable[dict[str, Any]], package: str) -> Iterator[str]:
    """Poetry and Pipenv map each name to a specifier, a table, or a list of tables."""
    for name, value in (item for table in tables for item in table.items()):
        if pypi_name(name) == pypi_name(package) and name != "python":
            for choice in value if isinstance(value, list) else [value]:
                yield choice if isinstance(choice, str) else choice.get("version", "*")


def read_pyproject(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    manifest = parse_toml(read_text(repo, path))
    project, tool = manifest.get("project", {}), manifest.get("tool", {})
    poetry, uv = tool.get("poetry", {}), tool.get("uv", {})
    name = pypi_name(project.get("name", ""))
    sources = {pypi_name(key): value for key, value in uv.get("sources", {}).items()}
    if pypi_name(package) == name or "workspace" in sources.get(pypi_name(package), ()):
        return
    lists = [
        project.get("dependencies", []),
        *project.get("optional-dependencies", {}).values(),
        *manifest.get("dependency-groups", {}).values(),
        manifest.get("build-system", {}).get("requires", []),
        uv.get("dev-dependencies", []),
        *tool.get("pdm", {}).get("dev-dependencies", {}).values(),
        *(env.get("dependencies", []) for env in tool.get("hatch", {}).get("envs", {}).values()),
    ]
    tables = [
        group.get("dependencies", {}) for group in [poetry, *poetry.get("group", {}).values()]
    ]
    tables.append(poetry.get("dev-dependencies", {}))
    lines = [line for group in lists for line in group]
    for specifier in [*specifiers(lines, package), *poetry_specifiers(tables, package)]:
        yield Declared(specifier, name)
    dynamic = tool.get("setuptools", {}).get("dynamic", {})
    for source in [
        dynamic.get("dependencies", {}),
        *dynamic.get("optional-dependencies", {}).values(),
    ]:
        files = source.get("file", [])
        for file in [files] if isinstance(files, str) else files:
            yield from read_requirements(repo, path.parent / file, package)


def read_pipfile(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    tables = parse_toml(read_text(repo, path))
    groups = [tables[key] for key in tables.keys() - {"source", "requires", "scripts", "pipenv"}]
    yield from map(Declared, poetry_specifiers(groups, package))


def read_pipfile_lock(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    groups = [group for key, group in json.loads(read_text(repo, path)).items() if key != "_meta"]
    yield from (Locked(pin.lstrip("=")) for pin in poetry_specifiers(groups, package))


def read_python_lock(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    lock = parse_toml(read_text(repo, path))
    members = lock.get("manifest", {}).get("members", [])
    for entry in lock.get("package", []) + lock.get("packages", []):
        if pypi_name(entry["name"]) == pypi_name(package):
            is_own = {"editable", "virtual"} & entry.get("source", {}).keys()
            yield Locked(None if is_own else entry.get("version", ""), members)


def read_setup_cfg(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    config = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        config.read_string(read_text(repo, path))
    except configparser.Error as error:
        raise Unreadable(str(path)) from error
    for section in {"options", "options.extras_require"} & set(config):
        for key, value in config[section].items():
            if section != "options" or "require" in key:
                lines = re.split(r"[\n;]", value)
                yield from map(Declared, specifiers(lines, package))


def read_setup_py(repo: Path, path: Path, package: str) -> Iterator[Finding]:
    """The file is never run, so only what is written out in the call is certain."""
    text = read_text(repo, path)
    if pypi_name(package) not in pypi_name(text):
        return
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError:
        yield Doubt(f"{path} is not for this Python")
        return
    keyword_of = {
        inner: node.arg or ""
        for node in nodes
        if isinstance(node, ast.keyword)
        for inner in ast.walk(node)
    }
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            keyword = keyword_of.get(node, "")
            if keyword not in ("name", "packages", "py_modules", "keywords", "package_dir"):
                for specifier in specifiers(node.value.split("\n"), package):
                    yield Declared(specifier, if_needed="require" not in keyword)


PYPI = Ecosystem(
    {
        r"[^/]*(requirements|constraints)[^/]*\.(txt|in|lock)": read_requirements,
        r"requirements/[^/]*\.(txt|in)": read_requirements,
        r"pyproject\.toml": read_pyproject,
        r"(poetry|uv|pdm)\.lock|pylock\.([^/.]+\.)?toml": read_python_lock,
        r"Pipfile": read_pipfile,
        r"Pipfile\.lock": read_pipfile_lock,
        r"setup\.cfg": read_setup_cfg,
        r"setup\.py": read_setup_py,
    },
    pep440,
    python_range,
)
