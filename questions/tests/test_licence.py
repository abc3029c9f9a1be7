from samples import Link, QuestionTest

MIT = """Copyright (c) 2020 Example

Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
associated documentation files (the "Software"), to deal in the Software without restriction,
including without limitation the rights to use, copy, modify, merge, publish, distribute,
sublicense, and/or sell copies of the Software, and to permit persons to whom the Software is
furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all copies or substantial
portions of the Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT
NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND
NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES
OR OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT OF OR IN
CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.
"""
# The long licences are known by their first and last words.
GPL = "GNU GENERAL PUBLIC LICENSE\nVersion 3, 29 June 2007\n...\nEND OF TERMS AND CONDITIONS"
LGPL = (
    "GNU LESSER GENERAL PUBLIC LICENSE Version 3, 29 June ... choose that version for the Library"
)


class Licence(QuestionTest):
    script = "licence"

    def test_files(self):
        self.expect("MIT", {"LICENSE": MIT, "vendor/a/COPYING": GPL, "license.py": ""})
        self.expect("MIT", {"licence.md": MIT.replace("\n", "\r\n> ").encode("utf-16")})
        self.expect("MIT", {"LICENSE": Link("docs/terms"), "docs/terms": MIT})
        self.expect("MIT", {"LICENSES/MIT.txt": MIT})
        self.expect("GPL", {"COPYING": GPL, "COPYING.LESSER": LGPL})

    def test_manifests(self):
        self.expect("BSD", {"package.json": '{"license": "BSD-3-Clause"}'})
        self.expect("other", {"package.json": '{"license": "BUSL-1.1"}'})
        self.expect("Apache-2.0", {"pyproject.toml": 'project.license = {text = "Apache-2.0"}'})
        self.expect("GPL", {"Cargo.toml": 'package.license = "GPL-3.0-or-later"', "COPYING": GPL})

    def test_more_than_one(self):
        self.expect("several", {"Cargo.toml": 'package.license = "MIT OR Apache-2.0"'})
        self.expect("several", {"LICENSE-MIT": MIT, "COPYING": GPL})
        self.expect("several", {"LICENSE": MIT + GPL})

    def test_none(self):
        self.expect("none", {"README.md": "Hello", "package.json": '{"license": "UNLICENSED"}'})

    def test_what_it_cannot_tell(self):
        self.expect("unknown", {"LICENSE": "Ask us first."})
        self.expect("unknown", {"LICENSE": MIT + "Not for commercial use."})
        self.expect("unknown", {"LICENSE": MIT.replace("\nTHE", "Use it for good.\nTHE")})
        self.expect("unknown", {"LICENSE": Link("../elsewhere")})
        self.expect("unknown", {"README.md": "Licensed like the rest."})


class LicensedUnder(QuestionTest):
    script = "licensed_under"

    def test_one_of_several(self):
        repo = self.sample({"LICENSE-MIT": MIT, "COPYING": GPL})
        for name in "MIT", "mit", "GPL-3.0-only":
            self.expect("yes", repo, licence=name)
        self.expect("no", repo, licence="AGPL-3.0")
        self.expect("unknown", repo, licence="GPL")

    def test_a_licence_that_is_not_recognised(self):
        repo = self.sample({"LICENSE-MIT": MIT, "LICENSE-OURS": "Ask us first."})
        self.expect("yes", repo, licence="MIT")
        self.expect("unknown", repo, licence="ISC")
