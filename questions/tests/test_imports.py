from samples import QuestionTest


class Imports(QuestionTest):
    script = "imports"

    def test_each_language(self):
        for name, text, module in [
            ("a.py", "import os, pay.client as c", "pay"),
            ("a.py", "def f():\n  from pay import (\n client)", "pay.client"),
            ("a.py", "importlib.import_module('pay')", "pay"),
            ("a.ts", "import type {\n A } from '@acme/pay/client'", "@acme/pay"),
            ("a.js", 'const fs = require("node:fs")', "fs"),
            ("a.js", "await import(`pay`)", "pay"),
            ("a.go", 'import (\n "fmt" // )\n h "net/http"\n)', "net/http"),
            ("a.rs", "use std::{fmt, io::{self as i, Read}};", "std::io::Read"),
            ("a.rs", "pay_lib::charge()", "pay-lib"),
            ("a.java", "import static com.example.Pay.charge;", "com.example"),
            ("a.scala", "import com.example.{Pay => P, Bill}", "com.example.Pay"),
            ("a.c", "# include <openssl/ssl.h>", "openssl"),
            ("a.cs", "using P = Acme.Pay;", "Acme.Pay"),
            ("a.swift", "import struct Pay.Card", "Pay"),
            ("a.rb", "require 'pay/client'", "pay"),
            ("a.php", "use Acme\\{Pay, Bill};", "Acme\\Pay"),
        ]:
            self.expect("yes", {name: text}, module=module)

    def test_relative_imports_in_a_package(self):
        files = {"src/shop/__init__.py": "", "src/shop/web/__init__.py": "from ..pay import card"}
        self.expect("yes", files, module="shop.pay")
        self.expect("no", files, module="pay")

    def test_what_only_looks_like_an_import(self):
        for name, text in [
            ("a.py", "# import pay\n'import pay'\nimport payroll\nfrom . import pay"),
            ("a.js", "// require('pay')\nrequire('./pay'); require('pay.js'); Array.from('pay')"),
            ("a.go", 'import "example.com/pay"\nvar x = "pay"'),
            ("vendor/a.py", "import pay"),
        ]:
            self.expect("no", {name: text}, module="pay")

    def test_what_it_cannot_tell(self):
        self.expect("unknown", {"a.js": "name = 'pay'; require(name)"}, module="pay")
        self.expect("unknown", {"a.py": "import os\nos.path.join()"}, module="os.path")
        self.expect("unknown", {"a.java": "import a.*; Pay p;"}, module="a.Pay")
        self.expect("unknown", {"a.hs": "import Pay"}, module="Pay")
        self.expect("unknown", {"a.py": "import pay"}, module=".*")
