"""Prints random cases for the differential test, one on each line: cases.py COUNT [FIRST_SEED]

A case has a schema with outputs to validate, a policy, and a sequence of calls. It depends only on
its seed. Schemas and requests come in two forms: plain for the model, and `written` as a caller
might spell them for the Rust. Nothing here says what either should make of a case.
"""

import json
import sys
from random import Random
from typing import Any

Json = Any
# A list that starts with the type's name, such as ["integer", 0, 9].
Schema = list[Any]

MAX_INTEGER = 2**53 - 1
MARKS = [100, *(1000 * s for s in (1, 10, 60, 120, 180, 240, 300, 600, 1200, 2400, 4800))]
NAMES = ["a", "b", "Zed", "tag", "value", "type", "x_1"]
LITERALS: list[list[Json]] = [
    [None],
    [False, True],
    [-MAX_INTEGER, -1, 0, 1, 2, 10, 1000, MAX_INTEGER],
    ["", "a", "A", "b", "1", "true", "é", 'q"\\', "😀"],
]
STRAYS: list[Json] = [None, True, False, 0, 1, -1, 0.5, 2**53, "a", "1", "true", [], {}, [0]]
# How many calls a case may have. Nearly all of the test's time goes to them.
LENGTHS = [1] * 3 + [2] * 12 + [3] * 3 + [5, 9]


