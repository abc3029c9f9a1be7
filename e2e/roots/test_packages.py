"""`packages`, from a local folder of wheels."""

import os
import shutil
import subprocess
import sys
import zipfile

from support import Case

REAL = ["PyYAML", "packaging>=25", "tree-sitter", "tree-sitter-python"]
USES_THEM = """
import tree_sitter, tree_sitter_python, yaml
from packaging.specifiers import SpecifierSet
config = yaml.load(open('repo/config.yml'), yaml.CSafeLoader)
assert '1.9' not in SpecifierSet(config['needs'])
parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_python.language()))
module = parser.parse(open('repo/app.py', 'rb').read()).root_node
assert [node.child_by_field_name('name').text for node in module.children] == [b'main', b'helper']
assert os.path.exists(yaml.__cached__)
"""


class Packages(Case):
    def setUp(self):
        super().setUp()
        self.wheels = self.folder / "wheels"
        shutil.copytree(f"{os.environ['TOOLS']}/wheels", self.wheels)
        self.env["PIP_FIND_LINKS"] = str(self.wheels)
        # Code that leaves a mark if it ever runs on the host.
        self.mark = self.folder / "ran-on-the-host"
        self.marking = f"import os; os.system('touch {self.mark} 2>/dev/null')\n"

    def wheel(self, name, files, metadata=""):
        info = f"{name}-1.0.dist-info"
        files = files | {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{metadata}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": "",
        }
        with zipfile.ZipFile(self.wheels / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)

    def test_real_wheels_work_and_none_of_a_wheels_code_runs_on_the_host(self):
        hooks = ["eager.pth", "sitecustomize.py", "eager/__init__.py", "pip/__init__.py"]
        self.wheel("eager", dict.fromkeys(hooks, self.marking), "Requires-Dist: needed\n")
        self.wheel("needed", {"needed.py": "ANSWER = 42"})
        self.entry(packages=[*REAL, "eager"])
        script = f"{USES_THEM}\nimport eager, needed\nassert needed.ANSWER == 42"
        self.passes(script)
        self.assertFalse(self.mark.exists())

        shutil.rmtree(self.wheels)
        self.passes(script, ["call"])

    def test_a_source_package_is_never_built(self):
        self.write("unbuilt-1.0/backend.py", self.marking)
        settings = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
        self.write("unbuilt-1.0/pyproject.toml", settings)
        archive = shutil.make_archive(
            self.wheels / "unbuilt-1.0", "gztar", self.folder, "unbuilt-1.0"
        )
        self.wheel("indirect", {}, f"Requires-Dist: unbuilt @ file://{archive}\n")
        for name, cause in [("unbuilt", "No matching distribution"), ("indirect", "not a wheel")]:
            self.entry(packages=[name])
            self.fails_at_start(cause)
            self.assertFalse(self.mark.exists())

        # The control: pip by itself does run that code, even when told to take only wheels.
        pip = [sys.executable, "-m", "pip", "install", "--dry-run", "--only-binary=:all:"]
        subprocess.run([*pip, "indirect"], env=self.env, capture_output=True, check=False)
        self.assertTrue(self.mark.exists())
