import os
import subprocess
import time

from samples import Link, QuestionTest


def git(repo, *arguments, days_ago=0):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for role in "AUTHOR", "COMMITTER":
        environment[f"GIT_{role}_NAME"] = "test"
        environment[f"GIT_{role}_EMAIL"] = "test@example.com"
        environment[f"GIT_{role}_DATE"] = f"{int(time.time()) - days_ago * 86400} +0000"
    return subprocess.check_output(["git", *arguments], cwd=repo, env=environment)


def commit(repo, days_ago):
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "change", days_ago=days_ago)


class ChangedWithin(QuestionTest):
    script = "changed_within"

    def setUp(self):
        self.repo = self.sample({"old": "1", "src/new": "1", "gone": "1", "lib": Link("src")})
        git(self.repo, "init", "-q", "-b", "main")
        commit(self.repo, days_ago=100)
        (self.repo / "src/new").write_text("2")
        (self.repo / "gone").unlink()
        commit(self.repo, days_ago=10)

    def test_files_and_folders(self):
        for path in "src/new", "src/", "/src", "gone", ".":
            self.expect("yes", self.repo, path=path, days=11)
            self.expect("no", self.repo, path=path, days=9)
        self.expect("no", self.repo, path="old", days=99)

    def test_a_path_stays_text(self):
        for path in "*", "--all", ":(exclude)old", ":/", "$(id)":
            self.expect("no", self.repo, path=path, days=11)

    def test_merged_work_counts_from_the_merge(self):
        git(self.repo, "checkout", "-qb", "work")
        (self.repo / "old").write_text("2")
        commit(self.repo, days_ago=9)
        git(self.repo, "checkout", "-q", "main")
        git(self.repo, "merge", "-q", "--no-ff", "-m", "merge", "work", days_ago=1)
        self.expect("yes", self.repo, path="old", days=2)

    def test_what_it_cannot_tell(self):
        self.expect("unknown", {"old": "1"}, path="old", days=1)
        for path in "", "../repo", "lib/new":
            self.expect("unknown", self.repo, path=path, days=11)
        (self.repo / ".git/shallow").write_bytes(git(self.repo, "rev-parse", "HEAD"))
        self.expect("unknown", self.repo, path="old", days=11)
        self.expect("no", self.repo, path="old", days=9)
