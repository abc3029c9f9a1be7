import signal
from unittest import mock

from samples import Link, QuestionTest


class HasLine(QuestionTest):
    script = "has_line"

    def line(self, expected, content, pattern, syntax="text"):
        files = {"a.txt": content, "other.md": "elsewhere"}
        self.expect(expected, files, files="*.txt", pattern=pattern, syntax=syntax)

    def test_text_stays_text(self):
        self.line("yes", "x = f(a[0]) * $y", "f(a[0]) * $")
        self.line("no", "abc", "a.c")
        self.line("no", "abc", "elsewhere")
        self.line("no", "a\nb", "a\nb")

    def test_regular_expressions(self):
        self.line("yes", "one\r\nFROM x:3\r\n", r"^FROM .*:\d$", "regex")
        self.line("no", "a\nb\n", r"a\sb|^$", "regex")
        self.line("unknown", "(", "(", "regex")

    def test_a_search_that_would_never_end(self):
        start = signal.setitimer
        with mock.patch("signal.setitimer", lambda timer, seconds: start(timer, seconds / 500)):
            self.line("unknown", "a" * 64 + "!", "(a+)+$", "regex")

    def test_encodings(self):
        for encoding in "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252":
            self.line("yes", "café au lait\n".encode(encoding), "^café", "regex")
        self.line("no", "привет".encode("cp1251"), "hello")
        self.line("unknown", "привет".encode("cp1251"), "привет")

    def test_binary_files_and_links(self):
        self.line("no", b"\x7fELF\0\0\0secret", "secret")
        self.line("unknown", "version https://git-lfs.github.com/spec/v1\n", "secret")
        self.line("yes", Link("other.md"), "elsewhere")
        for target in "../arguments.json", "a.txt", "missing":
            self.line("no", Link(target), "syntax")
