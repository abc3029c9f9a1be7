"""Seeded random versions and ranges, judged by the questions and by the real implementations."""

import json
import os
import random
import re
import subprocess
import unittest
from itertools import pairwise

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from parts.maven_version import maven_version
from parts.pep440 import pep440, python_range
from parts.semver import npm_range, semver

pick = random.Random(1).choice
NUMBERS = ["0", "0", "1", "1", "2", "10"]


def numbers(*counts):
    return ".".join(pick(NUMBERS) for _ in range(pick(counts)))


def some_semver():
    labels = ["", "", "-0", "-2", "-10", "-a", "-a.1", "-a.b", "-B", "-rc.2", "-rc.10", "-0.2-ab"]
    return numbers(3) + pick(labels) + pick(["", "", "+incompatible"])


def some_pep440():
    pieces = [
        ["", "", "", "v", "1!"],
        [numbers(1, 2, 3)],
        ["", "", "a", "a1", "-beta.2", "RC1", "c2", "pre1"],
        ["", "", ".post1", "-2", "rev", ".post0"],
        ["", "", ".dev0", "dev", "-dev3"],
        ["", "", "+1", "+a.2", "+a-10"],
    ]
    return "".join(map(pick, pieces))


def some_maven():
    words = "alpha a b M RC cr SNAPSHOT Final GA RELEASE sp jre android v 0 1 2".split()  # noqa: SIM905
    tail = (pick(["-", "-", ".", ""]) + pick(words) for _ in range(pick([0, 1, 1, 2, 3])))
    return numbers(1, 2, 3) + "".join(tail)


def output(*command, text=None):
    return subprocess.check_output(command, input=text, text=True)


def node(expression, items):
    program = "const s = require('semver'), all = JSON.parse(fs.readFileSync(0));"
    program += f"console.log(JSON.stringify(all.map(([a, b]) => {expression})))"
    return json.loads(output("node", "-e", program, text=json.dumps(items)))


def sign(left, right):
    return (left > right) - (left < right)


class Order(unittest.TestCase):
    def check(self, make, key, judge):
        # Neighbours in sorted order are the close cases, and the others are the distant ones.
        versions = [make() for _ in range(3000)]
        versions += sorted(versions, key=key)
        pairs = list(pairwise(versions))
        for (a, b), expected in zip(pairs, judge(versions), strict=True):
            self.assertEqual(sign(key(a), key(b)), expected, (a, b))

    def test_npm(self):
        self.check(some_semver, semver, lambda all: node("s.compare(a, b)", list(pairwise(all))))

    def test_go(self):
        def judge(versions):
            return map(int, output("./go-order", *versions).split())

        self.check(lambda: "v" + some_semver(), semver, judge)

    def test_python(self):
        self.check(some_pep440, pep440, lambda all: [sign(*p) for p in pairwise(map(Version, all))])

    def test_maven(self):
        def judge(versions):
            main = "org.apache.maven.artifact.versioning.ComparableVersion"
            said = output("java", "-cp", os.environ["MAVEN_LIB"] + "/*", main, *versions)
            signs = re.findall(r"(?m)^ +\S+ (<|==|>) \S+$", said)
            return [["<", "==", ">"].index(one) - 1 for one in signs]

        self.check(some_maven, maven_version, judge)


class Ranges(unittest.TestCase):
    """Spans hold every release that the range allows, and without `>` or `!=` no other."""

    def check(self, cases, allowed, key, spans):
        for (wanted, version), is_allowed in zip(cases, allowed, strict=True):
            if is_allowed or not re.search(r">(?!=)|!=", wanted):
                holds = any(span.holds(key(version)) for span in spans(wanted))
                self.assertEqual(holds, is_allowed, (wanted, version))

    def test_npm(self):
        def term():
            operator = pick(["", "=", "^", "~", "~>", ">", ">= ", "<", "<=", "v"])
            return operator + pick([numbers(1, 2, 3), numbers(1, 2) + pick([".x", ".*"])])

        def choice():
            return pick([term(), f"{term()} {term()}", f"{numbers(1, 2, 3)} - {numbers(1, 2, 3)}"])

        cases = [(pick([choice(), f"{choice()} || {choice()}"]), numbers(3)) for _ in range(10000)]
        self.check(cases, node("s.satisfies(b, a)", cases), semver, npm_range)

    def test_python(self):
        def term():
            plain = pick(["==", "!=", ">", ">= ", "<", "<="]) + numbers(1, 2, 3)
            return pick([plain, plain, f"~={numbers(2, 3)}", f"=={numbers(1, 2)}.*"])

        cases = [(pick([term(), f"{term()}, {term()}"]), numbers(1, 2, 3)) for _ in range(10000)]
        allowed = [version in SpecifierSet(wanted) for wanted, version in cases]
        self.check(cases, allowed, pep440, python_range)


if __name__ == "__main__":
    unittest.main()
