from samples import Link, QuestionTest


class UsesSymbol(QuestionTest):
    script = "uses_symbol"

    def test_code(self):
        for name, text in [
            ("a.py", "pay.charge(1)"),
            ("a.py", "from pay import charge as c"),
            ("a.py", "f'{charge()}'"),
            ("run", "#!/usr/bin/env python3\ncharge()"),
            ("a.js", "get('http://example.com'); charge()"),
            ("a.js", "x = /[/*'\"]/; charge(); /* ' */"),
            ("a.ts", "`a ${b ? `c` : charge()}`"),
            ("a.jsx", "<p>Don't {charge()} if it isn't due</p>"),
            ("a.tsx", "<a onClick={() => charge}>Go</a>"),
            ("a.rs", "fn f<'a>(x: &'a str) { charge('\"') }"),
            ("a.go", "x := `\\`; charge()"),
            ("a.c", "#define PAY charge()"),
        ]:
            self.expect("yes", {name: text}, symbol="charge")
        self.expect("yes", {"a.java": "charge();".encode("utf-16")}, symbol="charge")

    def test_comments_strings_and_longer_names(self):
        for name, text in [
            ("a.py", '"""Call charge."""\n# charge()\nrecharge(charge_all)'),
            ("a.js", "// charge()\n/* charge()\n*/ say('no charge', `a charge ${x}`)"),
            ("a.rs", '/* /* */ charge() */ r#"a " charge"#'),
            ("a.java", '"""\ncharge()\n"""'),
            ("a.rb", "# charge\n=begin\ncharge\n=end\nx = <<~TEXT\n charge it\nTEXT"),
            ("a.html", '<h1 id="charge">We charge {{ price }}</h1>'),
            ("README.md", "charge()"),
            ("a.bin", b"\0\0charge"),
        ]:
            self.expect("no", {name: text}, symbol="charge")

    def test_vendored_and_generated_code(self):
        for name in "vendor/a.go", "web/node_modules/a/a.js", "a.min.js", "a_pb2.py":
            self.expect("no", {name: "charge()"}, symbol="charge")
        self.expect("no", {"a.go": "// Code generated. DO NOT EDIT.\ncharge()"}, symbol="charge")
        self.expect("no", {"a.js": Link("vendor/a.js"), "vendor/a.js": "charge()"}, symbol="charge")
        self.expect("unknown", {"dist/a.js": "charge()"}, symbol="charge")
        marks = {".gitattributes": "api/** linguist-generated\nvendor/** -linguist-vendored"}
        self.expect("no", {**marks, "api/a.js": "charge()"}, symbol="charge")
        self.expect("yes", {**marks, "vendor/a.js": "charge()"}, symbol="charge")

    def test_qualified_names(self):
        for expected, name, text in [
            ("yes", "a.py", "import yaml as y\ny.load(x)"),
            ("yes", "a.py", "from yaml import load"),
            ("no", "a.py", "import json, yaml\nyaml.safe_load(json.load(x))"),
            ("unknown", "a.py", "import yaml\nreader = yaml\nreader.load(x)"),
            ("yes", "a.rs", "yaml::load(x)"),
            ("yes", "a.js", "yaml\n  .load(x)"),
            ("unknown", "a.js", "import { load } from 'yaml'"),
            ("unknown", "a.kt", '"it is ${yaml.load(x)}"'),
            ("no", "a.js", "page.load()"),
        ]:
            self.expect(expected, {name: text}, symbol="yaml.load")

    def test_what_it_cannot_tell(self):
        for name, text in [
            ("a.py", "getattr(pay, 'charge')"),
            ("a.py", "print charge"),
            ("a.kt", '"${charge()}"'),
            ("a.jsx", "<p>We charge <b>{price}</b></p>"),
            ("a.html", "<SCRIPT>\ncharge()\n</SCRIPT>"),
            ("a.html", '<a onclick="charge()">'),
            ("a.html", "{% if charge() %}"),
            ("a.lua", "-- charge()"),
        ]:
            self.expect("unknown", {name: text}, symbol="charge")
        self.expect("unknown", {"a.java": "client().charge()"}, symbol="Client.charge")
        for symbol in "", "c.*", "a|charge":
            self.expect("unknown", {"a.py": "charge()"}, symbol=symbol)
