"""What holds in every ecosystem. Each has a file of its own besides."""

import json

from samples import Link, QuestionTest


def manifest(wanted):
    return json.dumps({"dependencies": {"pay": wanted}})


class DependsOnTest(QuestionTest):
    script = "depends_on"

    def below(self, files, package="pay", *, yes=None, no=None, unknown=None):
        """Each keyword is an answer, with a value of `below` that should give it."""
        for expected, version in ("yes", yes), ("no", no), ("unknown", unknown):
            if version is not None:
                self.expect(expected, files, package=package, below=version)

    def in_order(self, files_for, versions):
        for older, newer in zip(versions.split(), versions.split()[1:]):
            self.below(files_for(older), yes=newer, no=older)
            self.below(files_for(newer), no=older)


class AnyEcosystem(DependsOnTest):
    def test_a_package_that_is_not_named(self):
        self.below({}, no="1")
        self.below({"package.json": manifest("1.0.0"), "README.md": "pa"}, "pa", no="2")

    def test_one_old_version_is_enough(self):
        files = {"a/package.json": manifest("*"), "b/requirements.txt": "pay==1.0"}
        self.below(files, yes="1.1", unknown="1.0")

    def test_a_bound_that_is_no_version(self):
        for text in "", "latest", "1; touch x", "$(id)":
            self.below({"package.json": manifest("1.0.0")}, unknown=text)

    def test_files_however_they_were_saved(self):
        for encoding in "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32":
            self.below({"requirements.txt": "a\r\npay==1.0\r\n".encode(encoding)}, yes="2")

    def test_what_cannot_be_read_rules_out_no(self):
        for name in "package-lock.json yarn.lock pnpm-lock.yaml uv.lock go.mod pom.xml".split():
            self.below({name: "{ cut short"}, unknown="2")
        self.below({"package.json": "[]"}, unknown="2")
        self.below({"package.json": Link("../arguments.json")}, unknown="2")
        self.below({"package.json": "{", "requirements.txt": "pay==1"}, yes="2")

    def test_other_ecosystems_rule_out_no(self):
        self.below({"build.gradle": "implementation 'com.example:pay:1.0'"}, unknown="2")
        self.below({"Gemfile": "gem 'payroll'"}, no="2")

    def test_vendored_folders_and_fixtures(self):
        self.below({"node_modules/a/package.json": manifest("1.0.0")}, no="2")
        self.below({"tests/fixtures/package.json": manifest("1.0.0")}, unknown="2", no="1")
        self.below({"templates/package.json": "{{ name }}"}, no="2")

    def test_an_example_does_not_speak_for_the_repository(self):
        for folder in "example", "examples/queue", "docs/samples":
            files = {"requirements.txt": "pay>=3.1", f"{folder}/requirements.txt": "pay==2.3"}
            self.below(files, unknown="3.0", no="2.0")
            self.below({**files, "requirements.txt": "pay==2.9"}, yes="3.0")
