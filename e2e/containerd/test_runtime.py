"""The runtime as `ctr` sees it. `run` provides the node."""

import os
import secrets
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

ERROR = '{"status":"error"}\n'
TRUE = '{"status":"ok","result":true}\n'
CANARY = secrets.token_hex(16)
SNAPSHOT = Path(tempfile.mkdtemp())
SCHEMA = ("--annotation", 'pinhole.dev/schema={"type":"boolean"}')
MOUNT = ("--mount", f"type=bind,src={SNAPSHOT},dst=/query/repo,options=rbind:ro")
READS = f"print(str(open('/query/repo/secret').read().startswith('{CANARY[:4]}')).lower())"
SLEEPS = "import time; time.sleep({}); print('true')"

Process = subprocess.Popen[str]


def setUpModule() -> None:
    (SNAPSHOT / "secret").write_text(CANARY)
    # The enclave's own user, so that only the mount keeps it from writing.
    for path in (SNAPSHOT, SNAPSHOT / "secret"):
        os.chown(path, 65534, 65534)
    print(ctr("--version").stdout, end="", flush=True)


def ctr(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["ctr", *arguments]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=90, check=False
    )


def run_arguments(name: str, script: str, *options: str) -> list[str]:
    runtime = ["--runtime", "io.containerd.pinhole.v1"]
    return ["run", *runtime, *options, "localhost/enclave:test", name, "python3", "-c", script]


def ask(script: str, *options: str) -> tuple[int, str, str]:
    done = ctr(*run_arguments(secrets.token_hex(4), script, "--rm", *options))
    return done.returncode, done.stdout, done.stderr


def processes(word: str) -> list[int]:
    """Those with this word among their arguments."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if word in path.read_text().split("\0"):
                found.append(int(path.parent.name))
        except OSError:
            continue  # It has just ended.
    return found


def enclaves() -> list[int]:
    """The workloads, which alone have a PID namespace below the node's."""
    return sorted(set(processes("python3")) - set(processes("ctr")))


def traces() -> set[str]:
    """Everything that a task could leave on the node."""
    return {
        *(f"process {pid}" for word in ("serve", "enclave") for pid in processes(word)),
        *(f"workload {pid}" for pid in enclaves()),
        *Path("/proc/self/mounts").read_text().splitlines(),
        *(folder for folder, _, _ in os.walk("/sys/fs/cgroup")),
        *map(str, Path("/run/containerd").glob("s/*")),
        *map(str, Path("/run/containerd").glob("*.task/*/*")),
    }


