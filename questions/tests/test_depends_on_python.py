from test_depends_on import DependsOnTest

LOCK = '[[package]]\nname = "pay-lib"\nversion = "1.4"\n'


class Python(DependsOnTest):
    def test_order(self):
        self.in_order(
            lambda version: {"requirements.txt": f"pay=={version}"},
            "1.dev1 1a1.dev1 1a1 1b2 1rc1 1.0 1.0+local 1.post1 1.9 1.10 2024.1 1!0.1",
        )
        self.below({"requirements.txt": "pay==1.0.0"}, no="1")

    def test_requirement_files(self):
        for text in [
            "Pay_Lib==1.4",
            "pay.lib[extra] == 1.4 ; python_version < '3.9'  # why",
            "pay-lib==1.4 \\\n    --hash=sha256:00\n    # via other",
            "pay-lib (==1.4)",
            "-r base.pip",
            "-c pins.txt\npay-lib",
        ]:
            files = {"requirements/dev.txt": text, "requirements/base.pip": "pay-lib==1.4"}
            if "pins" in text:
                files = {"requirements.txt": text, "pins.txt": "pay-lib==1.4"}
            self.below(files, "pay-lib", yes="1.4.1", no="1.4")
        self.below({"requirements.txt": "# pay==1\npay-lib==1\n-r requirements.txt"}, no="2")
        self.below({"constraints.txt": "pay==1"}, unknown="2", no="1")

    def test_ranges_and_urls(self):
        for wanted in "~=1.4", ">=1.4,<2", ">=1.4, !=1.5, ==1.*":
            self.below({"requirements.txt": f"pay{wanted}"}, no="1.4", unknown="1.5", yes="2")
        for line in [
            "pay",
            "pay @ https://example.com/a.zip",
            "-e git+https://example.com/a#egg=pay",
            "git+https://example.com/pay.git@v1",
            "-r missing.txt",
        ]:
            self.below({"requirements.txt": line}, unknown="2")

    def test_manifests_alone_and_with_a_lock_file(self):
        for name, text in [
            ("pyproject.toml", '[project]\ndependencies = [\n  "pay-lib~=1.2", # why\n]'),
            ("pyproject.toml", "[project.optional-dependencies]\nx = ['pay-lib~=1.2']"),
            ("pyproject.toml", 'dependency-groups.x = [{include-group = "y"}, "pay-lib~=1.2"]'),
            ("pyproject.toml", '[tool.poetry.dependencies]\nPay_Lib = "^1.2"'),
            (
                "pyproject.toml",
                '[tool.poetry.group.x.dependencies]\npay-lib = [{version = "^1.2"}]',
            ),
            ("Pipfile", '[packages]\n"pay.lib" = {version = "~=1.2"}'),
            ("setup.cfg", "[options]\ninstall_requires =\n  other\n  pay-lib~=1.2"),
            ("setup.py", "setup(install_requires=['pay-lib~=1.2'])"),
        ]:
            self.below({name: text}, "pay-lib", no="1.2", unknown="1.4", yes="2")
            self.below({name: text, "poetry.lock": LOCK}, "pay-lib", no="1.4", yes="1.5")

    def test_other_lock_files(self):
        for name, text in [
            ("pdm.lock", LOCK),
            ("pylock.toml", LOCK.replace("package", "packages")),
            ("Pipfile.lock", '{"_meta": {}, "default": {"pay-lib": {"version": "==1.4"}}}'),
        ]:
            self.below({name: text}, "pay_lib", no="1.4", yes="1.5")

    def test_a_uv_workspace(self):
        files = {
            "uv.lock": f'[manifest]\nmembers = ["api"]\n{LOCK}'
            '[[package]]\nname = "api"\nversion = "0.1"\nsource = { editable = "api" }',
            "api/pyproject.toml": '[project]\nname = "API"\ndependencies = ["pay-lib"]',
        }
        self.below(files, "pay-lib", no="1.4", yes="1.5")
        self.below(files, "api", no="1")

    def test_setup_py_is_not_run(self):
        self.below({"setup.py": "needs = ['pay==1']\nsetup(install_requires=needs)"}, unknown="2")
        self.below({"setup.py": "raise SystemExit\nsetup(name='pay')"}, no="2")
