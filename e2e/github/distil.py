"""Distils GitHub's OpenAPI description into the JSON Schemas that the mocks enforce.

Usage: distil.py DESCRIPTION FOLDER. It keeps the operations that FOLDER/operations.txt names, and
writes FOLDER/extract.json, with one operation or schema on each line.
"""

import json
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The keywords that mean the same in OpenAPI 3.0 and in JSON Schema, and hold no further schema.
PLAIN = {"type", "enum", "pattern", "minimum", "maximum", "uniqueItems"} | {
    bound + what for bound in ("min", "max") for what in ("Length", "Items", "Properties")
}

# Members that the description does not let be null, and that a mock may: the repository of a
# deleted fork, and an empty body, which every other form of an issue has as null.
ALSO_NULL = [
    "pull-request.head.repo",
    "pull-request-simple.head.repo",
    "issue-search-result-item.body",
]


class Distiller:
    def __init__(self, description: Json) -> None:
        self.components: Json = description["components"]
        # The named schemas that responses refer to.
        self.schemas: Json = {}

    def resolve(self, node: Json) -> Json:
        """Follows a reference, and merges the parts of an `allOf`."""
        while "$ref" in node:
            kind, name = node["$ref"].split("/")[-2:]
            node = self.components[kind][name]
        merged = {key: value for key, value in node.items() if key != "allOf"}
        for part in map(self.resolve, node.get("allOf", [])):
            members = merged.get("properties", {}) | part.get("properties", {})
            required = merged.get("required", []) + part.get("required", [])
            merged = part | merged | {"properties": members, "required": required}
        return merged

    def schema(self, node: Json, is_request: bool) -> Json:
        """In a request, an object has every required member, and no undeclared one."""
        if "$ref" in node and not is_request:
            name = node["$ref"].split("/")[-1]
            if name not in self.schemas:
                self.schemas[name] = {}  # Ends the recursion of a schema that refers to itself.
                self.schemas[name] = self.schema(self.resolve(node), is_request)
            return {"$ref": name}
        node = self.resolve(node)
        result = {key: value for key, value in node.items() if key in PLAIN}
        # GitHub adds to a response's values without notice, so a test may invent one.
        if not is_request:
            result.pop("enum", None)
        if is_request and node.get("required"):
            result["required"] = node["required"]
        if is_request and node.get("format") == "date-time":
            result["format"] = "date-time"
        if "items" in node:
            result["items"] = self.schema(node["items"], is_request)
        if members := node.get("properties"):
            result["properties"] = {k: self.schema(v, is_request) for k, v in members.items()}
        others = node.get("additionalProperties", not (members and is_request))
        if others is not True:
            result["additionalProperties"] = others and self.schema(others, is_request)
        # GitHub's alternatives overlap, so "exactly one" would refuse what GitHub accepts.
        if choices := node.get("oneOf", []) + node.get("anyOf", []):
            result["anyOf"] = [self.schema(choice, is_request) for choice in choices]
        if node.get("nullable"):
            if "enum" in result or "anyOf" in result:
                return {"anyOf": [{"type": "null"}, result]}
            if "type" in result:
                result["type"] = [result["type"], "null"]
        return result

    def content(self, node: Json, is_request: bool) -> Json | None:
        found = self.resolve(node).get("content", {}).get("application/json", {}).get("schema")
        return None if found is None else self.schema(found, is_request)

    def operation(self, path: str, operation: Json) -> tuple[str, Json]:
        """Also gives the path again, with `{name*}` for a parameter that may hold slashes."""
        result: Json = {}
        for parameter in map(self.resolve, operation.get("parameters", [])):
            name, place = parameter["name"], parameter["in"]
            if parameter.get("x-multi-segment"):
                path = path.replace(f"{{{name}}}", f"{{{name}*}}")
            declared = result.setdefault(place, {"properties": {}, "additionalProperties": False})
            declared["properties"][name] = self.schema(parameter["schema"], True)
            if parameter.get("required") and place != "path":
                declared.setdefault("required", []).append(name)
        if body := operation.get("requestBody"):
            result["body"] = self.content(body, True)
            result["needsBody"] = body.get("required", False)
        responses = operation["responses"].items()
        result["responses"] = {status: self.content(node, False) for status, node in responses}
        return path, result


def lines(members: Json) -> str:
    compact = {name: json.dumps(value, separators=(",", ":")) for name, value in members.items()}
    return ",\n".join(f"{json.dumps(name)}:{compact[name]}" for name in sorted(compact))


def main(source: Path, folder: Path) -> None:
    description = json.loads(source.read_text())
    every = {
        f"{method.upper()} {path}": operation
        for path, methods in description["paths"].items()
        for method, operation in methods.items()
    }
    distiller = Distiller(description)
    operations: Json = {}
    for pattern in (folder / "operations.txt").read_text().splitlines():
        if not pattern or pattern.startswith("#"):
            continue
        names = [name for name in every if fnmatchcase(name, pattern)]
        if not names:
            sys.exit(f"GitHub has no operation {pattern}")
        operations.update(distiller.operation(name, every[name]) for name in names)
    for name, *members, last in (place.split(".") for place in ALSO_NULL):
        properties = distiller.schemas[name]["properties"]
        for member in members:
            properties = properties[member]["properties"]
        properties[last] = {"anyOf": [{"type": "null"}, properties[last]]}
    version = description["info"]["version"]
    credit = f"GitHub's REST API description, from @octokit/openapi {version} (MIT; see LICENSE)"
    (folder / "extract.json").write_text(
        f'{{"source":"{credit}",\n"operations":{{\n{lines(operations)}\n}},\n'
        f'"schemas":{{\n{lines(distiller.schemas)}\n}}}}\n'
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
