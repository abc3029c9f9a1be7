from samples import Link, QuestionTest


class HasFile(QuestionTest):
    script = "has_file"

    def test_patterns(self):
        repo = self.sample({"src/app/[id].ts": "", ".github/ci.yml": "", ".git/HEAD": ""})
        for pattern in "*.ts [id].ts src/**/*.ts **/app/* /src app/ ./.github/c?.yml".split():
            self.expect("yes", repo, pattern=pattern)
        for pattern in "/*.ts src/*.ts i.ts *.TS ci.yml/ .*.ts HEAD .git/HEAD $(id)".split():
            self.expect("no", repo, pattern=pattern)
        for pattern in "", "../arguments.json":
            self.expect("unknown", repo, pattern=pattern)

    def test_links(self):
        links = {"docs": Link("site"), "b.md": Link("site/a.md"), "up": Link("..")}
        repo = self.sample({"site/a.md": "", "loop": Link("loop"), **links})
        self.expect("yes", repo, pattern="docs/a.md")
        self.expect("yes", repo, pattern="b.md")
        self.expect("no", repo, pattern="up/arguments.json")
        self.expect("unknown", repo, pattern="loop")
