import json

from test_depends_on import DependsOnTest, manifest

PNPM = {
    "5.4": "/@acme/pay/1.2.3_react@18.0.0:\n    dev: false",
    "'6.0'": "/@acme/pay@1.2.3(react@18.0.0):\n    dev: false",
    "'9.0'": "'@acme/pay@1.2.3':\n    resolution: {integrity: sha512-AA==}",
}
YARN_CLASSIC = """# yarn lockfile v1


"@acme/pay@^1.0.0", "@acme/pay@^1.2.0":
  version "1.2.3"
  dependencies:
    other "^0.1.0"

"old@npm:pay@^0.5.0":
  version "0.5.1"
"""
YARN_BERRY = """__metadata:
  version: 8

"@acme/pay@npm:^1.0.0, @acme/pay@npm:^1.2.0":
  version: 1.2.3
  resolution: "@acme/pay@npm:1.2.3"

"old@npm:pay@^0.5.0":
  version: 0.5.1
  resolution: "pay@npm:0.5.1"

"web@workspace:web":
  version: 0.0.0-use.local
  resolution: "web@workspace:web"
"""
MEMBER = {"web/package.json": json.dumps({"dependencies": {"@acme/pay": "^1.0.0"}})}


def lock(packages):
    return json.dumps({"lockfileVersion": 3, "packages": packages})


class Npm(DependsOnTest):
    def test_order(self):
        self.in_order(
            lambda version: {"package.json": manifest(version)},
            "1.0.0-2 1.0.0-10 1.0.0-a 1.0.0-a.1 1.0.0-a.b 1.0.0-rc.1 1.0.0 1.9.0 1.10.0+build",
        )

    def test_ranges_without_a_lock_file(self):
        for wanted, low, high in [
            ("^1.2.3", "1.2.3", "2"),
            ("^0.2.3", "0.2.3", "0.3"),
            ("~1.2.3", "1.2.3", "1.3"),
            ("1.2.x", "1.2", "1.3"),
            (">= 1.2 < 1.5", "1.2", "1.5"),
            ("1.2 - 1.4", "1.2", "1.5"),
            ("^1.2 || ^2", "1.2", "3"),
        ]:
            inside = ".".join([*low.split(".")[:2], "9"])
            self.below({"package.json": manifest(wanted)}, no=low, unknown=inside, yes=high)
        for wanted in "*", "", "latest", "catalog:", "github:acme/pay#v1", "file:pay-1.0.0.tgz":
            self.below({"package.json": manifest(wanted)}, unknown="2")

    def test_aliases_peers_and_workspaces(self):
        self.below({"package.json": manifest("npm:real@1.0.0")}, no="2")
        self.below({"package.json": manifest("npm:real@1.0.0")}, "real", yes="2")
        self.below({"package.json": manifest("workspace:*")}, no="2")
        self.below({"package.json": '{"peerDependencies": {"pay": "1"}}'}, unknown="2", no="1")

    def test_lock_version_1(self):
        tree = {"a": {"version": "1.0.0", "dependencies": {"b": {"version": "npm:pay@1.2.3"}}}}
        self.below({"package-lock.json": json.dumps({"dependencies": tree})}, yes="1.3", no="1.2.3")

    def test_lock_versions_2_and_3(self):
        packages = {
            "web": {"version": "0.1.0"},
            "node_modules/web": {"link": True, "resolved": "web"},
            "node_modules/@acme/pay": {"version": "1.2.3"},
            "node_modules/a/node_modules/old": {"name": "pay", "version": "0.5.1"},
        }
        self.check_workspace({"package-lock.json": lock(packages)})

    def test_yarn(self):
        for text in YARN_CLASSIC, YARN_BERRY, YARN_CLASSIC.replace("\n", "\r\n"):
            self.check_workspace({"yarn.lock": text})
        self.below({"yarn.lock": f"<<<<<<< HEAD\n{YARN_CLASSIC}"}, unknown="0.1")

    def test_pnpm(self):
        for version, entry in PNPM.items():
            text = (
                f"lockfileVersion: {version}\n\nimporters:\n\n  .: {{}}\n\n  web:\n    a: b\n\n"
                f"packages:\n\n  {entry}\n\n  git.example/x/abc:\n    name: pay\n    version: 0.5.1\n"
            )
            self.check_workspace({"pnpm-lock.yaml": text})

    def check_workspace(self, files):
        self.below({**files, **MEMBER}, "@acme/pay", yes="1.2.4", no="1.2.3")
        self.below(files, yes="0.6", no="0.5.1")
        for name in "web", "old", "other":
            self.below(files, name, no="9")

    def test_a_lock_file_settles_only_its_own_projects(self):
        files = {"package-lock.json": lock({"node_modules/pay": {"version": "1.5.0"}})}
        self.below({**files, "package.json": manifest("^1.0.0")}, no="1.5")
        self.below({**files, "tool/package.json": manifest("^1.0.0")}, unknown="1.5")
        self.below({**files, "package.json": manifest("1.0.0")}, unknown="1.5")
