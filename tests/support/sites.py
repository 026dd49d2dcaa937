"""A configuration with runners, stand-in profilers and git repositories, and a benchmark that obeys files."""

import json
import subprocess
import threading
from pathlib import Path

from kernelwatch.collection.collector import Collector
from kernelwatch.workspace import Workspace
from tests.support.histories import MS
from tests.support.needs import program
from tests.support.profilers import install_profilers, trace_for
from tests.support.traces import Launch


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value)


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "bin"
        self.bin.mkdir()
        install_profilers(self.bin)
        self.config = {"runners": {}, "jobs": {}}

    def runner(self, name, profiler="nsys", **settings):
        defaults = {
            "profiler": profiler,
            "setup": f'export PATH="{self.bin}:$PATH"',
            "directory": self.folder / "remote",
        }
        self.config["runners"][name] = defaults | settings
        return self.save()

    def job(self, name="bench", **settings):
        self.config["jobs"][name] = {"runners": list(self.config["runners"])} | settings
        return self.save()

    def save(self, **tables):
        self.config |= tables
        Path("kernelwatch.toml").write_text(
            "".join(f"{key} = {toml(value)}\n" for key, value in self.config.items())
        )
        return self

    def trace(self, ms=10, profiler="nsys", name="trace"):
        (self.folder / name).mkdir(exist_ok=True)
        return trace_for(profiler, self.folder / name / profiler, [Launch("k", ms * MS)] * 3)

    def replay(self, ms=10, profiler="nsys", name="trace"):
        """A command whose GPU work is the kernel `k`."""
        return f'echo {self.trace(ms, profiler, name)} > "${{STAND_IN_REPORT:-/dev/null}}"'

    def collector(self):
        return Collector(Workspace.load(None, None), threading.Event())


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        command = [program("git"), "-C", self.folder, *identity, *arguments]
        return subprocess.run(command, check=True, text=True, capture_output=True).stdout.strip()

    def commit(self, subject, **files):
        for name, content in files.items():
            (self.folder / name).write_text(f"{content}\n")
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