def wait_until(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return bool(condition())


class Runtime(unittest.TestCase):
    def setUp(self) -> None:
        self.before = traces()

    def tearDown(self) -> None:
        wait_until(lambda: traces() <= self.before)
        self.assertEqual(traces() - self.before, set())
        self.assertNotIn(CANARY, Path("/var/log/containerd.log").read_text())

    def launch(self, name: str, script: str, *options: str) -> Process:
        """Returns once the enclave runs."""
        command = ["ctr", *run_arguments(name, script, *SCHEMA, *MOUNT, *options)]
        null, pipe = subprocess.DEVNULL, subprocess.PIPE
        client = subprocess.Popen(command, stdin=null, stdout=pipe, stderr=pipe, text=True)
        self.enterContext(client)
        self.assertTrue(wait_until(enclaves))
        return client

    def test_an_answer(self) -> None:
        self.assertEqual(ask(READS, *SCHEMA, *MOUNT), (0, TRUE, ""))

    def test_containerd_gets_each_event_in_order(self) -> None:
        log = self.enterContext(tempfile.NamedTemporaryFile("w"))
        listener = self.enterContext(subprocess.Popen(["ctr", "events"], stdout=log))
        self.addCleanup(listener.kill)
        heard = Path(log.name).read_text
        # The listener does not say when it is ready, so it is given something to hear.
        label = ("namespaces", "label", "default", "listening=yes")
        self.assertTrue(wait_until(lambda: ctr(*label) and heard()))

        ctr(*run_arguments("heard", READS, "--rm", *SCHEMA, *MOUNT))
        self.assertTrue(wait_until(lambda: "/tasks/delete" in heard()), heard())
        events = [line for line in heard().splitlines() if " /tasks/" in line]
        for step, event in zip(["create", "start", "exit", "delete"], events, strict=True):
            self.assertIn(f' k8s.io /tasks/{step} {{"container_id":"heard"', event)

    def test_a_leak_is_the_bare_error_with_status_0(self) -> None:
        for leak in (
            "print(secret)",
            "print('true'); print(secret)",
            "open('/query/out', 'w').write(secret)",
            "print('true'); exit(secret)",
            "print('true'); exit(42)",
        ):
            with self.subTest(leak):
                script = f"secret = open('/query/repo/secret').read(); {leak}"
                self.assertEqual(ask(script, *SCHEMA, *MOUNT), (0, ERROR, ""))

    def test_only_the_rewritten_answer_leaves(self) -> None:
        script = "import sys; sys.stderr.write(open('/query/repo/secret').read()); print(' true ')"
        self.assertEqual(ask(script, *SCHEMA, *MOUNT), (0, TRUE, ""))

    def test_what_else_the_spec_grants_is_dropped(self) -> None:
        shared = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shared.chmod(0o777)
        script = f"""
import os
status = dict(line.split(':', 1) for line in open('/proc/self/status'))
assert os.getuid() == 65534 and int(status['CapBnd'], 16) == 0
assert int(status['NoNewPrivs']) == 1 and int(status['Seccomp']) == 2
assert 'TOKEN' not in os.environ and not os.path.exists('/dev/kmsg')
assert [name for name in os.listdir('/proc') if name.isdigit()] == [str(os.getpid())]
assert os.readlink('/proc/self/ns/net') != '{os.readlink("/proc/self/ns/net")}'
assert all(os.statvfs(path).f_flag & os.ST_RDONLY for path in ('/', '/query/repo'))
open('/tmp/leak', 'w').write('leak')
print('true')
"""
        grants = ("--privileged", "--net-host", "--with-ns", "pid:/proc/1/ns/pid")
        extras = ("--env", "TOKEN=x", "--device", "/dev/kmsg")
        volume = ("--mount", f"type=bind,src={shared},dst=/tmp,options=rbind:rw")
        self.assertEqual(ask(script, *SCHEMA, *MOUNT, *grants, *extras, *volume), (0, TRUE, ""))
        self.assertEqual(list(shared.iterdir()), [])

    def test_the_memory_limit_holds(self) -> None:
        script = "held = b'x' * (100 << 20); print('true')"
        self.assertEqual(ask(script, *SCHEMA, *MOUNT), (0, TRUE, ""))
        limit = ("--memory-limit", str(50 << 20))
        self.assertEqual(ask(script, *SCHEMA, *MOUNT, *limit), (0, ERROR, ""))

    def test_a_timeout_is_reported_at_the_next_mark(self) -> None:
        started = time.monotonic()
        timeout = ("--annotation", "pinhole.dev/timeout=1")
        self.assertEqual(ask(SLEEPS.format(3), *SCHEMA, *MOUNT, *timeout), (0, ERROR, ""))
        self.assertGreaterEqual(time.monotonic() - started, 10)

    def test_the_timeout_holds_when_the_worker_is_stopped(self) -> None:
        timeout = ("--annotation", "pinhole.dev/timeout=3")
        client = self.launch("stopped", SLEEPS.format(600), "--rm", *timeout)
        # The container's init is a later fork of the worker, with the same arguments.
        os.kill(min(processes("enclave")), signal.SIGSTOP)
        self.assertTrue(wait_until(lambda: not enclaves()))
        self.assertEqual((client.communicate()[0], client.returncode), (ERROR, 0))

    def test_a_bad_container_fails_creation_and_says_why(self) -> None:
        for options, expected in (
            (MOUNT, "the annotation pinhole.dev/schema is missing"),
            ((*MOUNT, "--annotation", "pinhole.dev/schema={}"), "pinhole.dev/schema is invalid"),
            (SCHEMA, "one mount at /query/repo"),
            ((*SCHEMA, MOUNT[0], MOUNT[1].replace(":ro", ":rw")), "is writable"),
            ((*SCHEMA, MOUNT[0], MOUNT[1].replace("src=", "src=/no")), "is not a folder"),
            ((*SCHEMA, *MOUNT, "--log-uri", "binary:///bin/cat"), "use a pipe or file://"),
        ):
            with self.subTest(expected):
                status, printed, complaint = ask(READS, *options)
                self.assertEqual((status, printed), (1, ""))
                self.assertIn(expected, complaint)

    def test_a_terminal_is_refused(self) -> None:
        command = ["ctr", *run_arguments("terminal", READS, "--rm", "--tty", *SCHEMA, *MOUNT)]
        in_terminal = ["/usr/bin/python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
        printed = subprocess.check_output([*in_terminal, *command], input="", text=True)
        self.assertIn("an enclave has no terminal", printed)

    def test_a_running_task_shows_nothing_and_a_killed_one_ends_at_a_mark(self) -> None:
        started = time.monotonic()
        client = self.launch("watched", SLEEPS.format(25), "--rm")
        for request, refused in (
            (("exec", "--exec-id", "x", "watched", "python3"), "exec"),
            (("pause", "watched"), "pause"),
            (("checkpoint", "watched"), "pause"),  # Its first step.
        ):
            self.assertIn(f"an enclave allows no {refused}", ctr("tasks", *request).stderr)
        self.assertEqual(ctr("tasks", "metrics", "--format", "json", "watched").stdout, "{}\n")
        listed = ctr("tasks", "ps", "watched").stdout.splitlines()[1:]
        self.assertEqual([int(line.split()[0]) for line in listed], processes("serve"))

        time.sleep(1)
        self.assertEqual(ctr("tasks", "kill", "--signal", "KILL", "watched").returncode, 0)
        self.assertTrue(wait_until(lambda: not enclaves()))
        self.assertIn("RUNNING", ctr("tasks", "list").stdout)
        self.assertEqual((client.communicate()[0], client.returncode), (ERROR, 0))
        self.assertGreaterEqual(time.monotonic() - started, 10)

    def test_a_task_survives_a_restart_of_containerd(self) -> None:
        log = Path(self.enterContext(tempfile.TemporaryDirectory()), "log")
        self.launch("survivor", SLEEPS.format(3), "--detach", "--log-uri", f"file://{log}").wait()
        daemon = int(Path("/run/containerd.pid").read_text())
        os.kill(daemon, signal.SIGKILL)
        self.assertTrue(wait_until(lambda: not Path(f"/proc/{daemon}").exists()))
        subprocess.run(["start-containerd"], check=True)

        self.assertIn("RUNNING", ctr("tasks", "list").stdout)
        self.assertTrue(wait_until(lambda: "STOPPED" in ctr("tasks", "list").stdout))
        self.assertEqual(ctr("tasks", "delete", "survivor").returncode, 0)
        self.assertEqual(log.read_text(), TRUE)

    def test_an_enclave_dies_with_its_shim(self) -> None:
        client = self.launch("orphan", SLEEPS.format(25), "--rm")
        (shim,) = processes("serve")
        os.kill(shim, signal.SIGKILL)
        self.assertEqual(client.communicate()[0], "")
        self.assertNotEqual(client.returncode, 0)

    def test_50_tasks_in_a_row_leave_nothing_behind(self) -> None:
        for _ in range(50):
            self.assertEqual(ask(READS, *SCHEMA, *MOUNT), (0, TRUE, ""))


if __name__ == "__main__":
    unittest.main()
