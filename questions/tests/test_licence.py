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
APACHE = """Apache License\nVersion 2.0, January 2004\n...
9. Accepting Warranty or Additional Liability. While redistributing the Work ... only on Your own
behalf ... by reason of your accepting any such warranty or additional liability.
"""


class Licence(QuestionTest):
    script = "licence"

    def test_files(self):
        self.expect("MIT", {"LICENSE": MIT, "vendor/a/COPYING": GPL, "license.py": ""})
        self.expect("MIT", {"licence.md": MIT.replace("\n", "\r\n> ").encode("utf-16")})
        self.expect("MIT", {"LICENSE": Link("docs/terms"), "docs/terms": MIT})
        self.expect("MIT", {"LICENSES/MIT.txt": MIT})
        self.expect("GPL", {"COPYING": GPL, "COPYING.LESSER": LGPL})

    def test_apache_with_and_without_its_ending(self):
        for ending in "", "END OF TERMS AND CONDITIONS":
            self.expect("Apache-2.0", {"LICENSE": APACHE + ending})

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
        self.expect("unknown", {"web/LICENSE": MIT})
        self.expect("unknown", {"web/package.json": '{"license": "MIT"}'})
        self.expect("unknown", {"Cargo.toml": 'package.license-file = "terms.txt"'})
        self.expect("unknown", {"pyproject.toml": 'project.classifiers = ["License :: Other"]'})
        self.expect("unknown", {"LICENSE": MIT, "package.json": '{"license": "MIT OR Ours"}'})


class LicensedUnder(QuestionTest):
    script = "licensed_under"

    def test_one_of_several(self):
        repo = self.sample({"LICENSE-MIT": MIT, "COPYING": GPL})
        for name in "MIT", "mit", "GPL-3.0-only":
            self.expect("yes", repo, licence=name)
        self.expect("no", repo, licence="AGPL-3.0")
        self.expect("unknown", repo, licence="GPL")

    def test_the_gpl_counts_beside_the_lgpl_only_if_it_is_offered(self):
        files = {"COPYING": GPL, "COPYING.LESSER": LGPL}
        self.expect("no", files, licence="GPL-3.0")
        files["package.json"] = '{"license": "LGPL-3.0 OR GPL-3.0"}'
        self.expect("yes", files, licence="GPL-3.0")

    def test_a_licence_that_is_not_recognised(self):
        repo = self.sample({"LICENSE-MIT": MIT, "LICENSE-OURS": "Ask us first."})
        self.expect("yes", repo, licence="MIT")
        self.expect("unknown", repo, licence="ISC")
