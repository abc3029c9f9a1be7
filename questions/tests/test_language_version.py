from samples import QuestionTest

POM = "<project><properties>{}</properties></project>"


class LanguageVersion(QuestionTest):
    script = "language_version"

    def test_each_language(self):
        for language, name, text, version in [
            ("python", "pyproject.toml", '[project]\nrequires-python = "<4,>=3.10.2"', "3.10"),
            ("python", "pyproject.toml", '[tool.poetry.dependencies]\npython = "^3.9"', "3.9"),
            ("python", "setup.py", "setup(python_requires='>=3.8, !=3.9.*')", "3.8"),
            ("python", "setup.cfg", "[options]\npython_requires = >=3.7", "3.7"),
            ("python", ".python-version", "3.12.1\n", "3.12"),
            ("node", "package.json", '{"engines": {"node": ">=22 || ^20.9"}}', "20"),
            ("node", ".nvmrc", "v18.19.0\r\n", "18.19"),
            ("go", "go.mod", "module a\ngo 1.21rc1\ntoolchain go1.23.0", "1.21"),
            ("rust", "Cargo.toml", '[workspace.package]\nrust-version = "1.70"', "1.70.0"),
            ("rust", "rust-toolchain", '[toolchain]\nchannel = "1.80.1"', "1.80"),
            ("java", "pom.xml", POM.format("<java.version>1.8</java.version>"), "8"),
            ("java", "build.gradle", "sourceCompatibility = JavaVersion.VERSION_1_8", "1.8"),
            ("java", "build.gradle.kts", "languageVersion = JavaLanguageVersion.of(21)", "21"),
        ]:
            self.expect("same", {name: text}, language=language, version=version)
        release = POM.format("<v>17</v><maven.compiler.release>${v}</maven.compiler.release>")
        self.expect("newer", {"pom.xml": release}, language="java", version="11")

    def test_more_than_one(self):
        files = {"go.mod": "go 1.9", "a/go.mod": "go 1.21", "testdata/go.mod": "go 1.30"}
        for expected, version in ("newer", "1.8"), ("mixed", "1.10"), ("older", "1.22"):
            self.expect(expected, files, language="go", version=version)
        self.expect("unstated", files, language="rust", version="1")

    def test_an_example_does_not_count(self):
        files = {"go.mod": "go 1.21", "_examples/a/go.mod": "go 1.9"}
        self.expect("same", files, language="go", version="1.21")

    def test_a_requirement_wins_over_a_pin(self):
        files = {"setup.cfg": "python_requires = >=3.9", ".python-version": "3.13"}
        self.expect("older", files, language="python", version="3.10")

    def test_what_it_cannot_tell(self):
        for language, name, text in [
            ("node", ".nvmrc", "lts/*"),
            ("node", "package.json", "{"),
            ("rust", "rust-toolchain", "stable"),
            ("python", "setup.py", "setup(python_requires=OLDEST)"),
            ("java", "pom.xml", "<project><parent><version>1</version></parent></project>"),
        ]:
            self.expect("unknown", {name: text}, language=language, version="3")
