"""A benchmark that runs until it is let go, and what it leaves behind."""

from pathlib import Path

from tests.support.receivers import wait_until
from tests.support.sites import is_running


def gated(site):
    """A benchmark that counts its starts, leaves a daemon behind, and runs until the file `go` exists."""
    here = site.folder
    return (
        f"echo $$ >> {here}/starts; setsid sleep 300 >&- 2>&- & echo $! > {here}/new; mv {here}/new {here}/daemon\n"
        f"until [ -e {here}/go ]; do sleep 0.05; done; {site.replay()}"
    )


def started():
    wait_until(Path("daemon").exists, what="the benchmark to start")
    return [int(pid) for name in ("starts", "daemon") for pid in Path(name).read_text().split()]


def nothing_is_left(pids):
    return wait_until(lambda: not any(map(is_running, pids)), 15, "the processes to end")