class Draw(Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def some(self, pool: list[Json], most: int) -> list[Json]:
        """Distinct values, but now and then none or one twice, which no schema may have."""
        values = self.sample(pool, self.randint(1, min(most, len(pool))))
        if self.chance(0.02):
            return self.choice([[], values + values[:1]])
        return values

    def schema(self, depth: int) -> Schema:
        """Up to a depth of 3, this stays within the parser's limits on size."""
        kinds = ["boolean", "enum", "integer"] + ["tuple", "array", "object", "union"] * depth
        match kind := self.choice(kinds):
            case "boolean":
                return [kind]
            case "enum":
                return [kind, self.some(self.choice(LITERALS), 5)]
            case "integer":
                # Standard prices change at powers of two.
                count = 2 ** self.choice([0, 1, 1, 2, 2, 3, 4, 8, 16, 53]) + self.randint(-1, 1)
                count = count or int(self.chance(0.9))
                low = self.choice([0, 1, -3, -MAX_INTEGER + 1, MAX_INTEGER - count])
                return [kind, low, min(low + count - 1, MAX_INTEGER)]
            case "tuple":
                return [kind, [self.schema(depth - 1) for _ in range(self.randint(1, 3))]]
            case "array":
                lengths = [0, 1, 2, 3] + [19, 20, 64] * (depth == 1 and self.chance(0.3))
                item = self.schema(depth - 1)
                # In the model, an array of no items does not hold their schema, valid or not.
                return [kind, item, self.choice(lengths) or int(not is_leaf_with_answers(item))]
            case _:
                names = self.some(NAMES, 3)[:3]
                return [kind, [[name, self.schema(depth - 1)] for name in names]]

    def spell(self, schema: Schema) -> Json:
        """Each node is in Pinhole's spelling or in JSON Schema's."""
        own = self.chance(0.5)
        match schema:
            case ["enum", [value]] if self.chance(0.5):
                return {"type": "const", "value": value} if own else {"const": value}
            case ["enum", values]:
                return {"type": "enum", "values": values} if own else {"enum": values}
            case ["integer", low, high]:
                return {"type": "integer", "minimum": low, "maximum": high}
            case ["tuple", items]:
                items = [self.spell(item) for item in items]
                return {"type": "tuple", "items": items} if own else {"prefixItems": items}
            case ["array", item, length]:
                size = {"length": length} if own else {"minItems": length, "maxItems": length}
                return {"type": "array", "items": self.spell(item), **size}
            case ["object" | "union" as kind, named]:
                key, label = ("fields", "name") if kind == "object" else ("variants", "tag")
                members: Json = [{label: name, "schema": self.spell(it)} for name, it in named]
                if len(dict(named)) == len(named) and self.chance(0.7):
                    members = {member[label]: member["schema"] for member in members}
                if kind == "object" and not own:
                    return {"properties": members}
                return {"type": kind, key: members}
            case _:
                return {"type": "boolean"}

    def value(self, schema: Schema, flaws: float) -> Json:
        """An answer, each of whose parts is spoilt with the probability `flaws`."""
        flawed = self.chance(flaws)
        if flawed and self.chance(0.4):
            return self.choice(STRAYS)
        match schema:
            case ["enum", values]:
                return self.choice(self.choice(LITERALS) if flawed or not values else values)
            case ["integer", low, high]:
                inside = [low, high, self.randint(low, max(low, high))]
                return self.choice([low - 1, high + 1] if flawed else inside)
            case ["array", item, length]:
                return self.elements([item] * length, flawed, flaws / (1 + length // 4))
            case ["tuple", items]:
                return self.elements(items, flawed, flaws)
            case ["object", fields]:
                return self.members({name: self.value(it, flaws) for name, it in fields}, flawed)
            case ["union", [*variants]] if variants:
                tag, variant = self.choice(variants)
                tag = self.choice(NAMES) if self.chance(flaws) else tag
                return self.members({"tag": tag, "value": self.value(variant, flaws)}, flawed)
            case _:
                return self.chance(0.5)

    def elements(self, items: list[Schema], flawed: bool, flaws: float) -> Json:
        elements = [self.value(item, flaws) for item in items]
        return self.choice([elements[1:], elements + elements[:1]]) if flawed else elements

    def members(self, members: dict[str, Json], flawed: bool) -> Json:
        pairs = self.sample(list(members.items()), len(members))
        if flawed:
            other = [(self.choice(NAMES), self.choice(STRAYS))]
            pairs = self.choice([pairs[1:], pairs + other, pairs[1:] + other])
        return dict(pairs)

    def text(self, value: Json) -> str:
        """JSON, with a free choice of spacing, escapes and the forms of numbers."""
        comma = self.choice([",", ", ", "\n,"])
        match value:
            case list():
                return f"[{comma.join(map(self.text, value))}]"
            case dict():
                members = (f"{self.text(key)}:{self.text(it)}" for key, it in value.items())
                return f"{{{comma.join(members)}}}"
            case int() if not isinstance(value, bool):
                return f"{value}{self.choice(['', '', '.0', 'e0', '0e-1' if value else 'E+2'])}"
            case _:
                return json.dumps(value, ensure_ascii=self.chance(0.5))

    def output(self, schema: Schema, flaws: float) -> str:
        text = self.text(self.value(schema, flaws))
        return self.choice([text[:-1], f"{text} 1", f" {text}\n"]) if self.chance(0.05) else text

    def cap(self, probability: float) -> Json:
        cap = [self.choice([0, 3, 6, 8, 10, 12, 16, 24, 70]), self.choice([1000, 60_000])]
        return cap if self.chance(probability) else None

    def policy(self) -> Json:
        is_service = self.chance(0.6)
        budgets = [self.choice([None, 0, 1, 4, 6, 8, 8, 8, 12, 16, 20, 64, 64, 1024]) for _ in "01"]
        return {
            "exact": self.chance(0.7),
            "keepsReplies": is_service,
            "maxCalls": self.choice([1, 2, 3, 32, 32, 32, 32, 32]),
            "timeout": self.choice([60_000, 4_740_000]),
            "cap": self.cap(0.3),
            "repos": [{"budget": bits, "cap": self.cap(0.4 if bits else 0)} for bits in budgets],
            "callers": [self.cap(0.4 * is_service) for _ in "01"],
        }

    def request(self, policy: Json, schema: Schema, written: Json, like: Json) -> Json:
        """If `like` is an earlier request, this differs from it in one member at most."""
        options = 0.6 if policy["exact"] else 0.03
        timeout = policy["timeout"]
        request: Json = {
            "repo": int(self.chance(0.15)),
            "script": self.choice(["pass", "print(1)"]),
            "schema": (schema, written),
            "deadline": None,
            # A list of none or one, since null can be a fallback.
            "fallback": [],
        }
        if self.chance(options):
            valid = [100, 1000, timeout, self.randint(100, timeout)]
            request["deadline"] = self.choice([99, timeout + 1] if self.chance(0.05) else valid)
        if like:
            changed = self.choice(["repo", "script", "schema", "deadline", "fallback"])
            request = like | {changed: request[changed]}
        if (not like or changed == "fallback") and self.chance(options):
            request["fallback"] = [self.value(request["schema"][0], 0.02)]
        return request

    def call(self, request: Json, digest: int, time: int) -> Json:
        (schema, written_schema), deadline = request["schema"], request["deadline"]
        fallback = {"fallback": request["fallback"][0]} if request["fallback"] else {}
        plain: Json = {"repo": request["repo"], "schema": schema, "deadline": deadline}
        plain |= {"digest": digest, **fallback}
        written: Json = {
            "privateRepo": f"{self.choice('oO')}/r{request['repo']}",
            "schema": written_schema,
            "script": request["script"],
            **({} if deadline is None else {"deadlineMs": deadline}),
            **fallback,
        }
        if self.chance(0.02):
            wrong = [{"privateRepo": "o/other"}, {"schema": {"type": "string"}}, {"unknown": 1}]
            plain, written = None, written | self.choice(wrong)

        # The broker stops an enclave at the cutoff, so none is settled long after it.
        cutoff, jitter = deadline or MARKS[-1], self.randint(1, 1000)
        mark = self.choice([cutoff, *(mark for mark in MARKS if mark < cutoff)])
        settled = self.choice([mark - 1, mark, mark + 1, self.randint(0, mark)])
        near = self.choice([settled, mark, mark + jitter, self.choice(MARKS)])
        return {
            "caller": int(self.chance(0.2)),
            "run": int(self.chance(0.15)),
            "time": time,
            "jitter": jitter,
            "cancel": max(0, near + self.randint(-1, 1)) if self.chance(0.15) else None,
            "request": plain,
            "written": self.members(written, flawed=False),
            "output": self.output(schema, 0.05) if self.chance(0.85) else None,
            "settled": settled,
        }


def is_leaf_with_answers(schema: Schema) -> bool:
    return bool(schema[0] == "boolean" or (schema[0] == "integer" and schema[1] <= schema[2]))


def case(seed: int) -> Json:
    draw = Draw(seed)
    policy = draw.policy()
    # The first is the one to validate outputs with. The others are small enough to afford often.
    schemas = [draw.schema(depth) for depth in (draw.randint(1, 3), 1, 0, 0)]
    spelt = [(schema, draw.spell(schema)) for schema in schemas]
    requests: list[Json] = []
    digests: dict[str, int] = {}
    calls, time = [], 0
    for _ in range(draw.choice(LENGTHS)):
        earlier = draw.choice(requests) if requests and draw.chance(0.45) else None
        if earlier and draw.chance(0.6):
            request = earlier
        else:
            request = draw.request(policy, *draw.choice(spelt), like=earlier)
        requests.append(request)
        as_sent = json.dumps(request | {"schema": request["schema"][1]}, sort_keys=True)
        # Steps of a window, and of one millisecond less, try both sides of its edge.
        time += draw.choice([0, 0, 0, 0, 1, 999, 1000, 59_999, 60_000])
        calls.append(draw.call(request, digests.setdefault(as_sent, len(digests)), time))
    return {
        "seed": seed,
        "schema": schemas[0],
        "written": spelt[0][1],
        "outputs": [draw.output(schemas[0], flaws) for flaws in (0, 0.1, 0.2, 0.4)],
        "policy": policy,
        "calls": calls,
    }


if __name__ == "__main__":
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    for seed in range(first, first + int(sys.argv[1])):
        print(json.dumps(case(seed), separators=(",", ":")))
