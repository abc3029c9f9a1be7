"""The default tools do everyday work under the filter."""

from support import Case

SCRIPT = r"""
os.chdir('repo')
assert sh('rg --count-matches --threads 4 --type py "def \\w+" .') == './app.py:2'
assert sh('rg --files --sort path').split() == ['app.py', 'config.yml', 'package.json']
assert sh('rg --json replicas . | jq -r "select(.type == \\"match\\").data.line_number"') == '1'
assert sh('jq -r ".dependencies | keys[]" package.json') == 'left-pad'
assert sh("awk '/^replicas/ { print $2 * 2 | \"sort\" }' config.yml") == '6'
bash = 'set -euo pipefail; shopt -s globstar; read -r n < <(ls **/*.py | wc -l); cat <<<$n; wait'
assert subprocess.check_output(['bash', '-c', bash], stderr=subprocess.STDOUT) == b'1\n'
assert sh('git grep --no-index -c def') == 'app.py:2'
"""


class Tools(Case):
    def test_git_rg_jq_awk_and_bash_work_with_no_setting(self):
        self.passes(SCRIPT)
