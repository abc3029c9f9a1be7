"""Asks a question of a small sample repository.

Run all the tests with: python3 -B -m unittest discover -s questions/tests
"""

import contextlib
import importlib
import io
import json
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))


class Link(str):
    """In place of a file's content: a symbolic link to this path."""


class QuestionTest(unittest.TestCase):
    script = ""

    def sample(self, files):
        """Makes a repository from a map of paths to text, bytes or links."""
        query = tempfile.TemporaryDirectory()
        self.addCleanup(query.cleanup)
        repo = Path(query.name, "repo")
        repo.mkdir()
        for name, content in files.items():
            path = repo / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Link):
                path.symlink_to(content)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return repo

    def expect(self, expected, repo, **arguments):
        """`repo` is a result of `sample`, or the files for one."""
        query = (self.sample(repo) if isinstance(repo, dict) else repo).parent
        (query / "arguments.json").write_text(json.dumps(arguments))
        question = importlib.import_module(self.script)
        output, errors = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
            question.run(question.answer, query)
        with self.subTest(repo=repo, **arguments):
            self.assertEqual(json.loads(output.getvalue()), expected, errors.getvalue())
