from test_depends_on import DependsOnTest

CARGO_LOCK = """version = 4
[[package]]
name = "api"
version = "0.1.0"
[[package]]
name = "pay"
version = "1.4.0"
source = "registry+https://example.com/index"
"""


def go_mod(text, go="1.22"):
    return {"go.mod": f"module example.com/api\n\ngo {go}\n\n{text}\n"}


class Cargo(DependsOnTest):
    def test_manifests(self):
        for text in [
            '[dependencies]\npay = "1.2"',
            '[dev-dependencies.pay]\nversion = ">=1.2, <2"',
            '[target.\'cfg(unix)\'.build-dependencies]\nold = { package = "pay", version = "1.2" }',
        ]:
            self.below({"Cargo.toml": text}, no="1.2", unknown="1.3", yes="2")
        self.below({"Cargo.toml": '[dependencies]\na_b = "=1.2.3"'}, "a-b", yes="1.2.4")
        self.below({"Cargo.toml": '[dependencies]\npay = "1.2.*"'}, yes="1.3")
        self.below({"Cargo.toml": '[dependencies]\npay.path = "pay"'}, no="2")
        self.below({"Cargo.toml": '[patch.crates-io]\npay.path = "fork"'}, unknown="2")

    def test_a_workspace(self):
        files = {
            "Cargo.toml": '[workspace.dependencies]\npay = "1.2"\nunused = "1"',
            "api/Cargo.toml": '[package]\nname = "api"\n[dependencies]\npay.workspace = true',
        }
        self.below(files, no="1.2", unknown="1.4", yes="2")
        self.below(files, "unused", no="2")
        self.below({**files, "Cargo.lock": CARGO_LOCK}, no="1.4", yes="1.4.1")
        self.below({**files, "Cargo.lock": CARGO_LOCK}, "api", no="1")


class Go(DependsOnTest):
    def test_order(self):
        self.in_order(
            lambda version: go_mod(f"require pay {version}"),
            "v0.0.0-20200101000000-abc v0.1.0 v0.1.1-0.20210101000000-abc v0.1.1 v2.0.0+incompatible",
        )

    def test_blocks_case_and_major_versions(self):
        files = go_mod("require (\n\texample.com/Pay/v4 v4.1.0 // indirect\n\t// pay v1.0.0\n)")
        for name in "example.com/pay", "example.com/pay/v4":
            self.below(files, name, yes="4.2", no="v4.1.0")
        self.below(files, "example.com/pay/v5", no="6")
        self.below(files, no="6")

    def test_replacements(self):
        for line, answers in [
            ("replace pay => pay v1.5.0", {"no": "1.5", "yes": "1.6"}),
            ("replace pay v0.9.0 => pay v1.5.0", {"yes": "1.5"}),
            ("replace pay => example.com/fork v1.5.0", {"unknown": "1.5"}),
            ("replace pay => ../pay", {"unknown": "1.5"}),
            ("exclude pay v1.0.0", {"unknown": "1.5"}),
        ]:
            self.below(go_mod(f"require pay v1.0.0\n{line}"), **answers)
        work = {"go.work": "use .\nreplace pay => pay v1.5.0"}
        self.below({**go_mod("require pay v1.0.0"), **work}, no="1.5")

    def test_go_sum_matters_only_to_old_modules(self):
        sums = {"go.sum": "pay v0.1.0/go.mod h1:AA=\npay v1.0.0 h1:AA=\n"}
        self.below({**go_mod(""), **sums}, no="2")
        self.below({**go_mod("", go="1.16"), **sums}, unknown="2", no="1")
